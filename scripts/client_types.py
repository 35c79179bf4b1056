"""Turns the parts of the OpenAPI document that the clients use into Python and TypeScript types."""

import json
from dataclasses import dataclass
from typing import Any

from fastapi import FastAPI

from tabyard.api.app import ROUTERS
from tabyard.api.reference.document import build_document
from tabyard.tools.catalog import TOOLS

Schema = dict[str, Any]

# The clients' names are public, so they are chosen here and do not follow the server's classes.
BODIES = {
    "NewBrowser": "post /v1/browsers",
    "BrowserChanges": "patch /v1/browsers/{}",
    "NewProfile": "post /v1/profiles",
    "ProfileChanges": "patch /v1/profiles/{}",
    "ProfileImport": "post /v1/profiles/{}/import",
    "NewCredential": "post /v1/credentials",
    "CredentialChanges": "patch /v1/credentials/{}",
    "NewRun": "post /v1/runs",
    "RunAgain": "post /v1/runs/{}/retry",
}
ANSWERS = {
    "BrowserInfo": "get /v1/browsers/{}",
    "Profile": "get /v1/profiles/{}",
    "ProfileSessionList": "get /v1/profiles/{}/sessions",
    "ProfileVersionList": "get /v1/profiles/{}/versions",
    "Credential": "get /v1/credentials/{}",
    "Run": "get /v1/runs/{}",
    "RunSteps": "get /v1/runs/{}/steps",
    "VideoDetails": "get /v1/sessions/{}/video-details",
    "ToolResult": "post /api/v1/tools/{}",
    "ErasedSession": "delete /v1/sessions/{}",
    "Project": "patch /v1/admin/projects/{}",
    "ErasedProject": "delete /v1/admin/projects/{}",
}
# These leave out the fields that are empty.
SPARSE_ANSWERS = {"TimelinePage": "get /v1/sessions/{}/timeline"}
PARTS = {"RunStepAnswer": "RunStep", "RunHandoffAnswer": "RunHandoff"}


@dataclass(frozen=True)
class Field:
    name: str
    schema: Schema
    required: bool


@dataclass(frozen=True)
class Language:
    scalars: dict[str, str]
    anything: str
    sequence: str
    mapping: str
    literals: str
    between_literals: str

    def type_of(self, schema: Schema) -> str:
        if "name" in schema:
            return schema["name"]
        if "anyOf" in schema:
            return " | ".join(dict.fromkeys(self.type_of(each) for each in schema["anyOf"]))
        if schema.get("type") == "string" and "enum" in schema:
            return self.literals.format(self.between_literals.join(map(json.dumps, schema["enum"])))
        if schema.get("type") == "array":
            return self.sequence.format(self.type_of(schema["items"]))
        if schema.get("type") == "object":
            return self.mapping.format(self.type_of(schema["items"]))
        return self.scalars.get(schema.get("type", ""), self.anything)


PYTHON = Language(
    {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"},
    *("Any", "list[{}]", "dict[str, {}]", "Literal[{}]", ", "),
)
TYPESCRIPT = Language(
    {"string": "string", "integer": "number", "number": "number", "boolean": "boolean", "null": "null"},
    *("any", "Array<{}>", "Record<string, {}>", "{}", " | "),
)


class Shapes:
    """Every object that the clients send or get, each after those that it mentions."""

    def __init__(self) -> None:
        self.found: dict[str, list[Field]] = {}
        app = FastAPI()
        for router in ROUTERS:
            app.include_router(router)
        document = build_document(app)
        known = document["components"]["schemas"]
        operations = {
            f"{method} {'/'.join('{}' if '{' in part else part for part in path.split('/'))}": operation
            for path, methods in document["paths"].items()
            for method, operation in methods.items()
        }
        for name, route in BODIES.items():
            self._add(name, _json_schema(operations[route]["requestBody"], known), known, answer=False)
        for name, route in ANSWERS.items():
            self._add(name, _json_schema(operations[route]["responses"]["200"], known), known, answer=True)
        for name, route in SPARSE_ANSWERS.items():
            self._add(name, _json_schema(operations[route]["responses"]["200"], known), known, answer=False)
        # The document leaves a tool's body open. GET /api/v1/tools/<name> serves these schemas.
        for name, tool in TOOLS.items():
            schema = tool.request.model_json_schema()
            self._add(f"{name.title().replace('_', '')}Call", schema, schema.get("$defs", {}), answer=False)
        self.found["RunOptions"] = [each for each in self.found["NewRun"] if each.name != "task"]

    def _add(self, name: str, schema: Schema, known: Schema, *, answer: bool) -> None:
        """An answer has all of its fields, and a constant tells the members of a union apart."""
        fields = [
            Field(
                key,
                self._reduced(each, known, answer) | {"description": each.get("description", "")},
                answer or key in schema.get("required", ()) or "const" in each,
            )
            for key, each in schema["properties"].items()
        ]
        if [each.name for each in self.found.setdefault(name, fields)] != [each.name for each in fields]:
            raise SystemExit(f"Two different schemas are called {name}.")

    def _reduced(self, schema: Schema, known: Schema, answer: bool) -> Schema:
        if "$ref" in schema:
            key = schema["$ref"].rpartition("/")[2]
            if "properties" not in known[key]:
                return self._reduced(known[key], known, answer)
            name = PARTS.get(known[key]["title"], known[key]["title"])
            self._add(name, known[key], known, answer=answer)
            return {"name": name}
        if choices := schema.get("anyOf") or schema.get("oneOf"):
            return {"anyOf": [self._reduced(each, known, answer) for each in choices]}
        if "const" in schema:
            return schema | {"enum": [schema["const"]]}
        if schema.get("type") in ("array", "object"):
            patterned = next(iter(schema.get("patternProperties", {}).values()), None)
            inner = schema.get("items") or patterned or schema.get("additionalProperties")
            return schema | {"items": self._reduced(inner if isinstance(inner, dict) else {}, known, answer)}
        return schema

    def python(self) -> str:
        lines = ['"""What the server takes and answers."""', ""]
        lines += ["from typing import Any, Literal, NotRequired, TypedDict"]
        for name, fields in self.found.items():
            lines.append(f"class {name}(TypedDict):")
            for each in fields:
                written = PYTHON.type_of(each.schema)
                lines.append(f"    {each.name}: {written if each.required else f'NotRequired[{written}]'}")
        return "\n".join(lines) + "\n"

    def typescript(self) -> str:
        lines = []
        for name, fields in self.found.items():
            lines += ["", f"export interface {name} {{"]
            for each in fields:
                if about := " ".join(each.schema["description"].split()).replace("*/", "* /"):
                    lines.append(f"  /** {about} */")
                mark = "" if each.required else "?"
                lines.append(f"  {each.name}{mark}: {TYPESCRIPT.type_of(each.schema)};")
            lines.append("}")
        return "\n".join(lines) + "\n"


def _json_schema(message: Schema, known: Schema) -> Schema:
    return known[message["content"]["application/json"]["schema"]["$ref"].rpartition("/")[2]]
