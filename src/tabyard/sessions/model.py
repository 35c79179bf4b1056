"""A session, its lifetime, and the request for one."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from enum import Enum, StrEnum, auto
from typing import Literal

from tabyard.accounts.callers import Caller
from tabyard.core.context import SessionContext
from tabyard.core.entries import ProfileMode
from tabyard.core.errors import SESSION_ENDED, ErrorCode, TabyardError
from tabyard.core.ids import now
from tabyard.core.providers import ProviderPlace, ProviderRequest
from tabyard.core.saved import SavedState
from tabyard.core.spec import BrowserSpec, Message
from tabyard.core.states import EndReason, State
from tabyard.profiles.model import Attachment
from tabyard.store.sealing import DATA_DAMAGED
from tabyard.usage.meters import Account

HANDOFF_PENDING = ErrorCode("handoff_pending", 409, "A person has the browser, so it takes no actions.")
MILLISECOND = timedelta(milliseconds=1)
LIVE = frozenset({State.AWAKE, State.ASLEEP})
UNENDED = LIVE | {State.HIBERNATED}
OPENED_BY_PERSON = {"opened_by": "person"}
"""The metadata of a browser in which a member set out to sign in to a profile."""
ProfileSync = Literal["pending", "saved", "failed"]


class Api(StrEnum):
    """The API that made a session. These values are stored."""

    STEEL = "steel"
    BROWSERS = "browsers"
    TOOLS = "tools"
    QUICK = "quick"

    @property
    def lifetime(self) -> "Lifetime":
        return _LIFETIMES[self]


class Clock(Enum):
    """What ends a session that nobody releases."""

    LIVE_TIME = auto()  # Its timeout, which pauses while it is hibernated.
    WALL = auto()  # Its ttl, which runs on through hibernation, so that the expiry it was told stays true.
    IDLE = auto()  # Going unused.


@dataclass(frozen=True)
class Lifetime:
    """All that depends on which API made a session."""

    clock: Clock
    temporary: bool = False
    """It serves one call: it is never listed or saved, is not billed by time, and leaves no row."""
    in_release_all: bool = True
    times_inactivity_itself: bool = False
    """At a provider too, which is otherwise given the inactivity timeout to enforce."""


_LIFETIMES = {
    Api.STEEL: Lifetime(Clock.LIVE_TIME),
    Api.BROWSERS: Lifetime(Clock.IDLE, in_release_all=False),
    Api.TOOLS: Lifetime(Clock.WALL, times_inactivity_itself=True),
    Api.QUICK: Lifetime(Clock.LIVE_TIME, temporary=True),
}


class Idle(Message):
    sleep_after_seconds: int
    connection_idle_seconds: int
    delete_after_idle_seconds: int | None


class Options(Message):
    """What a session was asked to be, apart from its browser. It has a timeout or else idle settings."""

    timeout_ms: int | None = None
    idle: Idle | None = None
    inactivity_ms: int | None = None
    on_inactive: Literal["release", "hibernate"] = "release"
    on_crash: Literal["end", "recover"] = "end"
    namespace: str | None = None
    interactive: bool = True
    fullscreen: bool = False
    is_selenium: bool = False
    ends_with_webdriver: bool = False
    """A WebDriver client made it, and releases it by quitting."""
    profile_mode: ProfileMode = "default"


@dataclass(frozen=True)
class SessionRequest:
    created_via: Api
    spec: BrowserSpec
    options: Options
    id: str | None = None
    metadata: dict[str, str] = field(default_factory=dict)
    context: SessionContext | None = None
    name: str | None = None
    profile_id: str | None = None
    persist_profile: bool = False
    provider: ProviderRequest | None = None
    own_browser: bool = False
    """With neither this nor `provider`, the project's choice decides."""
    reuses_browser: bool = False
    """It only reads a page and carries no login, so a fresh context in a used browser will do."""


