"""Turns pydantic's list of complaints into one sentence that names the field and never its value."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field

from tabyard.core.errors import INVALID_REQUEST, UNKNOWN_FIELD, TabyardError
from tabyard.core.settings import MB

T = TypeVar("T")
Complaint = Mapping[str, Any]
Many = Annotated[list[T], Field(fail_fast=True)]
"""A list so long that a complaint for each item would fill memory."""

_NOT_PUNCTUATION = bytes(set(range(256)) - set(b'",[{'))
_LONGEST_NAME = 80
_COMPLAINTS_READ = 50
_OBJECT = "should be a JSON object"
# pydantic's own words for these quote the input, or speak of Python.
_REWORDED = {
    "missing": "is required",
    "union_tag_not_found": "is required",
    "union_tag_invalid": "should be one of {expected_tags}",
    "uuid_parsing": "should be a UUID",
    "uuid_type": "should be a UUID",
    "model_type": _OBJECT,
    "model_attributes_type": _OBJECT,
    "dict_type": _OBJECT,
    "tuple_type": "should be a list",
    "too_long": "should have at most {max_length} items",
    "too_short": "should have at least {min_length} items",
}


def with_one_unknown_field(model: type[BaseModel], given: Any) -> Any:
    """Drops all but one of an object's unknown fields.

    As with `Many`, one unknown field is enough to refuse the object by.
    """
    if not isinstance(given, dict) or len(given) <= _COMPLAINTS_READ:
        return given
    known = [spelling for name, field in model.model_fields.items() for spelling in (name, field.alias)]
    unknown = next(name for name in given if name not in known)
    return {name: given[name] for name in (*known, unknown) if name in given}


def has_more_values(body: bytes, most: int) -> bool:
    """Counts commas and opening brackets outside strings, so that nothing is built of the values."""
    if len(body) <= most:
        return False
    marks = body.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_PUNCTUATION)
    in_string = 0
    for start in range(0, len(marks), MB):
        parts = marks[start : start + MB].split(b'"')
        if (most := most - sum(map(len, parts[in_string::2]))) < 0:
            return True
        in_string = (in_string + len(parts) - 1) % 2
    return False


def explain(complaints: Sequence[Complaint], body: object) -> TabyardError:
    located = [(_path(complaint, body), complaint) for complaint in complaints[:_COMPLAINTS_READ]]
    # A misspelt name comes first, since it is often why another field is missing.
    for path, complaint in located:
        if complaint["type"] == "extra_forbidden":
            name = _name(path)
            return UNKNOWN_FIELD(f"{name} is not a field that this call takes.", param=name)
    # Each member of a union complains. The one that got furthest is the one that was meant.
    first = located[0][0]
    path, complaint = max(
        (each for each in located if each[0][: len(first)] == first), key=lambda each: len(each[0])
    )
    name = _name(path)
    return INVALID_REQUEST(_sentence(name or "The body", complaint), param=name or None)


def _sentence(subject: str, complaint: Complaint) -> str:
    if reworded := _REWORDED.get(complaint["type"]):
        return f"{subject} {reworded.format_map(complaint.get('ctx', {}))}."
    said: str = complaint["msg"].removeprefix("Value error, ").rstrip(".")
    opening, should, rest = said.partition(" should ")
    if should and opening in ("Input", "String", "Value"):
        return f"{subject} should {rest}."
    return f"{subject}: {said}."


def _path(complaint: Complaint, body: object) -> list[str | int]:
    """The complaint's location, without the labels that pydantic adds for the members of a union."""
    source, *steps = complaint["loc"]
    if source != "body":
        return list(steps[:1])
    path: list[str | int] = []
    untagged = None
    for position, step in enumerate(steps, 1):
        # A member's tag may also be the name of one of its fields, as `type` and `tab` are.
        is_tag = isinstance(body, Mapping) and body is not untagged and step == body.get("type")
        if is_tag and position < len(steps):
            untagged = body
            continue
        in_list = isinstance(body, list) and isinstance(step, int) and step < len(body)
        if in_list or (isinstance(body, Mapping) and step in body):
            path.append(step)
            body = body[step]  # type: ignore[index]
        elif complaint["type"] == "missing" and position == len(steps):
            path.append(step)
    if complaint["type"].startswith("union_tag_"):
        path.append(complaint["ctx"]["discriminator"].rpartition(" ")[2].strip("'"))
    return path


def _name(path: list[str | int]) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step[:_LONGEST_NAME]}" for step in path)
    return "".join(steps).removeprefix(".")
