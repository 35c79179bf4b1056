"""Translates between this release's operations and the calls of 0.1.0, so that either can be the gateway.

A node of that release drops a field that it does not know, and fails on a value that it does not. So the
gateway does the refusing. `protocol_1.json` has a JSON Schema for every field that such a node reads, under
this release's names for classes and fields. A class that moves must be renamed there; nothing is ever added.
"""

import functools
import json
from enum import Enum
from importlib.resources import files
from typing import Any

from jsonschema import Draft202012Validator

from tabyard.cluster import wire
from tabyard.cluster.wire import Json
from tabyard.core.errors import ErrorCode, TabyardError
from tabyard.core.spec import Message
from tabyard.core.timeline import Actor
from tabyard.hosts.commands.agent import Act
from tabyard.sessions import operations as ops
from tabyard.sessions.model import Session, SessionRequest

_OPERATIONS = {
    "add_credentials": "add_credentials",
    "amend": "update",
    "counted": "count_traffic",
    "create": "create",
    "erase": "erase",
    "fork": "fork",
    "hibernate": "hibernate",
    "perform": "run_command",
    "perform_if_live": "run_command",
    "refresh_credentials": "refresh_credentials",
    "release": "release",
    "reroute": "refresh_rules",
    "rotate": "rotate_links",
    "rouse": "resume",
    "save_profile": "save_profile",
    "sleep": "sleep",
}
_CALLS = {operation: call for call, operation in _OPERATIONS.items()} | {"run_command": "perform"}
# This release's name of a field, and the first release's.
_SESSION_FIELDS = {"created_via": "face"}
_AGENT_FIELDS = {"dialog_seconds": "attend_seconds"}
_COMMAND_FIELDS = {
    "Act": _AGENT_FIELDS,
    "Look": _AGENT_FIELDS,
    "Read": _AGENT_FIELDS,
    "PullView": {"request": "gaze"},
    "SaveState": {"request": "order"},
}
_RESULT_FIELDS = {"PullView": {"state": "scenery"}}
# The gateway acts on these itself.
_NOT_SENT = ("stored", "if_live", "call_id")


class _Row(Message):
    session: Session


def write_call(session: Session | None, operation: ops.Operation[Any]) -> tuple[str, bytes]:
    """The call's name and body."""
    if operation.name not in _CALLS:
        raise wire.outdated(operation.name)
    name, command = _CALLS[operation.name], _command_of(operation)
    if isinstance(operation, ops.RunCommand) and isinstance(operation.command, Act):
        # Such a node keeps no timeline, so it need not know who acts.
        unsigned = operation.command.model_copy(update={"sent_by": Actor.TOOLS})
        operation = operation.model_copy(update={"command": unsigned})
    for kind, field in wire.fields_named_by(operation):
        if field not in _schemas_of(kind):
            raise wire.outdated(field)
    arguments = wire.dump(operation, _is_sent, _require_known_class)
    if operation.stored:
        for _, stored in operation.stored:
            wire.dump(stored, _is_sent, _require_known_class)
    match operation:
        case wire.Create():
            arguments["request"] = _to_old(arguments["request"], _SESSION_FIELDS)
        case ops.Update():
            arguments = {"caller": arguments.pop("caller"), "amendment": arguments}
        case ops.RunCommand():
            name = "perform_if_live" if operation.if_live else name
            arguments["command"] = _to_old(arguments["command"], _COMMAND_FIELDS.get(command or "", {}))
    if session:
        row = _to_old(_Row.model_construct(session=session).model_dump()["session"], _SESSION_FIELDS)
        arguments["source" if name == "fork" else "session"] = row
    return name, wire.to_json({"command": command, "arguments": arguments})


