"""A session, and the request for one."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum

from tabyard.core.context import SessionContext
from tabyard.core.ids import now
from tabyard.core.spec import BrowserSpec, Message
from tabyard.core.states import EndReason, State

MILLISECOND = timedelta(milliseconds=1)


class Face(StrEnum):
    """What made a session, which decides its lifetime."""

    STEEL = "steel"
    QUICK = "quick"  # Lent to one quick action. It is never listed, and leaves no row.


class Options(Message):
    """What a session was asked to be, apart from its browser."""

    timeout_ms: int
    inactivity_ms: int | None = None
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
    user_agent: str | None = None
    node_id: str | None = None
    awake_ms: int = 0
    awake_since: datetime | None = None
    deadline: datetime | None = None
    """When upkeep next has to act on this session."""
    end_reason: EndReason | None = None
    end_detail: str | None = None
    ended_at: datetime | None = None

    @property
    def duration_ms(self) -> int:
        """Time spent awake so far."""
        current = (now() - self.awake_since) // MILLISECOND if self.awake_since else 0
        # Upkeep may notice a deadline late, as after a restart, and that time was not the session's.
        return min(self.awake_ms + max(current, 0), self.options.timeout_ms)


@dataclass(frozen=True)
class SessionFilter:
    states: frozenset[State] = frozenset(State) - {State.STARTING}
    failed: bool | None = None
    metadata: dict[str, str] = field(default_factory=dict)
