"""Takes secrets out of a timeline's and a recording's events before they are stored.

The shorter a secret is, the more text holds it by chance, and so the more its surroundings must say for it.
A page chooses what its fields hold, so a secret never becomes a regular expression.
"""

import functools
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from tabyard.core.timeline import EventKind
from tabyard.page.logins import well_known
from tabyard.page.logins.concealer import MASK
from tabyard.page.logins.spellings import spellings

__all__ = ["MASK", "Masker", "Secret", "Step"]

Event = dict[str, Any]
Fits = Callable[[str, str], bool]
"""Says from the text just before and after it whether a match is the secret."""

_SHORTEST_ANYWHERE = 6
_SHORTEST_WORD = 4
_SURROUNDINGS = 8
_ECHO_SECONDS = 0.1
_JOINED_BEFORE = re.compile(r"(?:[^\W_][._-]?|\d:|://)\Z").search
_ESCAPE_BEFORE = re.compile(r"(?:%(?:25)?[0-9A-Fa-f]{2}|\\[nrt]|\\u[0-9A-Fa-f]{4})\Z").search
_JOINED_AFTER = re.compile(r"[._-]?[^\W_]|=").match
_PARAMETER_BEFORE = re.compile(r"(?:=|%3[Dd])\Z").search
_PARAMETER_AFTER = re.compile(r"\Z|[&#\s]|%26").match
_VALUE_BEFORE = re.compile(r"""(?:\A|[\s=:"'])\Z""").search
_VALUE_AFTER = re.compile(r"""\Z|[\s&"',}]""").match

# No page writes these fields of a timeline's event, and a mask would break them.
_OUR_OWN = frozenset(
    {"kind", "level", "type", "actor", "source", "tab_id", "role", "tag", "button", "method"}
)
# A tag's name is a recorded event's own structure, as is any key that has a meaning to the player.
_STRING = re.compile(r'"(?:tagName|type|kind)": ?"[\w-]*"|("[^"\\]*+(?:\\.[^"\\]*+)*+")(:?)')
_NAME = re.compile(r'"[A-Za-z_-]+"')
_LOOKS = tuple(f'"{name}":' for name in ("_cssText", "style", "rule", "class", "d", "width", "height"))


class Secret:
    def __init__(self, text: str) -> None:
        self.text = text

    @functools.cached_property
    def spellings(self) -> set[str]:
        return spellings(self.text)


class Step(NamedTuple):
    """What a field held for a moment as a secret was typed into it. A page may have logged or sent it."""

    secret: Secret
    since: float
    until: float


class _Rule(NamedTuple):
    spelling: str
    fits: Fits | None


