"""A steward's calls as JSON. Their shapes come from its own annotations."""

import functools
import importlib
import inspect
import json
import pkgutil
from collections.abc import Iterator, Mapping
from typing import Any, get_type_hints

from pydantic import create_model
from pydantic_core import to_jsonable_python

from tabyard.core.errors import CODES, INTERNAL, TabyardError
from tabyard.core.spec import Message
from tabyard.hosts import commands
from tabyard.hosts.protocol import Command
from tabyard.sessions.steward import Steward

CALLS = frozenset(
    name
    for name, member in vars(Steward).items()
    if inspect.iscoroutinefunction(member) and not name.startswith("_")
) - {"recheck_addresses", "reconcile"}


def write_call(name: str, arguments: Mapping[str, Any]) -> bytes:
    command = _command_of(arguments)
    return _json(
        {"command": command, "arguments": _dump(_arguments(name, command).model_construct(**arguments))}
    )


def read_call(name: str, body: bytes) -> dict[str, Any]:
    call = json.loads(body)
    return dict(_arguments(name, call["command"]).model_validate(call["arguments"]))


def write_result(name: str, arguments: Mapping[str, Any], value: object) -> bytes:
    return _json(_dump(_result(name, _command_of(arguments)).model_construct(value=value)))


def read_result(name: str, arguments: Mapping[str, Any], body: bytes) -> Any:
    return dict(_result(name, _command_of(arguments)).model_validate(json.loads(body)))["value"]


def write_error(error: TabyardError) -> bytes:
    return _json(
        {
            "code": error.kind.code,
            "message": error.message,
            "param": error.param,
            "retry_after": error.retry_after,
        }
    )


def read_error(body: bytes) -> TabyardError:
    try:
        said = json.loads(body)
        return CODES.get(said["code"], INTERNAL)(
            said["message"], param=said.get("param"), retry_after=said.get("retry_after")
        )
    except (ValueError, LookupError, TypeError):
        return INTERNAL("A node gave an answer that could not be read.")


def _command_of(arguments: Mapping[str, Any]) -> str | None:
    return type(arguments["command"]).__name__ if "command" in arguments else None


def _dump(model: Message) -> Any:
    return model.model_dump(by_alias=True)


def _plain(value: object) -> object:
    return to_jsonable_python(value, bytes_mode="base64")


def _json(value: object) -> bytes:
    """Not pydantic's writer, which refuses the lone surrogates that sites store."""
    return json.dumps(value, separators=(",", ":"), default=_plain).encode()


@functools.cache
def _arguments(name: str, command: str | None) -> type[Message]:
    types = get_type_hints(getattr(Steward, name))
    del types["return"]
    types |= {"command": _commands()[command]} if command else {}
    fields: dict[str, Any] = {argument: (kind, ...) for argument, kind in types.items()}
    return create_model("Arguments", __base__=Message, **fields)


@functools.cache
def _result(name: str, command: str | None) -> type[Message]:
    returning = _commands()[command].run if command and name == "perform" else getattr(Steward, name)
    field: Any = get_type_hints(returning)["return"], ...
    return create_model("Result", __base__=Message, value=field)


@functools.cache
def _commands() -> dict[str, Any]:
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}")
    return {each.__name__: each for each in _descendants(Command)}


def _descendants(kind: Any) -> Iterator[Any]:
    for child in kind.__subclasses__():
        yield child
        yield from _descendants(child)
