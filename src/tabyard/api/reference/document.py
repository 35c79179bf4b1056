"""Builds the OpenAPI document: FastAPI's own, corrected to show our keys and our errors."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from fastapi.routing import APIRoute, iter_route_contexts

from tabyard.api.auth import KEY_HEADERS, PROJECT_HEADER, Needs
from tabyard.api.errors import Error

_SCHEMES = {name: {"type": "apiKey", "in": "header", "name": name} for name in KEY_HEADERS} | {
    "bearer": {"type": "http", "scheme": "bearer"}
}
_REFUSAL = {
    "description": "A refusal.",
    "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}},
    "headers": {
        "x-should-retry": {"description": "Whether to send it again.", "schema": {"type": "boolean"}},
        "Retry-After": {
            "description": "Seconds to wait, where waiting helps.",
            "schema": {"type": "integer"},
        },
    },
}
_PROJECT = {
    "name": PROJECT_HEADER,
    "in": "header",
    "description": "The name or ID of the project that an operator's key acts in.",
    "schema": {"type": "string"},
}


def build_document(app: FastAPI) -> dict[str, Any]:
    document = get_openapi(title=app.title, version=app.version, routes=app.routes)
    components = document["components"]
    for unused in ("HTTPValidationError", "ValidationError"):
        components["schemas"].pop(unused, None)
    components["schemas"]["Error"] = Error.model_json_schema()
    components |= {
        "securitySchemes": _SCHEMES,
        "responses": {"Refusal": _REFUSAL},
        "parameters": {"Project": _PROJECT},
    }
    for route in iter_route_contexts(app.routes):
        if isinstance(route.original_route, APIRoute) and route.include_in_schema:
            for method in route.methods or ():
                _correct(document["paths"][route.path_format][method.lower()], route.original_route)
    return document


def _correct(operation: dict[str, Any], route: APIRoute) -> None:
    operation["responses"].pop("422", None)
    operation["responses"]["default"] = {"$ref": "#/components/responses/Refusal"}
    dependencies = list(route.dependant.dependencies)
    for dependency in dependencies:
        dependencies += dependency.dependencies
        if isinstance(needs := dependency.call, Needs):
            roles = ["operator"] if needs.operator else list(needs.scopes)
            operation["security"] = [{scheme: roles} for scheme in _SCHEMES]
            operation.setdefault("parameters", []).append({"$ref": "#/components/parameters/Project"})
