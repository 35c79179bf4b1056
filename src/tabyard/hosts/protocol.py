"""What the session layer asks of a host. Links aside, all that crosses this line survives JSON."""

import asyncio
from collections.abc import AsyncIterable, Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, ClassVar, Generic, Protocol, TypeVar

from tabyard.browser.browser import Browser
from tabyard.browser.pages import Pages
from tabyard.browser.shared_login import SharedLogin
from tabyard.browser.video.recorder import VideoStore
from tabyard.core.context import SessionContext
from tabyard.core.entries import Share
from tabyard.core.errors import NOT_AVAILABLE, OUTCOME_UNKNOWN, SESSION_ENDED, TabyardError
from tabyard.core.logins import Logins
from tabyard.core.providers import ProviderPlace, ProviderRequest
from tabyard.core.saved import SavedState
from tabyard.core.spec import BrowserSpec, Dimensions, Kind, Message
from tabyard.core.timeline import Actor
from tabyard.core.traffic import Route, Traffic
from tabyard.page.logins.vault import Vault
from tabyard.page.timeline.buffer import TimelineBuffer
from tabyard.store.blobs import Blobs

R = TypeVar("R")


class Interruption:
    """Lets the session layer cut a command off, and tell it why."""

    def __init__(self) -> None:
        self.reason: TabyardError | None = None
        self._scope: asyncio.Timeout | None = None

    def set(self, reason: TabyardError) -> None:
        if self.reason is None:
            self.reason = reason
            if self._scope:
                self._scope.reschedule(0)

    def check(self) -> None:
        if self.reason:
            raise self.reason

    async def race(self, work: Callable[[], Awaitable[R]]) -> R:
        """If the interruption comes first, the work is cancelled and unwinds, and the reason is raised."""
        self.check()
        try:
            async with asyncio.timeout(None) as self._scope:
                return await work()
        except TimeoutError:
            if self.reason:
                raise self.reason from None
            raise
        finally:
            self._scope = None


@dataclass
class CommandContext:
    """What a command has to work with."""

    pages: Pages
    blobs: Blobs
    touch: Callable[[], None] = lambda: None
    """Counts as a use of the browser, without waking it."""
    mode: Callable[[], "Mode | None"] = lambda: Mode.RUNNING
    """None once the session has given up this browser."""
    interruption: Interruption = field(default_factory=Interruption)
    answer_so_far: Callable[[TabyardError], Any] | None = None
    """A command that sends input sets this. Given what stopped it, it says what was done, or raises."""

    @property
    def is_cut_off(self) -> bool:
        """The command was interrupted, or its browser has gone."""
        return self.interruption.reason is not None or self.pages.tabs.connection.closed.is_set()

    @property
    def browser(self) -> Browser:
        """For a command that needs more than CDP."""
        if not isinstance(self.pages, Browser):
            raise NOT_AVAILABLE("This is not available on a provider's session.")
        return self.pages


class Command(Message, Generic[R]):
    """Work that runs beside a browser, wherever that is."""

    name: ClassVar[str]
    """Its name between machines. It never changes."""
    counts_as_activity: ClassVar[bool] = True
    """Such a command wakes or resumes its session. Any other leaves it as it is."""
    thaws: ClassVar[bool] = True
    """False for one that needs nothing of a sleeping browser, which then stays frozen while it runs."""

    @property
    def repeatable(self) -> bool:
        """False if it sends input, so that doing it twice is not the same as doing it once."""
        return True

    @property
    def drives_page(self) -> bool:
        """It is an agent's input, which must stop when a person takes over."""
        return False

    @property
    def actor(self) -> Actor | None:
        """To whom the timeline puts down the input and navigations that happen while it runs."""
        return None

    async def run(self, context: CommandContext) -> R:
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
    FROZEN = "frozen"  # The same, and the first of them has it woken through the host's callbacks.


class StartRequest(Message):
    session_id: str
    project_id: str
    spec: BrowserSpec
    route: Route = Route()
    logins: Logins | None = None
    provider: ProviderRequest | None = None
    saved: SavedState | None = None
    profile_state: SessionContext | None = None
    """A site profile's."""
    context: SessionContext | None = None
    """The caller's, which is laid over all the rest."""
    share: Share | None = None
    files: dict[str, str] = {}  # noqa: RUF012
    """The blob key of each of the session's files, by path."""
    extensions: dict[str, str] = {}  # noqa: RUF012
    """The blob key of each extension's archive, by its ID."""
    may_be_saved: bool = True
    reuses_browser: bool = False
    resumes: bool = False
    after_crash: bool = False
    """The saved state may be a few seconds behind what clients were told."""


