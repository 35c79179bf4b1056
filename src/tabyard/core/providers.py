"""The types that describe a session at a hosted provider: its account, its request and its place."""

from typing import Any

from pydantic import Field

from tabyard.core.spec import Message

OWN_BROWSERS = ("tabyard", "kuiper")


class ProviderAccount(Message):
    name: str
    kind: str
    key: str = Field(repr=False)
    fields: dict[str, str] = {}  # noqa: RUF012


class ProviderRequest(Message):
    account: ProviderAccount
    timeout_ms: int
    options: dict[str, Any] = Field({}, repr=False)
    """Those of Steel's options that the caller sent, as Steel spells them."""


class ProviderPlace(Message):
    """Where a session runs. It holds neither the key nor the connect URL."""

    name: str
    kind: str
    session_id: str | None = None
    watch_url: str | None = Field(None, repr=False)
    """Only a link on which the provider itself refuses input."""
    control_url: str | None = Field(None, repr=False)
