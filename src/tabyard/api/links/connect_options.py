"""Reads the options of a new session from the query of a connect address."""

import contextlib
import json
import re
from collections.abc import Iterable
from typing import Any

from pydantic import ValidationError

from tabyard.api.steel.session_request import CreateSession
from tabyard.core.errors import INVALID_REQUEST
from tabyard.core.validation import explain

_OPTIONS = {field.alias for field in CreateSession.model_fields.values()} - {"sessionId", "projectId"}
_MAX_DEPTH = 4


def given_options(query: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """A part of an object is written `dimensions[width]` or `tabyard.kind`, and a whole one as JSON."""
    options: dict[str, Any] = {}
    for name, text in query:
        *parents, last = path = re.findall(r"[^.\[\]]+", name)[:_MAX_DEPTH] or [""]
        if path[0] not in _OPTIONS:
            continue
        holder = options
        for parent in parents:
            holder = holder.setdefault(parent, {})
            if not isinstance(holder, dict):
                break
        if not isinstance(holder, dict) or last in holder:
            raise INVALID_REQUEST(f"{path[0]} is given twice. Write a list as JSON.", param=path[0])
        holder[last] = _value(text)
    return options


def read_options(options: dict[str, Any]) -> CreateSession:
    try:
        return CreateSession.model_validate(options)
    except ValidationError as error:
        raise explain([{**each, "loc": ("body", *each["loc"])} for each in error.errors()], options) from None


def _value(text: str) -> object:
    """A number stays text, which a field for a number takes too."""
    if text in ("true", "false") or text.startswith(("{", "[")):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(text)
    return text
