"""What the session layer asks of a host. Links aside, all that crosses this line survives JSON."""

import asyncio
from collections.abc import AsyncIterable, Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar, Generic, Protocol, TypeVar

from tabyard.browser.browser import Browser
from tabyard.browser.pages import Pages
from tabyard.core.context import SessionContext
from tabyard.core.errors import NOT_AVAILABLE, SESSION_ENDED, TabyardError
from tabyard.core.logins import Logins
from tabyard.core.providers import ProviderOrder, ProviderPlace
from tabyard.core.saved import SavedState
from tabyard.core.spec import BrowserSpec, Dimensions, Kind, Message
from tabyard.core.traffic import Route, Traffic
from tabyard.page.logins.vault import Vault
from tabyard.store.blobs import Blobs

R = TypeVar("R")


@dataclass(frozen=True)
class Site:
    """What a command has to work with."""

    pages: Pages
    blobs: Blobs
    touch: Callable[[], None] = lambda: None
    """Counts as a use of the browser, without waking it."""
    mode: Callable[[], "Mode | None"] = lambda: Mode.RUNNING
    """None once the session has given up this browser."""

    @property
    def browser(self) -> Browser:
        """For a command that needs more than CDP."""
        if not isinstance(self.pages, Browser):
            raise NOT_AVAILABLE("This is not available on a provider's session.")
        return self.pages


class Command(Message, Generic[R]):
    counts_as_activity: ClassVar[bool] = True
    """Such a command wakes or resumes its session. Any other leaves it as it is."""
    thaws: ClassVar[bool] = True
    """False for one that needs nothing of a sleeping browser, which then stays frozen while it runs."""

    async def run(self, site: Site) -> R:
        raise NotImplementedError

    def concealed(self, result: R, vault: Vault) -> R:
        """The result without the browser's secrets. Every result passes through this, in a thread."""
        return vault.concealer.value(result)


class BrowserGone(TabyardError):
    """The host has no such browser, and did nothing."""

    def __init__(self) -> None:
        super().__init__(SESSION_ENDED, "The session no longer has a browser.")


class Mode(StrEnum):
    RUNNING = "running"
    HELD = "held"  # Clients and commands wait, so that nothing they do can miss a save.
    FROZEN = "frozen"  # The same, and the first of them asks the host's owner to wake it.


class StartOrder(Message):
    session_id: str
    project_id: str
    spec: BrowserSpec
    route: Route = Route()
    logins: Logins | None = None
    provider: ProviderOrder | None = None
    saved: SavedState | None = None
    profile_state: SessionContext | None = None
    """A site profile's."""
    context: SessionContext | None = None
    """The caller's, which is laid over all the rest."""
    files: dict[str, str] = {}  # noqa: RUF012
    """The blob key of each of the session's files, by path."""
    may_be_saved: bool = True
    after_crash: bool = False
    """The saved state may be a few seconds behind what clients were told."""


class Started(Message):
    user_agent: str | None
    provider: ProviderPlace | None = None
    dimensions: Dimensions | None = None
    """The provider's, if it is known."""


class BrowserReport(Message):
    idle_seconds: float
    """Since the last command."""
    unattended_seconds: float
    """The same, except that a connected client counts as present."""
    quiet_link_seconds: float
    """The longest that one of its links has carried nothing."""
    lost: bool
    """It has died, and the host is telling its owner why."""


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
    async def start(self, order: StartOrder) -> Started:
        """Start a browser. If that fails or is cancelled, nothing is left of it."""

    async def stop(self, session_id: str, reason: str) -> None:
        """Destroy a browser, giving its clients the reason. Stopping one that is gone does nothing."""

    async def perform(self, session_id: str, command: Command[R]) -> R: ...

    async def open_link(self, session_id: str) -> Link: ...


class Machine(Host, Protocol):
    """A host whose browsers are our own."""

    kinds: frozenset[Kind]

    async def set_mode(self, session_id: str, mode: Mode) -> None: ...

    async def close_quiet_links(self, session_id: str, seconds: int) -> None: ...

    async def report(self) -> HostReport: ...

    async def take_traffic(self, session_id: str | None = None) -> dict[str, Traffic]:
        """By session, what has not been taken before. That includes browsers that have since stopped."""

    async def is_short_of_memory(self) -> bool: ...


class HostOwner(Protocol):
    """What a host asks of the session layer on its own machine."""

    async def wake(self, session_id: str) -> None: ...

    async def browser_lost(self, session_id: str, detail: str) -> None: ...

    async def store_download(
        self, project_id: str, session_id: str, name: str, chunks: AsyncIterable[bytes]
    ) -> str: ...

    async def begin_recording(self, project_id: str, session_id: str) -> str:
        """Answers the ID of a new live period."""

    async def store_events(self, period_id: str, number: int, lines: bytes) -> None: ...

    async def finish_recording(self, period_id: str) -> None: ...
