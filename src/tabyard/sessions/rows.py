"""Turns a session into a database row and back, with its proxy and provider sealed."""

import json
from collections.abc import Callable
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Row

from tabyard.core.errors import TabyardError
from tabyard.core.providers import ProviderPlace
from tabyard.core.saved import SavedState
from tabyard.core.spec import BrowserSpec, Message
from tabyard.core.states import EndReason, State
from tabyard.profiles.model import Attachment
from tabyard.sessions.model import Api, Options, Session
from tabyard.store.keyring import Keyring

_METADATA = TypeAdapter(dict[str, str])
_WARNINGS = TypeAdapter(list[str])


def to_columns(keyring: Keyring, session: Session, values: dict[str, Any]) -> dict[str, Any]:
    """`values` are some or all of the session's fields."""
    columns = {
        name: value.model_dump(mode="json") if isinstance(value, Message) else value
        for name, value in values.items()
    }
    columns.pop("damaged", None)
    if "created_via" in columns:
        columns["face"] = columns.pop("created_via")
    if "metadata" in columns:
        columns["indexed_metadata"] = json.dumps(columns["metadata"])
    if "spec" in columns:
        proxy = columns["spec"].pop("proxy")
        columns["sealed_proxy"] = proxy and keyring.seal(
            json.dumps(proxy).encode(), _binding(session.id, "proxy")
        )
    if place := columns.pop("provider", None):
        columns["provider_kind"] = place["kind"]
        columns["sealed_provider"] = keyring.seal(
            json.dumps(place).encode(), _binding(session.id, "provider")
        )
    return columns


def from_row(keyring: Keyring, row: Row[Any]) -> Session:
    """A part that cannot be read gets a default, and is named in `damaged`."""
    columns, damaged = row._asdict(), []

    def part(name: str, read: Callable[[], object], default: object = None) -> None:
        try:
            columns[name] = read()
        except (ValueError, TypeError, TabyardError):
            columns[name] = default
            damaged.append(name)

    def unsealed(sealed: bytes | None, name: str) -> Any:
        return sealed and json.loads(keyring.unseal(sealed, _binding(row.id, name)))

    def spec() -> BrowserSpec:
        whole = row.spec | {"proxy": unsealed(row.sealed_proxy, "proxy")}
        return BrowserSpec.model_validate_json(json.dumps(whole))

    def provider() -> ProviderPlace | None:
        return ProviderPlace.model_validate(unsealed(row.sealed_provider, "provider")) if kind else None

    kind = columns.pop("provider_kind")
    del columns["sealed_proxy"], columns["sealed_provider"], columns["indexed_metadata"]
    part("spec", spec, BrowserSpec())
    part("provider", provider, kind and ProviderPlace(name=kind, kind=kind))
    part("options", lambda: Options.model_validate(row.options), Options())
    part("metadata", lambda: _METADATA.validate_python(row.metadata), {})
    part("warnings", lambda: _WARNINGS.validate_python(row.warnings), [])
    part("losses", lambda: _WARNINGS.validate_python(row.losses), [])
    part("saved", lambda: row.saved and SavedState.model_validate(row.saved))
    part("profile", lambda: row.profile and Attachment.model_validate(row.profile))
    columns |= {
        "created_via": Api(columns.pop("face")),
        "state": State(row.state),
        "end_reason": row.end_reason and EndReason(row.end_reason),
    }
    return Session(**columns, damaged=tuple(damaged))


def _binding(session_id: str, part: str) -> str:
    return f"sessions/{session_id}/{part}"
