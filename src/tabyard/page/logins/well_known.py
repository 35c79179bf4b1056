"""Masks what is a secret by its place or its name, such as `user:password@` or `?access_token=`."""

import re

from tabyard.page.logins.concealer import MASK

_ENDING = "passw(?:or)?d|passcode|passphrase|pwd|secret|token|(?:api|access)[_-]?key|signature|credential"
_WHOLE = r"pass|pin|t?otp|cv[cv]|jwt|sig|auth|authorization|cookie|session_?id|saml_?response|code_verifier"
_NOT_A_CURSOR = r"(?![\w.-]{0,20}(?:page|next)[_-]?token)"
_SUFFIX = r"(?:_?confirm\w{0,5}|\d)?(?:\]|%5D)?"
_NAME = rf"(?:{_NOT_A_CURSOR}[\w.\[%-]{{0,40}}?(?:{_ENDING}){_SUFFIX}|{_WHOLE})"
# These two rule out most places at a glance.
_KEY = r"""(?<![\w.%\[-])(?=[\w.\[\]-]{3,64}+["']?:)"""
_PARAMETER = r"[?&#;](?=[\w.\[\]%-]{3,64}+=)"
_IF_LONG = r"code|key|sid|ticket"  # A short one is a country's, a coupon's or a record's.
_LONG = 16
# These may stand in JSON, CSS or prose, so a value never takes a backslash, or a quote or bracket at its end.
_CHARACTER = r"""(?:[^&#\s"'<>\\)]|[')](?=\w))"""
_NESTED_CHARACTER = rf"(?:(?!%26|%23){_CHARACTER})"

_IN_ADDRESSES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"""(://[^/\s:?#"\\]{0,256}:)[^/\s?#"\\]{1,256}(?=@)""",
        rf"({_PARAMETER}(?:{_NAME}=|(?:{_IF_LONG})=(?={_CHARACTER}{{{_LONG}}}))){_CHARACTER}+",
        rf"(%(?:3F|26|23)(?=[\w.-]{{3,64}}+%(?:3D|5B)){_NAME}%3D){_NESTED_CHARACTER}+",
    )
]
_ELSEWHERE = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"((?:^|\s){_NAME}=){_CHARACTER}+",
        # JSON, JSON in a string, and an object as the console shows it.
        rf"""({_KEY}{_NAME}["']?: ?")(?:[^"\\]|\\.)+""",
        rf"""({_KEY}{_NAME}'?: ?')[^']+""",
        rf'(\\"{_NAME}\\": ?\\")(?:[^"\\]|\\[^"])+',
        rf'(; name="{_NAME}"\r\n\r\n)[^\r]+',
        r"(\b(?:Bearer|Authorization\W{1,4}Basic) )(?=[\w.~+/-]*[\d=]|[\w.~+/-]{20})[\w.~+/=-]{6,}",
        r"()(?<![\w-])eyJ[\w-]{8,}+\.eyJ[\w.-]+",
    )
]
# Most texts have none of these words, and this finds that out many times sooner.
_has_a_clue = re.compile(
    "pass|pwd|secret|token|key|sig|cred|pin|otp|cv|jwt|auth|cookie|sess|saml|code_|bearer|eyj"
).search
_QUESTION = re.compile(rf"\b(?:{_ENDING}|pin|otp|api key|(?:verification|security) code)\b", re.IGNORECASE)


def in_addresses(text: str) -> str:
    for pattern in _IN_ADDRESSES:
        text = pattern.sub(rf"\1{MASK}", text)
    return text


def anywhere(text: str) -> str:
    """In addresses, and also in bodies and logged objects."""
    text = in_addresses(text)
    for pattern in _ELSEWHERE if _has_a_clue(text.lower()) else ():
        text = pattern.sub(rf"\1{MASK}", text)
    return text


def asks_for_a_secret(question: str) -> bool:
    return bool(_QUESTION.search(question))
