"""Finds secrets in what a page gives back, however it was escaped on the way."""

import html.entities
import itertools
import json
import re
from collections.abc import Iterable
from enum import Enum
from typing import Any, TypeVar
from urllib.parse import quote, quote_plus

from pydantic import BaseModel

from tabyard.page.logins.spellings import in_legacy_charsets

T = TypeVar("T")
MASK = "********"
_SHIFT_BYTES = 3
_SHORTEST_STUMP = 4
_SHORTEST_CUT_TEXT = 200
"""Text shorter than this is only ever cut with an ellipsis."""
_SERVERS_OWN = frozenset(
    {"action_id", "base64_image", "code", "cursor", "data", "format", "id", "kind", "page_id"}
    | {"settled_by", "snapshot_id", "source", "type"}
)
"""Fields whose text no page writes, and which a mask would break."""


class _Secret:
    def __init__(self, text: str) -> None:
        # No encoder touches letters and digits, so text without these cannot hold the secret.
        self._clue = max(re.findall("[A-Za-z0-9]*", text), key=len).lower()
        self._whole = re.compile(_pattern(text.strip() or text), re.IGNORECASE)
        forms = {text, json.dumps(text, ensure_ascii=False)[1:-1], quote(text, ""), quote_plus(text)}
        forms |= {quote_plus(data) for data in in_legacy_charsets(text)}
        self._forms = [form for form in forms if len(form) > _SHORTEST_STUMP]

    def hidden_in(self, text: str, lowered: str) -> str:
        return self._whole.sub(MASK, text) if self._clue in lowered else text

    def stump_at_end(self, text: str) -> int:
        """How many of the text's last characters are the secret's first."""
        for form in self._forms:
            start = text.find(form[:_SHORTEST_STUMP], -len(form))
            while start >= 0:
                if form.startswith(text[start:]):
                    return len(text) - start
                start = text.find(form[:_SHORTEST_STUMP], start + 1)
        return 0


class Concealer:
    """Immutable, so that a thread can use it."""

    def __init__(self, secrets: Iterable[str] = (), *, known: "Concealer | None" = None) -> None:
        had: dict[str, _Secret] = known._secrets if known else {}
        longest_first = sorted({*had, *filter(None, secrets)}, key=len, reverse=True)
        self._secrets: dict[str, _Secret] = {text: had.get(text) or _Secret(text) for text in longest_first}

    def __bool__(self) -> bool:
        return bool(self._secrets)

    def finds(self, text: str) -> bool:
        return self.without_whole(text) != text

    def text(self, text: str) -> str:
        """Hides the secrets in a text. A secret that a length limit has cut short is hidden too."""
        *cut, last = self.without_whole(text).split("…")
        if len(text) >= _SHORTEST_CUT_TEXT:
            last = self._without_stump(last)
        return "…".join([*map(self._without_stump, cut), last])

    def value(self, value: T, *, keys: bool = False) -> T:
        """A copy of a message, or of JSON. `keys` says that a page chose its objects' keys too."""
        hidden: Any = value
        match value:
            case Enum():
                pass
            case str():
                hidden = self.text(value)
            case BaseModel():
                hidden = value.model_copy(
                    update={
                        name: self.value(field, keys=name == "json_ld")
                        for name, field in value
                        if field and name not in _SERVERS_OWN
                    }
                )
            case list() | tuple():
                hidden = type(value)(self.value(item, keys=keys) for item in value)
            case dict():
                hidden = {self.text(k) if keys else k: self.value(v, keys=keys) for k, v in value.items()}
        result: T = hidden
        return result

    def without_whole(self, text: str) -> str:
        lowered = text.lower()
        for secret in self._secrets.values():
            text = secret.hidden_in(text, lowered)
        return text

    def _without_stump(self, text: str) -> str:
        length = max((secret.stump_at_end(text) for secret in self._secrets.values()), default=0)
        return text[:-length] + MASK if length else text


def _pattern(secret: str) -> str:
    """A run of spaces or backslashes may change its length: pages fold the one, JSON doubles the other."""
    parts = []
    for character, run in itertools.groupby(secret):
        if character.isascii() and character.isalnum():
            parts.append("".join(run))
        elif character.isspace() or character == "\\":
            extra = r"|\s" if character.isspace() else ""
            plus = r"|\+|%2B" if character == " " else ""
            count = len(list(run))
            parts.append(f"(?:{_spellings(character)}{extra}{plus}){{1,{4 * count}}}")
        else:
            parts += [rf"\\{{0,3}}+(?:{_spellings(character)})" for _ in run]
    return "".join(parts)


def _in_legacy_address(data: bytes) -> str:
    """ISO-2022-JP shifts in and out once for a run of characters, so each of them may lack the shifts."""
    if len(data) > 2 * _SHIFT_BYTES and data.startswith(b"\x1b"):
        into, character, out = data[:_SHIFT_BYTES], data[_SHIFT_BYTES:-_SHIFT_BYTES], data[-_SHIFT_BYTES:]
        return f"(?:{_escaped(into)})?{_escaped(character)}(?:{_escaped(out)})?"
    return _escaped(data)


def _escaped(data: bytes) -> str:
    """A byte of a longer character may be one that an address leaves as it is."""
    return "".join(
        f"(?:%(?:25){{0,2}}{byte:02x}|{re.escape(chr(byte))})" if byte < 0x80 else f"%(?:25){{0,2}}{byte:02x}"
        for byte in data
    )


def _spellings(character: str) -> str:
    """In an address, in an address inside another, in HTML, in JSON, and as itself."""
    number, units = ord(character), character.encode("utf-16-be").hex()
    names = [html.entities.codepoint2name.get(number), "apos" if character == "'" else None]
    return "|".join(
        [
            "".join(f"%(?:25){{0,2}}{byte:02x}" for byte in character.encode()),
            *map(_in_legacy_address, sorted(in_legacy_charsets(character), key=len, reverse=True)),
            *(f"&(?:amp;)?{name};" for name in names if name),
            f"&#0{{0,3}}{number};|&#x0{{0,3}}{number:x};",
            "".join(rf"\\?u{units[at : at + 4]}" for at in range(0, len(units), 4)),
            re.escape(character),
        ]
    )