def read_call(name: str, body: bytes) -> tuple[str, ops.Operation[Any]]:
    call = json.loads(body)
    fields, command = call["arguments"], call["command"]
    session = fields.pop("session", None) or fields.pop("source", {})
    fields |= fields.pop("amendment", {})
    if name == "create":
        fields["request"] = _to_new(fields["request"], _SESSION_FIELDS)
    elif command:
        fields["command"] = _to_new(fields["command"], _COMMAND_FIELDS.get(command, {}))
        fields["if_live"] = name == "perform_if_live"
    return session.get("id", ""), wire.read_operation(_OPERATIONS.get(name, name), command, fields)


def write_result(operation: ops.Operation[Any], value: object) -> Json:
    return {"value": _to_old(wire.write_result(operation, value)["value"], _renamed_in_result(operation))}


def read_result(operation: ops.Operation[Any], result: Json) -> Any:
    return wire.read_result(operation, {"value": _to_new(result["value"], _renamed_in_result(operation))})


def write_error(error: TabyardError) -> bytes:
    is_known = _schemas_of(ErrorCode)["code"].is_valid(error.kind.code)
    kind = error.kind if is_known else wire.fallback_code(error.kind)
    return wire.write_error(kind(error.message, param=error.param, retry_after=error.retry_after))


def _is_sent(part: Any, field: str, is_default: bool) -> bool:
    """A default is sent too if the node takes it, since the node's own default may be another."""
    if isinstance(part, ops.Operation) and field in _NOT_SENT:
        return False
    if isinstance(part, SessionRequest) and field == "reuses_browser":  # A browser of its own does as well.
        return False
    schema, value = _schemas_of(type(part)).get(field), getattr(part, field)
    faults = list(schema.iter_errors(_outline(value))) if schema else None
    if faults == [] or (is_default and faults is None):
        return faults == []
    if is_default:  # That release requires the field, as it does the selector of a `type` action.
        raise wire.outdated(f"{getattr(part, 'type', 'a request')} without {field}")
    # Only one of a fixed set of values is named. Any other may be a secret.
    choices = (each for fault in faults or () for each in (fault, *fault.context) if each.validator == "enum")
    raise wire.outdated(next((f"{field} {each.instance}" for each in choices), field))


def _require_known_class(part: Any) -> None:
    if _key_of(type(part)) not in _schemas():
        tag = next((name for name in ("type", "action") if isinstance(getattr(part, name, None), str)), None)
        raise wire.outdated(f"{tag} {getattr(part, tag)}" if tag else type(part).__name__)


def _outline(value: Any) -> Any:
    """As JSON Schema sees it, but with models left empty: each is checked by its own class."""
    if wire.is_model(value):
        return {}
    if isinstance(value, dict):
        return {key: _outline(part) for key, part in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [_outline(part) for part in value]
    if isinstance(value, Enum):
        return value.value
    return value if isinstance(value, str | int | float | None) else json.loads(wire.to_json(value))


def _schemas_of(kind: type) -> dict[str, Draft202012Validator]:
    return _schemas()[_key_of(kind)]


def _key_of(kind: type) -> str:
    return f"{kind.__module__.removeprefix('tabyard.')}.{kind.__name__}"


@functools.cache
def _schemas() -> dict[str, dict[str, Draft202012Validator]]:
    classes = json.loads(files(__package__).joinpath("protocol_1.json").read_text())
    return {
        key: {name: Draft202012Validator(schema) for name, schema in fields.items()}
        for key, fields in classes.items()
    }


def _command_of(operation: ops.Operation[Any]) -> str | None:
    return operation.command.name if isinstance(operation, ops.RunCommand) else None


def _renamed_in_result(operation: ops.Operation[Any]) -> dict[str, str]:
    command = _command_of(operation)
    return _RESULT_FIELDS.get(command, {}) if command else _SESSION_FIELDS


def _to_old(value: Any, names: dict[str, str]) -> Any:
    if isinstance(value, list):
        return [_to_old(each, names) for each in value]
    return {names.get(key, key): part for key, part in value.items()} if isinstance(value, dict) else value


def _to_new(value: Any, names: dict[str, str]) -> Any:
    return _to_old(value, {old: new for new, old in names.items()})
