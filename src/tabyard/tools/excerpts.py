"""Cuts previews and read_result's excerpts out of a long result."""

import bisect
import json
import re
from typing import Any

from tabyard.core.errors import INVALID_REQUEST
from tabyard.tools.answers import Data
from tabyard.tools.requests import ResultCall, refuse_others, required

WHOLE = "$"
_MAIN_TEXTS = [
    *(
        (holder, name)
        for name in ("markdown", "text", "html", "rawHtml")
        for holder in ("content", "formats")
    ),
    ("snapshot", "tree"),
]
_ESSENTIAL = ("success", "operation", "sessionId", "code", "error")
_ALWAYS = {"handle", "operation", "path", "max_inline_chars"}
_TAKES = {
    "slice": {"offset", "length"},
    "lines": {"offset", "length"},
    "search": {"query", "max_matches", "offset"},
    "json_path": set(),
}
_SLICE_CHARS = 10_000
_LINES = 200
_MAX_LINES = 5000
_CONTEXT_CHARS = 200
_KEYS_NAMED = 30


def size(value: Any) -> int:
    return len(json.dumps(value, ensure_ascii=False, separators=(",", ":")))


def preview(data: Data, reference: Data, limit: int) -> Data:
    """The small fields, and as much of the main text as fits in `limit` characters of JSON."""
    path = _main_path(data)
    text = _as_text(_follow(data, path))
    short: Data = {}
    for name in sorted(data, key=lambda name: (name not in _ESSENTIAL, isinstance(data[name], list | dict))):
        if size(short) + size({name: data[name]}) <= limit // 2:
            short[name] = data[name]
    short |= reference | {"truncated": True, "total_chars": len(text), "view_path": path, "preview": ""}
    room = limit - size(short) + size("")
    fitting = bisect.bisect(range(min(len(text), room) + 1), room, key=lambda end: size(text[:end])) - 1
    return short | {"preview": text[:fitting]}


def check_call(call: ResultCall) -> None:
    refuse_others(call, call.operation, _ALWAYS | _TAKES[call.operation])
    if call.operation == "search" and not call.query:
        raise required("query", "search")
    if call.operation == "json_path" and not call.path:
        raise required("path", "json_path")
    if call.operation == "lines" and (call.length or 0) > _MAX_LINES:
        raise INVALID_REQUEST(f"length should be at most {_MAX_LINES} for lines.", param="length")


def excerpt(data: Data, call: ResultCall, limit: int) -> Data:
    path = call.path or _main_path(data)
    value = _follow(data, path)
    text = _as_text(value)
    answer: Data = {
        "handle": call.handle,
        "operation": call.operation,
        "path": path,
        "total_chars": len(text),
    }
    match call.operation:
        case "slice":
            part = text[call.offset : call.offset + min(call.length or _SLICE_CHARS, limit)]
            more = call.offset + len(part) < len(text)
            return answer | {"offset": call.offset, "length": len(part), "text": part, "has_more": more}
        case "lines":
            return answer | _lines(text, call.offset, call.length or _LINES, limit)
        case "search":
            return answer | _search(text, call, limit)
        case "json_path" if size(value) > limit:
            return answer | {"truncated": True, "preview": text[:limit]}
        case _:
            return answer | {"truncated": False, "value": value}


def _lines(text: str, first: int, count: int, room: int) -> Data:
    every = text.split("\n")
    lines: list[str] = []
    cut = False
    for line in every[first : first + count]:
        if lines and len(line) > room:
            break
        cut = cut or len(line) > room
        lines.append(line[:room])
        room -= len(line) + 1
    return {
        "offset": first,
        "char_offset": min(sum(len(line) + 1 for line in every[:first]), len(text)),
        "total_lines": len(every),
        "lines": lines,
        "truncated": cut,
        "has_more": first + len(lines) < len(every),
    }


def _search(text: str, call: ResultCall, room: int) -> Data:
    matches, total = [], 0
    for found in re.compile(re.escape(call.query or ""), re.IGNORECASE).finditer(text, call.offset):
        total += 1
        if total > call.max_matches or room < 0:
            continue
        start = max(found.start() - _CONTEXT_CHARS, 0)
        context = text[start : found.end() + _CONTEXT_CHARS]
        if (room := room - len(context)) >= 0:
            matches.append(
                {
                    "offset": found.start(),
                    "length": len(found[0]),
                    "context_offset": start,
                    "context": context,
                }
            )
    return {
        "query": call.query,
        "matches": matches,
        "total_matches": total,
        "truncated": total > len(matches),
    }


def _main_path(data: Data) -> str:
    return next((f"{holder}.{name}" for holder, name in _MAIN_TEXTS if data.get(holder, {}).get(name)), WHOLE)


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=1)


def _follow(data: Data, path: str) -> Any:
    value: Any = data
    for step in re.findall(r"[^.\[\]]+", path.removeprefix(WHOLE)):
        if isinstance(value, dict) and step in value:
            value = value[step]
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            raise INVALID_REQUEST(f"path stops before {step}: {_choices(value)}.", param="path")
    return value


def _choices(value: Any) -> str:
    if isinstance(value, dict):
        return f"the keys there are {', '.join(key[:80] for key in list(value)[:_KEYS_NAMED]) or 'none'}"
    return (
        f"the list there has {len(value)} items"
        if isinstance(value, list)
        else "the value there has no parts"
    )
