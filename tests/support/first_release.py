"""The source of release 0.1.0, out of git's history. That release runs this file to say what it reads."""

import dataclasses
import inspect
import io
import json
import subprocess
import sys
import typing
import zipfile
from pathlib import Path

import pytest
from pydantic import BaseModel, TypeAdapter, ValidationError

COMMIT = "4e4b7aa"
_RULES = {"type", "enum", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}
_RULES |= {"minLength", "maxLength", "minItems", "maxItems", "maxProperties"}


def unpack(folder):
    """Returns the variables with which this interpreter runs that release."""
    root = Path(__file__).parents[2]
    archive = subprocess.run(["git", "archive", "--format=zip", COMMIT, "src"], cwd=root, capture_output=True)
    if archive.returncode:
        pytest.skip(f"This copy has no git history back to release 0.1.0. {archive.stderr.decode()}")
    with zipfile.ZipFile(io.BytesIO(archive.stdout)) as source:
        source.extractall(folder)
    return {"PYTHONPATH": str(folder / "src")}


def ask(variables, exchanges):
    """What that release reads: pairs of a class or call and its fields' schemas. And each exchange (a call's
    name, body and result) as it writes them after reading them."""
    given = json.dumps(exchanges).encode()
    return json.loads(subprocess.check_output([sys.executable, "-P", __file__], env=variables, input=given))


def _echo(name, body, result):
    from tabyard.cluster import wire

    arguments = wire.read_call(name, body.encode())
    try:
        result = wire.write_result(name, arguments, wire.read_result(name, arguments, result.encode()))
    except ValidationError as error:
        if not any(each["type"] in ("literal_error", "enum", "union_tag_invalid") for each in error.errors()):
            raise
        result = b"null"  # A later release may answer with a new value, which is why gateways go first.
    return wire.write_call(name, arguments).decode(), json.loads(result)


def _outline(schema, root):
    """Only the rules, with each model as a bare object."""
    if "$ref" in schema:
        schema = root["$defs"][schema["$ref"].rpartition("/")[2]] | schema
    if schema.get("type") == "object" and "properties" in schema:
        return {"type": "object"}
    kept = {name: rule for name, rule in schema.items() if name in _RULES}
    kept |= {"enum": [schema["const"]]} if "const" in schema else {}
    for name in ("items", "additionalProperties"):
        if isinstance(schema.get(name), dict):
            kept[name] = _outline(schema[name], root)
    members = [_outline(each, root) for each in schema.get("anyOf") or schema.get("oneOf") or ()]
    members = [each for index, each in enumerate(members) if each not in members[:index]]
    return kept | ({"anyOf": members} if len(members) > 1 else members[0] if members else {})


def _describe():
    from tabyard.api import app  # noqa: F401 (It declares every error code.)
    from tabyard.cluster import wire
    from tabyard.core.errors import CODES

    found, seen = [("ErrorCode", {"code": {"enum": sorted(CODES)}})], set()

    def visit(kind, name=None):
        if not (inspect.isclass(kind) and (dataclasses.is_dataclass(kind) or hasattr(kind, "model_fields"))):
            for part in typing.get_args(kind):
                visit(part)
        elif kind not in seen:
            seen.add(kind)
            schema = TypeAdapter(kind).json_schema(by_alias=False)
            # A node reads a session's row for itself, or is sent what it stored.
            fields = {
                k: v for k, v in schema["properties"].items() if not (name and k in ("session", "source"))
            }
            found.append((name or kind.__name__, {k: _outline(v, schema) for k, v in fields.items()}))
            for field in fields:
                is_model = issubclass(kind, BaseModel)
                visit(kind.model_fields[field].annotation if is_model else typing.get_type_hints(kind)[field])

    for name in wire.CALLS - {"perform", "perform_if_live"}:
        visit(wire._arguments(name, None), name)
    for name, command in wire._commands().items():
        if name.isidentifier() and not name.startswith("_"):
            visit(command)
    return found


if __name__ == "__main__":
    print(json.dumps([_describe(), [_echo(*each) for each in json.load(sys.stdin)]]))
