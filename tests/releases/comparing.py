"""Finds what a later interface would break for a program that was written against an earlier one."""

from tests.releases.interface import object_of, route_name
from tests.releases.schemas import breaks, inlined


def breaking_changes(part, old, new):
    """One sentence for each break in one part of the interface."""
    if part == "openapi":
        old, new = _operations(old), _operations(new)
    return [change for name, entry in old.items() for change in _changes(name, entry, new.get(name))]


def _changes(name, old, new):
    if new is None:
        yield f"{name}: is gone"
        return
    for fact, before in old.items():
        if (after := new.get(fact)) == before:
            continue
        if fact in ("takes", "gives") and after:
            schemas = inlined(before, before), inlined(after, after)
            yield from breaks(*schemas, sent=fact == "takes", place=f"{name} {fact}")
        else:
            yield f"{name}: {fact} was {before!r}, and is {after!r}"


def _operations(document):
    return {
        route_name(method, path): {"takes": _request(path, operation), "gives": _answers(operation)}
        for path, operations in inlined(document["paths"], document).items()
        for method, operation in operations.items()
    }


def _request(path, operation):
    properties, required = {}, []
    for parameter in operation.get("parameters", ()):
        name = f"{parameter['in']} {parameter['name']}"
        if parameter["in"] == "path":
            name = f"path part {path[: path.index('{' + parameter['name'] + '}')].count('/')}"
        properties[name] = parameter.get("schema", {})
        required += [name] if parameter.get("required") else []
    body = operation.get("requestBody", {})
    properties |= _content(body)
    required += ["a body"] if body.get("required") else []
    for way in operation.get("security", ()):
        for scheme, scopes in way.items():
            properties[f"a key as {scheme}"] = {}
            required += ["a key", *(f"the scope {scope}" for scope in scopes)]
    return object_of(properties, required)


def _answers(operation):
    properties = {}
    for status, answer in operation["responses"].items():
        headers = {
            f"header {name}": each.get("schema", {}) for name, each in answer.get("headers", {}).items()
        }
        properties[status] = object_of(_content(answer) | headers)
    return object_of(properties)


def _content(message):
    return {media: each.get("schema", {}) for media, each in message.get("content", {}).items()}