class Masker:
    """Its work is slow, and a thread may do it."""

    def __init__(self, secrets: Iterable[Secret] = (), steps: Iterable[Step] = ()) -> None:
        self._secrets = list(secrets)
        self._steps = list(steps)

    def __bool__(self) -> bool:
        return bool(self._secrets or self._steps)

    def events(self, events: Sequence[Event]) -> list[Event]:
        """Masked copies of a timeline's events."""
        text = "\n".join(_texts_in(events)) if self else ""
        is_cut = "…" in text
        whole, rules = self._rules(
            lambda each: (
                each in text or (is_cut and (each[:_SHORTEST_WORD] in text or each[-_SHORTEST_WORD:] in text))
            )
        )
        # What was typed into another field, or names one, may merely begin like the secret.
        return [
            _with_texts(
                self._without_briefest(event),
                functools.partial(_masked, whole if event["kind"] == EventKind.INPUT else rules),
            )
            for event in events
        ]

    def lines(self, lines: str) -> str:
        """Masks a recording's JSON, inside strings alone, so that it stays whole."""
        _, rules = self._rules(lambda each: json.dumps(each, ensure_ascii=False)[1:-1] in lines)
        certain = [rule for rule in rules if not rule.fits]

        def masked(found: re.Match[str]) -> str:
            if found[1] is None or (found[2] and _NAME.fullmatch(found[1])):
                return found[0]
            text = json.loads(found[1]) if "\\" in found[1] else found[1][1:-1]
            is_looks = text.startswith("data:") or lines.endswith(_LOOKS, 0, found.start())
            hidden = _without(certain if is_looks else rules, text)
            return found[0] if hidden == text else json.dumps(hidden, ensure_ascii=False) + found[2]

        return well_known.in_addresses(_STRING.sub(masked, lines) if rules else lines)

    def _rules(self, is_present: Callable[[str], bool]) -> tuple[list[_Rule], list[_Rule]]:
        """Those for the secrets alone, and those for the steps too."""
        whole = {
            _Rule(spelling, _fit_for(spelling))
            for secret in self._secrets
            for spelling in secret.spellings
            if is_present(spelling)
        }
        steps = {
            _Rule(spelling, _is_word)
            for step in self._steps
            if len(step.secret.text) >= _SHORTEST_WORD
            for spelling in step.secret.spellings
            if is_present(spelling)
        }
        return _longest_first(whole), _longest_first(whole | steps)

    def _without_briefest(self, event: Event) -> Event:
        """A step of a few characters counts only in what began while the field held it."""
        if event["kind"] not in (EventKind.CONSOLE, EventKind.EXCEPTION, EventKind.REQUEST):
            return event
        began = event["time"] - event.get("duration_ms", 0) / 1000
        brief = [
            step.secret
            for step in self._steps
            if step.since - _ECHO_SECONDS <= began <= step.until + _ECHO_SECONDS
        ]
        if event["kind"] != EventKind.REQUEST:
            brief += self._secrets
        fits = _is_value if event["kind"] != EventKind.REQUEST else _is_given_value
        rules = [
            _Rule(each, fits)
            for secret in brief
            if len(secret.text) < _SHORTEST_WORD
            for each in secret.spellings
        ]
        masked: Event = (
            _with_texts(event, functools.partial(_without, _longest_first(rules))) if rules else event
        )
        return masked


def _fit_for(spelling: str) -> Fits | None:
    if len(spelling) >= _SHORTEST_ANYWHERE:
        return None
    return _is_word if len(spelling) >= _SHORTEST_WORD else _is_parameter


def _is_word(before: str, after: str) -> bool:
    """It is no part of a longer word, number, date, host or name."""
    return bool(not _JOINED_BEFORE(before) or _ESCAPE_BEFORE(before)) and not _JOINED_AFTER(after)


def _is_parameter(before: str, after: str) -> bool:
    return bool(_PARAMETER_BEFORE(before) and _PARAMETER_AFTER(after))


def _is_value(before: str, after: str) -> bool:
    return bool(_VALUE_BEFORE(before) and _VALUE_AFTER(after))


def _is_given_value(before: str, after: str) -> bool:
    return _is_value(before, after) and not before.endswith(" ")


def _longest_first(rules: Iterable[_Rule]) -> list[_Rule]:
    return sorted(rules, key=lambda rule: len(rule.spelling), reverse=True)


def _masked(rules: Sequence[_Rule], text: str) -> str:
    text = _without(rules, text)
    return well_known.anywhere(_without_stumps(rules, text) if "…" in text else text)


def _without(rules: Sequence[_Rule], text: str) -> str:
    for spelling, fits in rules:
        if spelling not in text:
            continue
        first, *rest = text.split(spelling)
        parts, at = [first], len(first)
        for part in rest:
            end = at + len(spelling)
            is_secret = not fits or fits(
                text[max(at - _SURROUNDINGS, 0) : at], text[end : end + _SURROUNDINGS]
            )
            parts += [MASK if is_secret else spelling, part]
            at = end + len(part)
        text = "".join(parts)
    return text


def _without_stumps(rules: Sequence[_Rule], text: str) -> str:
    """A length limit may have left a secret's start before an ellipsis, or its end after one."""
    for spelling in (rule.spelling for rule in rules if not rule.fits):
        if spelling[:_SHORTEST_WORD] not in text and spelling[-_SHORTEST_WORD:] not in text:
            continue
        for length in range(len(spelling) - 1, _SHORTEST_WORD - 1, -1):
            text = text.replace(f"{spelling[:length]}…", f"{MASK}…").replace(
                f"…{spelling[-length:]}", f"…{MASK}"
            )
    return text


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(part)


def _with_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {
            name: part if name in _OUR_OWN else _with_texts(part, change)
            for name, part in value.items()
            if part is not None
        }
    return [_with_texts(part, change) for part in value] if isinstance(value, list | tuple) else value
