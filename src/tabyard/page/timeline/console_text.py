"""Writes a console call's values, or a thrown one, as text. It asks the page for nothing."""

import json
import re

from tabyard.cdp import Json
from tabyard.page.timeline.notes import MAX_TEXT, cut, short

_MAX_VALUES = 30
_MAX_FRAMES = 12
_PLACEHOLDER = re.compile(r"%[sdifoOc%]")
_STACK = "\n    at "


def message_of(values: list[Json]) -> str:
    rest = values[:_MAX_VALUES]

    def filled(placeholder: re.Match[str]) -> str:
        if placeholder[0] == "%%":
            return "%"
        if not rest:
            return placeholder[0]
        value = rest.pop(0)
        return "" if placeholder[0] == "%c" else text_of(value)

    words = []
    if len(rest) > 1 and rest[0]["type"] == "string":
        words.append(_PLACEHOLDER.sub(filled, text_of(rest.pop(0))))
    return cut(" ".join([*words, *map(text_of, rest)]))


def text_of(value: Json) -> str:
    if value["type"] == "string":
        return cut(value["value"])
    if value.get("subtype") == "error":
        return cut(value.get("description", "Error").partition(_STACK)[0])
    if "preview" in value and value.get("subtype") in (None, "array"):
        return _preview(value["preview"])
    if "description" in value:
        return cut(value["description"])
    return json.dumps(value["value"]) if "value" in value else str(value["type"])


def stack_of(trace: Json | None, values: list[Json]) -> str | None:
    """Where an error among the values was made, or else where the call was."""
    for value in values:
        if value.get("subtype") == "error" and _STACK in value.get("description", ""):
            frames = value["description"].split(_STACK, _MAX_FRAMES + 1)[1 : _MAX_FRAMES + 1]
            return cut("\n".join(f"at {frame}" for frame in frames), 2 * MAX_TEXT)
    lines = [
        f"at {cut(frame['functionName'], 100) or '<anonymous>'} "
        f"({short(frame['url'])}:{frame['lineNumber'] + 1}:{frame['columnNumber'] + 1})"
        for frame in (trace or {}).get("callFrames", [])[:_MAX_FRAMES]
    ]
    return "\n".join(lines) or None


def _preview(preview: Json) -> str:
    is_array = preview.get("subtype") == "array"
    parts = []
    for each in preview["properties"]:
        shown = each.get("value") or ("" if each["type"] == "string" else each["type"])
        shown = f'"{shown}"' if each["type"] == "string" else shown
        parts.append(shown if is_array else f"{cut(each['name'], 100)}: {shown}")
    inside = ", ".join([*parts, "…"] if preview.get("overflow") else parts)
    if is_array:
        return cut(f"[{inside}]")
    name = preview.get("description", "Object")
    return cut(f"{{{inside}}}" if name == "Object" else f"{name} {{{inside}}}")
