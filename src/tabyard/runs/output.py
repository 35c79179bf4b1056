"""The JSON Schema that a caller wants a result to fit."""

import json
from collections.abc import Iterator
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from referencing import Registry

from tabyard.core.errors import INVALID_REQUEST, TabyardError

_LONGEST = 16_000
_SHELVES = ("$defs", "definitions")


class OutputSchema:
    def __init__(self, schema: dict[str, Any]) -> None:
        if len(json.dumps(schema)) > _LONGEST:
            raise _refusal(f"is at most {_LONGEST} characters")
        try:
            Draft202012Validator.check_schema(schema)
            _check_keywords(schema)
        except SchemaError as error:
            raise _refusal(f"is not a JSON Schema at {error.json_path}: {error.message[:200]}") from None
        except RecursionError:
            raise _refusal("is nested too deeply") from None
        self._schema = schema
        # With a registry of its own, the validator fetches nothing.
        self._validator = Draft202012Validator(schema, registry=Registry())

    def as_parameters(self) -> dict[str, Any]:
        """The schema of a tool whose one argument is the result. References need definitions at the root."""
        result = {name: value for name, value in self._schema.items() if name not in (*_SHELVES, "$schema")}
        shelves = {name: self._schema[name] for name in _SHELVES if name in self._schema}
        return {"type": "object", "properties": {"result": result}, "required": ["result"], **shelves}

    def complaint(self, result: Any) -> str | None:
        error = best_match(self._validator.iter_errors(result))
        return f"{error.json_path}: {error.message[:500]}" if error else None


def _check_keywords(schema: dict[str, Any]) -> None:
    defined = {f"#/{shelf}/{name}" for shelf in _SHELVES for name in schema.get(shelf, {})}
    for name, value in _members(schema):
        if name in ("$ref", "$dynamicRef") and isinstance(value, str) and value not in defined:
            raise _refusal("may refer only to its own $defs")
        # A regular expression can hold the whole interpreter for as long as its author likes.
        if name == "patternProperties" or (name == "pattern" and isinstance(value, str)):
            raise _refusal(f"may not use {name}. Say it in a description")


def _members(value: object) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict):
        yield from value.items()
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from _members(each)


def _refusal(why: str) -> TabyardError:
    return INVALID_REQUEST(f"output_schema {why}.", param="output_schema")
