"""Operations as JSON between a gateway and a node.

Only the fields that were set are sent, and a node refuses by name any that it does not know. So a cluster can
be upgraded one machine at a time without losing an option.
"""

import dataclasses
import functools
import importlib
import json
import pkgutil
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, Literal, get_args, get_origin, get_type_hints

from pydantic import BaseModel, ValidationError, create_model
from pydantic_core import to_jsonable_python

from tabyard.accounts.callers import Caller
from tabyard.core.errors import (
    BROWSER_ERROR,
    CODES,
    INTERNAL,
    INVALID_REQUEST,
    OUTCOME_UNKNOWN,
    ErrorCode,
    TabyardError,
)
from tabyard.core.spec import BrowserSpec, Message
from tabyard.hosts import commands
from tabyard.hosts.protocol import Command
from tabyard.sessions import operations as ops
from tabyard.sessions.model import Idle, Session, SessionRequest
from tabyard.sessions.placement import NODE_OUTDATED, NODE_UNREACHABLE

LOG_HEADER = "Tabyard-Log"
"""Gives a node the fields of the gateway's log lines for this call, as a query string."""
PROTOCOL = 2
"""Raise it in a release that adds an operation, command or field, so that placement prefers its nodes."""
Json = dict[str, Any]
Keep = Callable[[Any, str, bool], bool]
"""Given a model, one of its fields and whether that has its default, says whether to send the field."""


class Create(ops.Operation[Session]):
    """How `SessionManager.create` travels."""

    name = "create"

    caller: Caller
    request: SessionRequest


OPERATIONS: dict[str, type[ops.Operation[Any]]] = {
    each.name: each
    for each in (
        Create,
        ops.AddCredentials,
        ops.AddToTimeline,
        ops.CountTraffic,
        ops.Erase,
        ops.Fork,
        ops.Hibernate,
        ops.Interrupt,
        ops.RefreshCredentials,
        ops.RefreshRules,
        ops.Release,
        ops.Resume,
        ops.RotateLinks,
        ops.RunCommand,
        ops.SaveProfile,
        ops.Sleep,
        ops.StoreTimeline,
        ops.Update,
    )
}


def outdated(what: str) -> TabyardError:
    message = f"This session's node runs an earlier release, which does not know {what}. Finish upgrading."
    return NODE_OUTDATED(message, param=what)


def write_call(session_id: str | None, operation: ops.Operation[Any]) -> bytes:
    command = operation.command.name if isinstance(operation, ops.RunCommand) else None
    return to_json({"session": session_id, "command": command, "fields": dump(operation)})


def read_call(name: str, body: bytes) -> tuple[str, ops.Operation[Any]]:
    call = json.loads(body)
    return call["session"], read_operation(name, call["command"], call["fields"], extra="forbid")


def read_operation(
    name: str, command: str | None, fields: Json, *, extra: Literal["forbid"] | None = None
) -> ops.Operation[Any]:
    try:
        operation = operation_type(name, command).model_validate(fields, extra=extra)
    except ValidationError as error:
        # The gateway has validated it all, so whatever fails here belongs to a later release.
        raise outdated(_name_of_fault(error)) from None
    for kind, field in fields_named_by(operation):
        if field not in kind.model_fields:
            raise outdated(field)
    return operation


def fields_named_by(operation: ops.Operation[Any]) -> list[tuple[type[Message], str]]:
    """The fields that an update names in text, where no validation looks for them."""
    if not isinstance(operation, ops.Update):
        return []
    return [
        *((BrowserSpec, name) for name in operation.spec_fields),
        *((Idle, name) for name in operation.idle),
    ]


def write_result(operation: ops.Operation[Any], value: object) -> Json:
    return _result_of(operation).model_construct(value=value).model_dump(by_alias=True)


def read_result(operation: ops.Operation[Any], result: Json) -> Any:
    """Fields that a later release has added to an answer are passed over."""
    return dict(_result_of(operation).model_validate(result))["value"]


def write_error(error: TabyardError) -> bytes:
    said = {"message": error.message, "param": error.param, "retry_after": error.retry_after}
    return to_json({"code": error.kind.code, "fallback": fallback_code(error.kind).code, **said})


def fallback_code(kind: ErrorCode) -> ErrorCode:
    """For a gateway that does not know `kind`: a code of every release, with the same advice on retrying."""
    if kind.retryable:
        return NODE_UNREACHABLE
    return INVALID_REQUEST if kind.status < 500 and kind is not OUTCOME_UNKNOWN else BROWSER_ERROR


