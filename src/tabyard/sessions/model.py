"""A session, and the request for one."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Literal

from tabyard.accounts.callers import Caller
from tabyard.core.context import SessionContext
from tabyard.core.errors import SESSION_ENDED
from tabyard.core.ids import now
from tabyard.core.providers import ProviderOrder, ProviderPlace
from tabyard.core.saved import SavedState
from tabyard.core.spec import BrowserSpec, Message
from tabyard.core.states import EndReason, State
from tabyard.profiles.model import Attachment
from tabyard.usage.meters import Account

MILLISECOND = timedelta(milliseconds=1)
LIVE = frozenset({State.AWAKE, State.ASLEEP})
UNENDED = LIVE | {State.HIBERNATED}
ProfileSync = Literal["pending", "saved", "failed"]


class Face(StrEnum):
    """What made a session, which decides its lifetime."""

    STEEL = "steel"
    BROWSERS = "browsers"
    TOOLS = "tools"
    QUICK = "quick"  # Lent to one quick action. It is never listed, and leaves no row.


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


@dataclass(frozen=True)
class SessionRequest:
    face: Face
    spec: BrowserSpec
    options: Options
    id: str | None = None
    metadata: dict[str, str] = field(default_factory=dict)
    context: SessionContext | None = None
    name: str | None = None
    profile_id: str | None = None
    persist_profile: bool = False
    provider: ProviderOrder | None = None
    own_browser: bool = False
    """With neither this nor `provider`, the project's choice decides."""


@dataclass(frozen=True)
class Session:
    id: str
    organisation_id: str
    project_id: str
    key_id: str
    face: Face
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
    recovered_at: datetime | None = None
    profile: Attachment | None = None
    profile_sync: ProfileSync | None = None
    end_reason: EndReason | None = None
    end_detail: str | None = None
    ended_at: datetime | None = None

    @property
    def shown_state(self) -> State:
        return State.HIBERNATED if self.state is State.RESUMING else self.state

    @property
    def account(self) -> Account:
        return Account(self.organisation_id, self.project_id, self.key_id, self.id)

    @property
    def is_listed(self) -> bool:
        return self.face is not Face.QUICK and self.state is not State.STARTING

    @property
    def recovers(self) -> bool:
        return self.options.on_crash == "recover"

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
        asked = (caller.project_id, request.face, request.spec, request.options, request.metadata)
        had = (self.project_id, self.face, self.spec, self.options, self.metadata)
        profile_id = self.profile.profile_id if self.profile else None
        same_profile = request.profile_id == profile_id or (
            request.persist_profile and not request.profile_id
        )
        return asked == had and self.state in LIVE and request.context is None and same_profile

    def awake_ms_at(self, moment: datetime) -> int:
        total = self.awake_ms + (
            max((moment - self.awake_since) // MILLISECOND, 0) if self.awake_since else 0
        )
        # Upkeep may notice a deadline late, as after a restart, and that time was not the session's.
        return min(total, self.options.timeout_ms or total)


def require_unended(session: Session) -> Session:
    if session.state is State.ENDED:
        raise SESSION_ENDED(f"Session {session.id} has ended ({session.end_reason}).")
    return session


@dataclass(frozen=True)
class SessionFilter:
    states: frozenset[State] = UNENDED | {State.ENDED}
    failed: bool | None = None
    """Only for a filter of ended sessions."""
    metadata: dict[str, str] = field(default_factory=dict)
    name: str | None = None
    unlisted: bool = False
    """Include the sessions of quick actions."""