@dataclass(frozen=True)
class Session:
    id: str
    organisation_id: str
    project_id: str
    key_id: str
    created_via: Api
    state: State
    version: int
    spec: BrowserSpec
    options: Options
    metadata: dict[str, str]
    link_salt: str = field(repr=False)
    created_at: datetime
    last_active_at: datetime
    name: str | None = None
    user_agent: str | None = None
    node_id: str | None = None
    provider: ProviderPlace | None = None
    awake_ms: int = 0
    billed_by_time: bool = True
    egress_bytes: int = 0
    proxy_bytes: int = 0
    awake_since: datetime | None = None
    asleep_since: datetime | None = None
    seen_at: datetime | None = None
    """When its browser was last known to exist, which is when a crash of the server is taken to have been."""
    time_left_ms: int | None = None
    """What remained of its timeout when it last gave up its browser."""
    deadline: datetime | None = None
    """When it ends, unless something changes first."""
    saved: SavedState | None = None
    """What it resumes from: its hibernation, or its last checkpoint."""
    warnings: list[str] = field(default_factory=list)
    """What its last save left out. The next save replaces them."""
    losses: list[str] = field(default_factory=list)
    """What was not kept, such as a download. These stay."""
    recovered_at: datetime | None = None
    profile: Attachment | None = None
    profile_sync: ProfileSync | None = None
    end_reason: EndReason | None = None
    end_detail: str | None = None
    ended_at: datetime | None = None
    damaged: tuple[str, ...] = ()
    """The parts of its row that could not be read, which have their defaults here."""

    @property
    def lifetime(self) -> Lifetime:
        return self.created_via.lifetime

    @property
    def shown_state(self) -> State:
        return State.HIBERNATED if self.state is State.RESUMING else self.state

    @property
    def shown_warnings(self) -> list[str]:
        return [*self.warnings, *self.losses]

    @property
    def account(self) -> Account:
        return Account(self.organisation_id, self.project_id, self.key_id, self.id)

    @property
    def is_listed(self) -> bool:
        return not self.lifetime.temporary and self.state is not State.STARTING

    @property
    def recovers(self) -> bool:
        return self.options.on_crash == "recover" or "options" in self.damaged

    def is_overdue(self, at: datetime) -> bool:
        return self.deadline is not None and self.deadline <= at

    @property
    def duration_ms(self) -> int:
        """Time spent awake so far."""
        return self.awake_ms_at(now())

    def answers(self, caller: Caller, request: SessionRequest) -> bool:
        """Whether this live session is what the request would make."""
        if self.provider or request.provider:  # The provider has the last word on the spec.
            same = self.provider and request.provider and self.provider.name == request.provider.account.name
            request = replace(request, spec=self.spec)
            if not same:
                return False
        asked = (caller.project_id, request.created_via, request.spec, request.options, request.metadata)
        had = (self.project_id, self.created_via, self.spec, self.options, self.metadata)
        profile_id = self.profile.profile_id if self.profile else None
        same_profile = request.profile_id == profile_id or (
            request.persist_profile and not request.profile_id
        )
        return asked == had and self.state in LIVE and request.context is None and same_profile

    def awake_ms_at(self, moment: datetime) -> int:
        total = self.awake_ms + (
            max((moment - self.awake_since) // MILLISECOND, 0) if self.awake_since else 0
        )
        # The monitor may notice a deadline late, as after a restart, and that time was not the session's.
        return min(total, self.options.timeout_ms or total)


def require_unended(session: Session) -> Session:
    if session.state is State.ENDED:
        ended = f"Session {session.id} has ended ({session.end_reason})."
        raise SESSION_ENDED(f"{ended} {session.end_detail}" if session.end_detail else ended)
    return session


def require_undamaged(session: Session) -> Session:
    if session.damaged:
        parts = " and ".join(session.damaged)
        raise DATA_DAMAGED(f"The stored {parts} of session {session.id} cannot be read. It can be released.")
    return session


def handoff_pending() -> TabyardError:
    return HANDOFF_PENDING(
        "A person has this browser. Wait for them with wait_handoff, or take it back with cancel_handoff."
    )


@dataclass(frozen=True)
class Event:
    """A move to another state, with its reason."""

    at: datetime
    state: State
    reason: str


@dataclass(frozen=True)
class SessionFilter:
    states: frozenset[State] = UNENDED | {State.ENDED}
    failed: bool | None = None
    """Only for a filter of ended sessions."""
    metadata: dict[str, str] = field(default_factory=dict)
    name: str | None = None
    unlisted: bool = False
    """Include temporary sessions."""
    ids: frozenset[str] | None = None
    by_end: bool = False
    """Only for a filter of ended sessions. The last to end comes first, and not the last to start."""
