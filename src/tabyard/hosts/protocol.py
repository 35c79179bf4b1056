"""What the session layer asks of a host. Links aside, all that crosses this line survives JSON."""

import asyncio
from collections.abc import AsyncIterable
from dataclasses import dataclass
from typing import ClassVar, Generic, Protocol, TypeVar

from tabyard.browser.browser import Browser
from tabyard.core.context import SessionContext
from tabyard.core.spec import BrowserSpec, Kind, Message
from tabyard.store.blobs import Blobs

R = TypeVar("R")


@dataclass(frozen=True)
class Site:
    """What a command has to work with."""

    browser: Browser
    blobs: Blobs


class Command(Message, Generic[R]):
    counts_as_activity: ClassVar[bool] = True

    async def run(self, site: Site) -> R:
        raise NotImplementedError


class StartOrder(Message):
    session_id: str
    project_id: str
    spec: BrowserSpec
    context: SessionContext | None = None


class Started(Message):
    user_agent: str


class BrowserReport(Message):
    idle_seconds: float


class HostReport(Message):
    browsers: dict[str, BrowserReport]
    """By session ID. A browser that is still starting is not listed."""
    warm: int


class Link(Protocol):
    """An open path to a browser's DevTools, waiting for its client."""

    async def serve(self, client: asyncio.Transport) -> None:
        """Relay WebSocket frames until either side leaves. `client` is paused, just past its handshake."""

    def close(self, code: int, reason: str) -> None: ...


class Host(Protocol):
    kinds: frozenset[Kind]

    async def start(self, order: StartOrder) -> Started:
        """Start a browser. If that fails or is cancelled, nothing is left of it."""

    async def stop(self, session_id: str, reason: str) -> None:
        """Destroy a browser, giving its clients the reason. Stopping one that is gone does nothing."""

    async def report(self) -> HostReport: ...

    async def perform(self, session_id: str, command: Command[R]) -> R: ...

    async def open_link(self, session_id: str) -> Link: ...


class HostOwner(Protocol):
    """What a host asks of the session layer on its own machine."""

    async def browser_lost(self, session_id: str, detail: str) -> None: ...

    async def store_download(
        self, project_id: str, session_id: str, name: str, chunks: AsyncIterable[bytes]
    ) -> str: ...
