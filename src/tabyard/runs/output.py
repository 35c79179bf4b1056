"""Checks a caller's JSON Schema, and checks a run's result against it."""

import asyncio
import contextlib
import json
import sys
from asyncio.subprocess import DEVNULL, PIPE
from collections.abc import Iterator
from typing import Any

from jsonschema import Draft202012Validator, SchemaError

from tabyard.core.errors import INVALID_REQUEST, TabyardError

CHECK_SECONDS = 15
_LONGEST = 16_000
_DEFINITION_KEYS = ("$defs", "definitions")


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

    def as_parameters(self) -> dict[str, Any]:
        """The schema of a tool whose one argument is the result. References need definitions at the root."""
        result = {
            name: value for name, value in self._schema.items() if name not in (*_DEFINITION_KEYS, "$schema")
        }
        definitions = {name: self._schema[name] for name in _DEFINITION_KEYS if name in self._schema}
        return {"type": "object", "properties": {"result": result}, "required": ["result"], **definitions}

    async def complaint(self, result: Any) -> str | None:
        """A short schema can take for ever to apply, and only a process can be stopped."""
        checker = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", f"{__package__}.output_check", str(CHECK_SECONDS)),
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,
        )
        try:
            said, _ = await checker.communicate(json.dumps([self._schema, result]).encode())
        finally:
            with contextlib.suppress(ProcessLookupError):
                checker.kill()
        if checker.returncode:
            return f"The schema could not be applied to it within {CHECK_SECONDS:g} s."
        return said.decode() or None


def _check_keywords(schema: dict[str, Any]) -> None:
    defined = {f"#/{key}/{name}" for key in _DEFINITION_KEYS for name in schema.get(key, {})}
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
