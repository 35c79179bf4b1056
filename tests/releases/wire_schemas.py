"""What a gateway and a node of this release say to each other, as JSON Schemas."""

import json

from tabyard.cluster import wire
from tabyard.sessions.operations import RunCommand
from tests.releases.schemas import inlined


def calls():
    """Each call's name, the model that is sent, and the model that is answered."""
    for name, kind in wire.OPERATIONS.items():
        if kind is not RunCommand:
            yield name, kind, wire.result_type(kind)
    for name, kind in wire.known_commands().items():
        if kind.__module__.startswith("tabyard."):  # Tests have commands of their own.
            yield name, wire.operation_type(RunCommand.name, name), wire.result_type(kind)


def current_wire():
    schemas = {name: {"takes": _schema(sent), "gives": _schema(answer)} for name, sent, answer in calls()}
    return json.loads(json.dumps({"protocol": wire.PROTOCOL, "calls": schemas}))


def _schema(model):
    schema = model.model_json_schema()
    return _without_prose(inlined(schema, schema))


def _without_prose(value):
    """A class may be renamed, or described anew. A field called `title` has a schema, and so stays."""
    if isinstance(value, list):
        return [_without_prose(each) for each in value]
    if not isinstance(value, dict):
        return value
    return {
        name: _without_prose(each)
        for name, each in value.items()
        if name != "discriminator" and not (name in ("title", "description") and isinstance(each, str))
    }
