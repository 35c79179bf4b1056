"""Takes secrets out of events before they are stored."""

import json
import re
import string
from collections.abc import Collection, Iterable
from urllib.parse import quote

MASK = "********"
_SHORTEST_PASSWORD = 6  # Hiding anything shorter would garble ordinary words.
_LONGEST_PASSWORD = 256
_MAX_PASSWORDS = 128
# A tag's name is the event's own structure, as is any key that has a meaning to the player.
_STRING = re.compile(r'"tagName":"[\w-]*"|("[^"\\]*+(?:\\.[^"\\]*+)*+")(:?)')
_NAME = re.compile(r'"[A-Za-z_-]+"')
_ESCAPE = re.compile("%[0-9A-F]{2}")
# What is left unescaped by a strict encoder, by encodeURIComponent, by encodeURI, and in a typed query.
_UNESCAPED = ("", "!*'()", "!*'();/?:@&=+$,#", "".join(set(string.punctuation) - set("\"#<>'")))


class Secrets:
    def __init__(self) -> None:
        self._given: set[str] = set()
        self._typed: dict[str, None] = {}

    def add(self, secrets: Iterable[str]) -> None:
        """Mask these in every event that is not stored yet."""
        self._given.update(filter(None, secrets))

    def notice(self, password: str) -> None:
        """What a password field holds just now."""
        if _SHORTEST_PASSWORD <= len(password) <= _LONGEST_PASSWORD:
            self._typed[password] = None
        if len(self._typed) > _MAX_PASSWORDS:
            self._forget_steps()
        if len(self._typed) > _MAX_PASSWORDS:
            del self._typed[next(iter(self._typed))]

    def take(self) -> set[str]:
        """Those for the next segment. The steps by which a password was typed matter only to that one."""
        secrets = self._given | self._typed.keys()
        self._forget_steps()
        return secrets

    def _forget_steps(self) -> None:
        for step in {password[:-1] for password in self._typed}:
            self._typed.pop(step, None)


def mask(lines: str, secrets: Collection[str]) -> str:
    """Replaces secrets, literal or URL-encoded, inside strings alone, so that the JSON stays whole."""
    # A page chooses what its password fields hold, so these never become a regular expression.
    spellings = {spelling for secret in secrets for spelling in _spellings(secret)}
    present = [each for each in spellings if json.dumps(each, ensure_ascii=False)[1:-1] in lines]
    if not present:
        return lines
    present.sort(key=len, reverse=True)

    def masked(found: re.Match[str]) -> str:
        if found[1] is None or (found[2] and _NAME.fullmatch(found[1])):
            return found[0]
        text = original = json.loads(found[1]) if "\\" in found[1] else found[1][1:-1]
        if len(text) >= len(present[-1]):
            for spelling in present:
                text = text.replace(spelling, MASK)
        return found[0] if text == original else json.dumps(text, ensure_ascii=False) + found[2]

    return _STRING.sub(masked, lines)


def _spellings(secret: str) -> set[str]:
    encoded = {quote(secret, safe, errors="replace") for safe in _UNESCAPED}
    encoded.add(quote(secret, "*", errors="replace").replace("~", "%7E"))  # A form's way.
    encoded |= {each.replace("%20", "+") for each in encoded}
    twice = {quote(each, "") for each in encoded}  # An address inside another's query.
    lower = {_ESCAPE.sub(lambda escape: escape[0].lower(), each) for each in encoded}
    return {secret, *encoded, *twice, *lower}
