"""Rewrites an IndexedDB database of Playwright's storage state in the form of a context."""

from typing import Any

from tabyard.core.context import IndexedDatabase

_TAG = "$tabyard"


def database_from(given: Any) -> IndexedDatabase | None:
    """None if it is malformed, or has a value of a type that is not read here."""
    try:
        stores = [_store(store) for store in given["stores"]]
        return IndexedDatabase(name=given["name"], version=given["version"], data=stores)
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
        return None


def _store(store: Any) -> Any:
    return _with_key_path(store, "name", "autoIncrement") | {
        "indexes": [_with_key_path(index, "name", "unique", "multiEntry") for index in store["indexes"]],
        "records": [
            {part: _part_of(record, part) for part in ("key", "value")} for record in store["records"]
        ],
    }


def _with_key_path(given: Any, *names: str) -> dict[str, Any]:
    return {name: given.get(name) for name in names} | {
        "keyPath": given.get("keyPathArray") or given.get("keyPath")
    }


def _part_of(record: Any, part: str) -> Any:
    return _decoded(record[f"{part}Encoded"]) if f"{part}Encoded" in record else record.get(part)


def _decoded(value: Any) -> Any:
    """Newer versions of Playwright write a collection as a list that starts with its tag."""
    match value:
        case ["a", *items] | {"a": [*items]}:
            return [_decoded(item) for item in items]
        case ["o", *flat]:
            return {name: _decoded(item) for name, item in zip(flat[::2], flat[1::2], strict=True)}
        case {"o": [*entries]}:
            return {entry["k"]: _decoded(entry["v"]) for entry in entries}
        case ["m", *flat]:
            pairs = zip(flat[::2], flat[1::2], strict=True)
            return {_TAG: "Map", "value": [[_decoded(key), _decoded(item)] for key, item in pairs]}
        case ["s", *items]:
            return {_TAG: "Set", "value": [_decoded(item) for item in items]}
        case {"v": "null"}:
            return None
        case {"v": "undefined"}:
            return {_TAG: "Undefined"}
        case {"v": str(number)}:
            return {_TAG: "Number", "value": number}
        case {"d": str(date)}:
            return {_TAG: "Date", "value": date}
        case {"bi": str(digits)}:
            return {_TAG: "BigInt", "value": digits}
        case {"ta": {"k": "ui8", "b": str(base64)}}:
            return {_TAG: "Uint8Array", "value": base64}
        case list() | dict():
            raise ValueError("an unknown type")
    return value
