"""Reads a login file's text: JSON in one of several shapes, or Netscape's cookies.txt.

No message here quotes the file, since it holds a login.
"""

import itertools
import json
import re
from typing import Any

from tabyard.core.context import MAX_COOKIES
from tabyard.core.validation import has_more_values

FORMATS = "Playwright's storage state, a list of cookies in JSON, or a cookies.txt"
_MAX_VALUES = 800_000
_MAX_NESTING = 200
_PARTS = ("cookies", "origins", "localStorage")
_LAYOUT = (
    "A line has a domain, TRUE or FALSE, a path, TRUE or FALSE, a time, a name and a value, between tabs"
)
_HTTP_ONLY = "#HttpOnly_"
_FLAGS = {"TRUE": True, "FALSE": False}
# For a file whose tabs became spaces on their way through a terminal or a chat.
_SPACED = re.compile(r"(\S+) +(TRUE|FALSE) +(\S+) +(TRUE|FALSE) +(?:(-?[\d.]+) +)?(\S+) *(.*)", re.IGNORECASE)


class Unreadable(ValueError):
    """Its text finishes a sentence that starts with the file's name."""


class CookieLine(dict[str, Any]):
    """One line of a cookies.txt, in the fields of a JSON cookie."""

    number = 0
    fault: str | None = None


def decoded(data: bytes) -> str:
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        raise Unreadable("is not text in UTF-8. Save it again in that encoding") from None


def is_json(text: str) -> bool:
    """An IPv6 address in a cookies.txt opens with a bracket too."""
    return (
        re.match(r"\s*(\{|\[(?![\da-f:]+\]\s+(true|false)\s))", _unwrapped(text), re.IGNORECASE) is not None
    )


def parsed(text: str) -> dict[str, Any]:
    """The file as an object, with its cookies under `cookies`."""
    if not (text := _unwrapped(text)).strip():
        raise Unreadable("is empty")
    return as_object(_json(text) if is_json(text) else _cookie_lines(text))


def as_object(given: object) -> dict[str, Any]:
    if isinstance(given, list) and not given:
        raise Unreadable("has no cookies")
    if isinstance(given, list):
        return {"cookies": given}
    if isinstance(given, dict) and not given.keys().isdisjoint(_PARTS):
        return given
    raise Unreadable(f"is not {FORMATS}")


def _unwrapped(text: str) -> str:
    """Without a byte order mark, or the fence that Markdown puts around it. Lines keep their numbers."""
    text = text.lstrip("\ufeff")
    if fence := re.match(r"(\s*)```\w*", text):
        return fence[1] + text[fence.end() :].rstrip().removesuffix("```")
    return text


def _json(text: str) -> object:
    def refuse(word: str) -> None:
        raise ValueError(f"it has {word} for a number. A cookie with no date has -1 for expires")

    if has_more_values(text.encode(errors="replace"), _MAX_VALUES):
        raise Unreadable(f"has more than {_MAX_VALUES} values")
    try:
        document = json.loads(text, parse_constant=refuse)
    except RecursionError:
        raise Unreadable("is nested too deeply") from None
    except ValueError as error:
        raise Unreadable(f"is not valid JSON: {error}") from None
    # The same limit as for a request's own JSON.
    level = [document]
    for _ in range(_MAX_NESTING):
        parts = (
            each.values() if isinstance(each, dict) else each
            for each in level
            if isinstance(each, dict | list)
        )
        if not (level := list(itertools.chain.from_iterable(parts))):
            return document
    raise Unreadable("is nested too deeply")


def _cookie_lines(text: str) -> list[CookieLine]:
    cookies = []
    if text.count("\n") + text.count("\r") > 20 * MAX_COOKIES:
        raise Unreadable(f"has more than {20 * MAX_COOKIES} lines")
    for number, whole in enumerate(re.split(r"\r*\n|\r", text), 1):
        line = whole.strip(" \t\ufeff")
        if line.startswith('"'):  # A spreadsheet has quoted the fields.
            line = "\t".join(
                field.removeprefix('"').removesuffix('"').replace('""', '"') for field in line.split("\t")
            ).strip()
        if line and (line.startswith(_HTTP_ONLY) or not line.startswith("#")):
            cookies.append(cookie := _cookie_line(line))
            cookie.number = number
            if len(cookies) > MAX_COOKIES:
                raise Unreadable(f"has more than {MAX_COOKIES} cookies")
    if cookies and all(cookie.fault for cookie in cookies):
        raise Unreadable(f"is not {FORMATS}. As a cookies.txt, line {cookies[0].number} is wrong. {_LAYOUT}")
    return cookies


def _cookie_line(line: str) -> CookieLine:
    http_only, line = line.startswith(_HTTP_ONLY), line.removeprefix(_HTTP_ONLY)
    fields = [field.strip(" ") for field in line.split("\t", 6)]
    if len(fields) == 1 and (spaced := _SPACED.fullmatch(line)):
        fields = list(spaced.groups(""))
    if len(fields) < 6 or not {fields[1].upper(), fields[3].upper()} <= _FLAGS.keys():
        cookie = CookieLine(domain=line.split(None, 1)[0] if line.strip() else "")
        cookie.fault = f"{_LAYOUT}."
        return cookie
    domain, has_subdomains, path, secure, expires, name, value = [*fields, ""][:7]
    # wget adds the port to the host, and Python adds .local to one that has no dot.
    host = re.sub(r"^([^:]*|\[.*\]):\d+$", r"\1", domain)
    return CookieLine(
        name=name,
        value=value,
        domain="localhost" if host.lstrip(".") == "localhost.local" else host,
        hostOnly=not _FLAGS[has_subdomains.upper()],
        path=path,
        secure=_FLAGS[secure.upper()],
        expires=expires or -1,
        httpOnly=http_only,
    )
