"""The ways in which a page may write a secret: in an address, in JSON, in HTML, or as base64 or hex."""

import base64
import html
import json
import re
import string
from urllib.parse import quote

_PERCENT_ESCAPE = re.compile("%[0-9A-F]{2}")
_UNICODE_ESCAPE = re.compile(r"(?<=\\u)[0-9a-f]{4}")
# What is left unescaped by a strict encoder, by encodeURIComponent, by encodeURI, and in a typed query.
_UNESCAPED = ("", "!*'()", "!*'();/?:@&=+$,#", "".join(set(string.punctuation) - set("\"#<>'")))
_SHORTEST_ENCODED = 8
_REFERENCE = re.compile(r"(?:&|%26)%23([0-9]+)(?:;|%3B)")
# Python's names for the charsets, other than UTF-8, in which Chrome may send a form or a link's query.
_LEGACY_CHARSETS = (
    *(f"cp{number}" for number in (866, 874, 932, 949, *range(1250, 1259))),
    *(f"iso8859_{number}" for number in (2, 3, 4, 5, 6, 7, 8, 10, 13, 14, 15, 16)),
    *("koi8_r", "koi8_u", "mac_roman", "mac_cyrillic"),
    *("gbk", "gb18030", "cp950", "big5hkscs", "euc_jp", "iso2022_jp"),
)


def spellings(secret: str) -> set[str]:
    plain = {secret, " ".join(secret.split()) or secret}
    in_json = _in_json(secret)
    in_address = {each for text in plain | in_json for each in _in_address(text)}
    as_sent = _in_address(secret) | _in_legacy_address(secret)
    nested = {quote(each, "") for each in as_sent} | {json.dumps(each)[1:-1] for each in in_json}
    return plain | in_json | in_address | as_sent | nested | _in_html(secret) | _as_bytes(secret)


def in_legacy_charsets(text: str) -> set[bytes]:
    """A character that a charset lacks is sent as an HTML reference."""
    if text.isascii():
        return set()
    return {text.encode(charset, "xmlcharrefreplace") for charset in _LEGACY_CHARSETS}


def _in_legacy_address(text: str) -> set[str]:
    found = {each for data in in_legacy_charsets(text) for each in _in_address(data)}
    return found | {_REFERENCE.sub(r"%26%23\1%3B", each) for each in found}


def _in_address(text: str | bytes) -> set[str]:
    data = text.encode(errors="replace") if isinstance(text, str) else text
    found = {quote(data, safe) for safe in _UNESCAPED}
    found.add(quote(data, "*").replace("~", "%7E"))  # A form's way.
    found |= {each.replace("%20", "+") for each in found}
    return found | {_PERCENT_ESCAPE.sub(lambda escape: escape[0].lower(), each) for each in found}


def _in_json(text: str) -> set[str]:
    whole, in_ascii = (json.dumps(text, ensure_ascii=each)[1:-1] for each in (False, True))
    for_html = re.sub("[<>&]", lambda found: f"\\u{ord(found[0]):04x}", whole)
    upper = _UNICODE_ESCAPE.sub(lambda digits: digits[0].upper(), in_ascii)
    return {whole, in_ascii, for_html, upper, in_ascii.replace("/", "\\/")}


def _in_html(text: str) -> set[str]:
    escaped = html.escape(text)
    return {html.escape(text, quote=False)} | {
        escaped.replace("&quot;", double).replace("&#x27;", single)
        for double in ("&quot;", "&#34;")
        for single in ("'", "&#x27;", "&#39;", "&#039;")
    }


def _as_bytes(text: str) -> set[str]:
    found = set()
    # btoa() takes a byte for each character.
    for data in {text.encode(errors="replace"), text.encode("latin-1", errors="replace")}:
        whole = base64.b64encode(data).decode()
        found |= {whole, data.hex(), data.hex().upper()}
        # Within longer base64 it may start at any of three places, and shares its two ends with neighbours.
        for lead, shared in enumerate((0, 2, 3)):
            found.add(base64.b64encode(bytes(lead) + data).decode()[shared : (lead + len(data)) * 4 // 3])
    found = {each for each in found if len(each) >= _SHORTEST_ENCODED}
    return (
        found
        | {quote(each, "") for each in found}
        | {each.replace("+", "-").replace("/", "_") for each in found}
    )
