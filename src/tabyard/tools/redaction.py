"""Takes personal data out of a result, by its shape. Names and street addresses have none."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from tabyard.tools.answers import Data
from tabyard.tools.requests import NO_MODEL, Entity, PageRequest, Redaction, unavailable

# A search holds the interpreter's lock throughout, so a long text is searched in parts.
_PART = re.compile(r".{1,50000}[^\n]{0,50000}", re.DOTALL)
# Holds a find's place until every rule has run. Were it gone, `token=` would claim the next word.
_GAP = "<\0>"


def _is_card(text: str) -> bool:
    digits = [int(each) for each in reversed(text) if each.isdigit()]
    return sum(sum(divmod(digit * (1 + place % 2), 10)) for place, digit in enumerate(digits)) % 10 == 0


def _is_iban(text: str) -> bool:
    compact = text.replace(" ", "")
    return int("".join(str(int(each, 36)) for each in compact[4:] + compact[:4])) % 97 == 1


@dataclass(frozen=True)
class _Rule:
    entity: Entity
    pattern: str
    """Every repeat is bounded or anchored, since a page chooses the text. `keep` is left in place."""
    confirm: Callable[[str], bool] = bool


_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[^-]{0,16000}(?:-----END [A-Z ]{0,31}-----)?"
)
_RULES = (
    _Rule("SECRET", r"(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}"),
    _Rule("SECRET", r"\b(?:[sr]k|tby|gh[pousr]|github_pat|glpat|xox[abprs])(?:-|\\?_)[\w\\-]{16,}"),
    _Rule("SECRET", r"\b(?:AKIA[A-Z0-9]{16}|AIza[\w-]{35})"),
    _Rule("SECRET", r"(?P<keep>\bBearer )[\w.~+/=-]{16,}"),
    _Rule(
        "SECRET",
        r"(?P<keep>(?i:password|passwd|secret|token|api\\?[_ -]?key)[\"']? ?[:=] ?[\"']?)[^\s\"'<>&*]{6,}",
    ),
    _Rule("EMAIL", r"(?<![\w.+%\\-])[\w.+%\\-]{1,128}(?:@|%40)(?:[\w-]{1,63}\.){1,8}[^\W\d_]{2,24}"),
    _Rule("FINANCIAL", r"(?<![\w-])[2-6](?:[ -]?\d){12,18}(?![\w-])", _is_card),
    # A card's expiry date often follows it, and would be taken for more of the number above.
    _Rule("FINANCIAL", r"(?<![\w-])[2-6]\d{3}(?:[ -]?\d{4}){3}(?![\w-])", _is_card),
    _Rule("FINANCIAL", r"\b[A-Z]{2}[0-9]{2}(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?\b", _is_iban),
    _Rule("PHONE", r"(?<![\w+])\+\d(?:[ .()-]{0,2}\d){7,14}(?!\d)"),
    _Rule("PHONE", r"(?<![\w-])(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}(?![\w-])"),
    _Rule("PHONE", r"(?<![\w.-])0\d{2,4} \d{3,4} ?\d{3,4}(?![\w-])"),
)


class Redactor:
    def __init__(self, asked: Redaction) -> None:
        if asked.mode == "model":
            raise unavailable("redact_pii.mode", NO_MODEL)
        self._style = asked.replace_style
        self._rules = [rule for rule in _RULES if rule.entity in asked.entities or not asked.entities]
        self._found: Counter[Entity] = Counter()

    @classmethod
    def asked_by(cls, call: PageRequest) -> "Redactor | None":
        if call.redact_pii is False:
            return None
        return cls(Redaction() if call.redact_pii is True else call.redact_pii)

    def result(self, data: Data) -> Data:
        """Redacted, and with a count of what was taken out."""
        redacted: Data = self.value(data)
        report = {"entities": dict(self._found), "count": self._found.total(), "mode": "fast"}
        return redacted | {"redaction": report}

    def value(self, value: Any) -> Any:
        match value:
            case str():
                return self.text(value)
            case list():
                return [self.value(item) for item in value]
            case dict():
                return {name: self.value(item) for name, item in value.items()}
            case _:
                return value

    def text(self, text: str) -> str:
        if any(rule.entity == "SECRET" for rule in self._rules):
            text = _PRIVATE_KEY.sub(lambda _: self._stand_in("SECRET"), text)
        return "".join(self._parts(text)).replace(_GAP, "[REDACTED]" if self._style == "mask" else "")

    def _parts(self, text: str) -> Iterator[str]:
        for found in _PART.finditer(text):
            part = found[0]
            for rule in self._rules:
                part = self._apply(rule, part)
            yield part

    def _apply(self, rule: _Rule, text: str) -> str:
        def replace(found: re.Match[str]) -> str:
            kept = found.groupdict().get("keep") or ""
            secret = found[0][len(kept) :]
            return kept + self._stand_in(rule.entity) if rule.confirm(secret) else found[0]

        return re.sub(rule.pattern, replace, text)

    def _stand_in(self, entity: Entity) -> str:
        self._found[entity] += 1
        return f"<{entity}>" if self._style == "tag" else _GAP