def read_error(body: bytes) -> TabyardError:
    try:
        said = json.loads(body)
        kind = CODES.get(said["code"]) or CODES.get(said.get("fallback"), INTERNAL)
        return kind(said["message"], param=said.get("param"), retry_after=said.get("retry_after"))
    except (ValueError, LookupError, TypeError):
        return INTERNAL("A node gave an answer that could not be read.")


def to_json(value: object) -> bytes:
    """Not pydantic's writer, which refuses the lone surrogates that sites store."""
    plain = functools.partial(to_jsonable_python, bytes_mode="base64")
    return json.dumps(value, separators=(",", ":"), default=plain).encode()


def dump(
    value: BaseModel,
    keep: Keep = lambda _part, _field, is_default: not is_default,
    visit: Callable[[Any], object] = lambda _part: None,
) -> Json:
    """The value with only the fields to keep, at any depth. `visit` is shown each model that is sent."""

    def prune(part: Any, dumped: Any) -> None:
        if is_model(part):
            visit(part)
            kind: Any = type(part)
            for name, (key, default) in _fields_of(kind).items():
                if keep(part, name, (field := getattr(part, name)) == default):
                    prune(field, dumped[key])
                else:
                    del dumped[key]
        elif isinstance(part, list | tuple):
            for item, dumped_item in zip(part, dumped, strict=True):
                prune(item, dumped_item)
        elif isinstance(part, dict):
            for item, dumped_item in zip(part.values(), dumped.values(), strict=True):
                prune(item, dumped_item)

    whole = value.model_dump(by_alias=True)
    prune(value, whole)
    return whole


def is_model(value: object) -> bool:
    return isinstance(value, BaseModel) or dataclasses.is_dataclass(value)


@functools.cache
def operation_type(name: str, command: str | None) -> type[ops.Operation[Any]]:
    if name not in OPERATIONS:
        raise outdated(name)
    if command is None:
        return OPERATIONS[name]
    if command not in known_commands():
        raise outdated(command)
    return create_model(
        "RunCommand",
        __base__=ops.RunCommand,
        __module__=ops.__name__,
        command=(known_commands()[command], ...),
    )


@functools.cache
def known_commands() -> dict[str, type[Command[Any]]]:
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}")
    return {each.name: each for each in _descendants(Command) if "name" in vars(each)}


@functools.cache
def _fields_of(kind: Any) -> dict[str, tuple[str, object]]:
    """Each field's key in JSON, and its default. A field that tells the members of a union apart has none."""
    if issubclass(kind, BaseModel):
        return {
            name: (
                field.serialization_alias or name,
                dataclasses.MISSING
                if get_origin(field.annotation) is Literal and len(get_args(field.annotation)) == 1
                else field.get_default(call_default_factory=True),
            )
            for name, field in kind.model_fields.items()
        }
    return {
        field.name: (
            field.name,
            field.default_factory() if callable(field.default_factory) else field.default,
        )
        for field in dataclasses.fields(kind)
        if not field.metadata.get("exclude")
    }


def _name_of_fault(error: ValidationError) -> str:
    """The field at fault, with its value if that is one of a fixed set. Any other value may be a secret."""
    faults = error.errors()
    # Each member of a union reports its own faults, and the one that was meant has the fewest.
    within = Counter(each["loc"][:depth] for each in faults for depth in range(len(each["loc"])))
    fault = min(faults, key=lambda each: (each["type"] == "missing", within[each["loc"][:-1]]))
    if fault["type"] == "union_tag_invalid":
        return "{discriminator} {tag}".format(**fault["ctx"]).replace("'", "")
    field = next((part for part in reversed(fault["loc"]) if isinstance(part, str)), "the call")
    return f"{field} {fault['input']}" if fault["type"] in ("literal_error", "enum") else field


def _result_of(operation: ops.Operation[Any]) -> type[Message]:
    return result_type(type(operation.command if isinstance(operation, ops.RunCommand) else operation))


@functools.cache
def result_type(kind: Any) -> type[Message]:
    """What an operation or a command answers, as the one field of a model."""
    if issubclass(kind, Command):
        answer = get_type_hints(kind.run)["return"]
    else:
        answer = next(
            args[0] for base in kind.__mro__ if (args := base.__pydantic_generic_metadata__["args"])
        )
    return create_model("Result", __base__=Message, value=(answer, ...))


def _descendants(kind: Any) -> Iterator[Any]:
    for child in kind.__subclasses__():
        yield child
        yield from _descendants(child)