class Started(Message):
    user_agent: str | None
    provider: ProviderPlace | None = None
    dimensions: Dimensions | None = None
    """The provider's, if it is known."""
    warnings: tuple[str, ...] = ()
    """What it was meant to start with, and did not get."""


class BrowserReport(Message):
    idle_seconds: float
    """Since the last command."""
    unattended_seconds: float
    """The same, except that a connected client counts as present."""
    quiet_link_seconds: float
    """The longest that one of its links has carried nothing."""
    lost: bool
    """It has died, and the host is reporting why."""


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
    async def start(self, request: StartRequest, timeline: TimelineBuffer | None = None) -> Started:
        """Start a browser. If that fails or is cancelled, nothing is left of it."""

    async def stop(self, session_id: str, reason: str) -> None:
        """Destroy a browser, giving its clients the reason. Stopping one that is gone does nothing."""

    async def perform(
        self, session_id: str, command: Command[R], interruption: Interruption | None = None
    ) -> R:
        """Raises `BrowserGone` only if the command may be given to another browser."""

    async def open_link(self, session_id: str) -> Link: ...


class BrowserHost(Host, Protocol):
    """A host whose browsers are our own."""

    kinds: frozenset[Kind]

    async def open_bidi_link(self, session_id: str) -> Link:
        """To the WebDriver session that the browser has."""

    async def set_mode(self, session_id: str, mode: Mode) -> None: ...

    async def close_quiet_links(self, session_id: str, seconds: int) -> None: ...

    async def report(self) -> HostReport: ...

    async def take_traffic(self, session_id: str | None = None) -> dict[str, Traffic]:
        """By session, what has not been taken before. That includes browsers that have since stopped."""

    async def shortage(self) -> str | None:
        """What the machine has too little of for another browser, if anything."""


class HostCallbacks(Protocol):
    """What a host asks of the session layer on its own machine."""

    async def wake(self, session_id: str) -> None: ...

    async def browser_lost(self, session_id: str, detail: str) -> None: ...

    async def share_profile(self, project_id: str, session_id: str, share: Share, login: SharedLogin) -> None:
        """Brings a starting browser up to date with its profile, and keeps it so."""

    async def store_download(
        self, project_id: str, session_id: str, name: str, chunks: AsyncIterable[bytes]
    ) -> str: ...

    async def report_loss(self, session_id: str, text: str) -> None:
        """Tells of something that could not be stored. It never fails."""

    async def begin_recording(self, project_id: str, session_id: str) -> str:
        """Answers the ID of a new live period."""

    async def store_events(self, period_id: str, number: int, lines: bytes) -> None: ...

    async def store_assets(self, period_id: str, lines: Mapping[str, bytes]) -> None: ...

    async def finish_recording(self, period_id: str) -> None: ...

    def new_video_period(self, project_id: str, session_id: str) -> VideoStore: ...


async def run_command(command: Command[R], context: CommandContext) -> R:
    """How every host runs a command: it can be cut off, and its result or error shows no secret."""
    vault = context.pages.vault
    try:
        with context.pages.timeline.actors.acting(command.actor):
            result = await _run_or_say_what_ran(command, context)
    except TabyardError as error:
        if vault.concealer:
            error.message = vault.concealer.text(error.message)
            error.args = (error.message,)
        raise
    if not vault.concealer or result is None or isinstance(result, bytes):
        return result
    return await asyncio.to_thread(command.concealed, result, vault)


async def _run_or_say_what_ran(command: Command[R], context: CommandContext) -> R:
    context.interruption.check()
    try:
        return await context.interruption.race(lambda: command.run(context))
    except TabyardError as error:
        if context.answer_so_far:
            partial: R = context.answer_so_far(error)
            return partial
        if context.is_cut_off and not command.repeatable:
            raise outcome_unknown(error) from None
        raise


def outcome_unknown(cause: TabyardError) -> TabyardError:
    return OUTCOME_UNKNOWN(f"{cause.message} Its input may have reached the page, in whole or in part.")
