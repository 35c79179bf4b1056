"""Values of any type that crosses the wire, made from its annotations so that new fields are covered too."""

import dataclasses
import functools
import itertools
import types
import typing
from datetime import UTC, datetime
from enum import Enum

from pydantic import BaseModel, JsonValue

_PLAIN = {
    str: ["https://a.test/é", "a", "half \ud800"],
    bytes: [b"\xff\x00\xfb>?"],
    int: [1, 0, 200],
    float: [1.5, 0.0],
    bool: [True, False],
    type(None): [None],
    datetime: [datetime(2030, 1, 2, 3, 4, 5, 678901, UTC)],
}
_JSON = [{"\udc00": [None, 1, 1.5, False, "\ud800"]}, None]


def samples(kind):
    """The first is the plainest. Among them, each field has each member of its union, and each choice."""
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if kind in (typing.Any, object) or kind is JsonValue:
        return _JSON
    if origin is typing.Annotated:
        return samples(parts[0])
    if origin is typing.Literal:
        return list(parts)
    if origin in (typing.Union, types.UnionType):
        return [each for part in parts for each in samples(part)]
    if origin is dict:
        keys, values = map(samples, parts)
        return [*({keys[0]: each} for each in values), *({each: values[0]} for each in keys[1:]), {}]
    if origin is tuple and parts[-1] is not ...:
        return [tuple(samples(part)[0] for part in parts)]
    if origin:
        return [*(origin([each] * 2) for each in samples(parts[0])), origin()]
    if kind is None or kind in _PLAIN:
        return _PLAIN[kind or type(None)]
    return list(kind) if issubclass(kind, Enum) else _models(kind)


@functools.cache
def _models(kind):
    if issubclass(kind, BaseModel):
        # An operation's `stored` is the same in each, and has tests of its own.
        hints = {name: field.annotation for name, field in kind.model_fields.items() if name != "stored"}
        needed = [name for name in hints if kind.model_fields[name].is_required()]
    else:
        sent = {f.name for f in dataclasses.fields(kind) if not f.metadata.get("exclude")}
        hints = {name: hint for name, hint in typing.get_type_hints(kind).items() if name in sent}
        needed = [f.name for f in dataclasses.fields(kind) if f.default is f.default_factory]
    if {"selector", "to"} <= hints.keys() or getattr(kind, "needs_target", False):  # And another field.
        needed = [*needed, "selector"]
    choices = {name: samples(hint) for name, hint in hints.items()}
    changes = [{}, *({name: value} for name, values in choices.items() for value in values)]

    def valid(base):
        for change in changes:
            try:
                yield base | change, kind(**base | change)
            except ValueError:
                continue

    # Some models need one of their optional fields, or refuse the first sample of another.
    starts = itertools.product(*(choices[name][:3] for name in needed))
    found = (each for start in starts for each in valid(dict(zip(needed, start, strict=True))))
    base, _ = next(found, (None, None))
    assert base is not None, f"No sample fits {kind.__name__}. Add a value that does to this file."
    return [made for _, made in valid(base)]
