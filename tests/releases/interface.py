"""What programs can rely on in this release, as JSON.

Every part but the OpenAPI document maps names to entries. An entry's `takes` and `gives` are JSON Schemas,
and whatever else it says must stay as it is.
"""

import importlib
import inspect
import json
import pkgutil
import re
import typing
from importlib.metadata import version

import typer
from fastapi import FastAPI
from fastapi.routing import iter_route_contexts
from pydantic import TypeAdapter

import tabyard
from tabyard import client
from tabyard.api.app import ROUTERS
from tabyard.api.mcp.listing import LISTING
from tabyard.api.reference.document import build_document
from tabyard.api.steel import unavailable
from tabyard.cli import main
from tabyard.cli.flags import SETTINGS
from tabyard.client import types
from tabyard.console import routes as console
from tabyard.core.errors import CODES
from tabyard.core.settings import Settings
from tabyard.tools.catalog import TOOLS
from tabyard.tools.errors import status_and_code
from tests.releases.schemas import inlined

_NOT_BUILT_BY_PROGRAMS = ("/view/", "/links/", "/dashboard")
_WITH = ("__enter__", "__exit__", "__aenter__", "__aexit__")


def current_interface():
    app = FastAPI(title="Tabyard", version=version("tabyard"), openapi_url=None)
    for router in (*ROUTERS, console.router):
        if router is not unavailable.router:
            app.include_router(router)
    parts = {
        "openapi": build_document(app),
        "routes": _routes(app),
        "tools": {name: {"takes": tool.request.model_json_schema()} for name, tool in TOOLS.items()},
        "mcp": {
            tool["name"]: {"takes": tool["inputSchema"], **tool.get("annotations", {})} for tool in LISTING
        },
        "errors": _errors(),
        "settings": _settings(),
        "cli": dict(_commands("tabyard", typer.main.get_command(main.app))),
        "python": _python(),
    }
    return json.loads(json.dumps(parts))


def route_name(method, path):
    return f"{method.upper()} {re.sub(r'{[^}]*}', '{}', path)}"


def object_of(properties, required=()):
    return {"type": "object", "properties": properties, "required": list(required)}


def _routes(app):
    """Sockets and aliases too, which the OpenAPI document leaves out."""
    return {
        route_name(method, path): {}
        for route in iter_route_contexts(app.routes)
        if not (path := route.path or route.original_route.path).startswith(_NOT_BUILT_BY_PROGRAMS)
        for method in route.methods or ["websocket"]
    }


def _errors():
    # A code is declared beside what raises it.
    for module in pkgutil.walk_packages(tabyard.__path__, "tabyard."):
        if not module.name.endswith((".__main__", ".migrations.env")):
            importlib.import_module(module.name)
    return {
        code: {"status": kind.status, "retryable": kind.retryable, "among tools": status_and_code(kind(""))}
        for code, kind in CODES.items()
    }


def _settings():
    schema = Settings.model_json_schema()
    fields = inlined(schema, schema)["properties"]
    variables = {SETTINGS[name].variable: field for name, field in fields.items()}
    return {"variables": {"takes": object_of(variables, schema.get("required", ()))}}


def _commands(name, command):
    properties, required, arguments = {}, [], 0
    for parameter in command.params:
        spellings = [*parameter.opts, *parameter.secondary_opts]
        if parameter.param_type_name == "argument":
            spellings = [f"argument {(arguments := arguments + 1)}"]
        properties |= dict.fromkeys(spellings, _flag(parameter))
        required += spellings[:1] if parameter.required else []
    yield name, {"takes": object_of(properties, required)}
    for child in getattr(command, "commands", ()):
        yield from _commands(f"{name} {child}", command.get_command(None, child))


def _flag(parameter):
    schema = TypeAdapter(parameter.type_descriptor.annotation).json_schema()
    schema = inlined(schema, schema)
    bounds = {"minimum": parameter.min, "maximum": parameter.max}
    schema |= {name: bound for name, bound in bounds.items() if bound is not None}
    if "items" in schema:  # What may be repeated may be given once.
        schema = {"anyOf": [schema["items"], schema]}
    return schema | _default(parameter.default)


def _default(value):
    return {"default": value} if isinstance(value, str | int | float) else {}


def _python():
    entries = {f"{module.__name__}.{name}": {} for module in (tabyard, client) for name in module.__all__}
    for name, shape in vars(types).items():
        if typing.is_typeddict(shape):
            entries |= {
                f"{types.__name__}.{name}{key}": {} for key in ("", *(f"[{k}]" for k in _keys(shape)))
            }
    # Attributes that are set by `__init__` are seen only on an instance.
    samples = {
        "Tabyard": client.Tabyard("key"),
        "AsyncTabyard": client.AsyncTabyard("key"),
        "Transport": client.Transport("http://127.0.0.1", "key"),
        "ApiError": client.ApiError("message"),
    }
    for name in client.__all__:
        thing = samples.get(name, getattr(client, name))
        entries |= _members(f"{client.__name__}.{name}", thing, is_made_by_programs=name in samples)
    return entries


def _keys(shape):
    return list(shape.__annotations__)


def _members(name, thing, *, is_made_by_programs=False):
    if inspect.isfunction(thing) or inspect.ismethod(thing):
        return {name: _signature(thing)}
    kind = thing if inspect.isclass(thing) else type(thing)
    entries = {name: {}}
    if not kind.__module__.startswith("tabyard."):
        return entries
    own = [base for base in kind.__mro__ if base.__module__.startswith("tabyard.")]
    entries |= {f"{name} is a {base.__name__}": {} for base in kind.__mro__[:-1] if base not in own}
    for member in {*vars(thing), *(each for base in own for each in vars(base))}:
        is_constructor = member == "__init__" and is_made_by_programs
        if not member.startswith("_") or member in _WITH or is_constructor:
            entries |= _members(f"{name}.{member}", getattr(thing, member))
    return entries


def _signature(function):
    signature = inspect.signature(function)
    properties, required = {}, []
    for position, parameter in enumerate((p for p in signature.parameters.values() if p.name != "self"), 1):
        if parameter.kind is parameter.VAR_POSITIONAL:
            properties["*"] = {}
        elif typing.get_origin(parameter.annotation) is typing.Unpack:
            [shape] = typing.get_args(parameter.annotation)
            properties |= {key: {} for key in _keys(shape)}
            required += sorted(shape.__required_keys__)
        elif parameter.kind is parameter.VAR_KEYWORD:
            properties["**"] = {}
        else:
            properties[parameter.name] = _default(parameter.default)
            required += [parameter.name] if parameter.default is parameter.empty else []
            if parameter.kind is not parameter.KEYWORD_ONLY:
                properties[f"argument {position}"] = {"const": parameter.name}
    entry = {"takes": object_of(properties, required), "awaited": inspect.iscoroutinefunction(function)}
    if signature.return_annotation not in (None, typing.Any, signature.empty):
        entry["returns"] = re.sub(r"\w+\.", "", inspect.formatannotation(signature.return_annotation))
    return entry
