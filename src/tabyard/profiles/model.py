"""What a profile is, and what passes between profiles and sessions."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Literal, Protocol

from tabyard.core.context import SessionContext
from tabyard.core.saved import SavedState
from tabyard.core.spec import Dimensions, Message
from tabyard.hosts.protocol import Command, R

ProfileKind = Literal["browser", "site"]
Status = Literal["UPLOADING", "READY", "FAILED"]


class ProfileState(StrEnum):
    DRAFT = "draft"
    READY = "ready"
    BUSY = "busy"
    NEEDS_AUTH = "needs_auth"
    SAVE_FAILED = "save_failed"
    CLEANUP_FAILED = "cleanup_failed"


class Perform(Protocol):
    """Runs a command on the browser of the session that is being saved."""

    async def __call__(self, command: Command[R], /) -> R: ...


class Attachment(Message):
    profile_id: str
    project_id: str
    kind: ProfileKind
    saves_back: bool


class ProfileDefaults(Message):
    """What a session takes from its profile where the request is silent."""

    dimensions: Dimensions | None = None
    user_agent: str | None = None


class Counts(Message):
    cookies: int = 0
    origins: int = 0
    entries: int = 0


@dataclass(frozen=True)
class StartingPoint:
    saved: SavedState | None = None
    context: SessionContext | None = None


@dataclass(frozen=True)
class Profile:
    id: str
    project_id: str
    kind: ProfileKind
    created_at: datetime
    updated_at: datetime
    used_at: datetime
    revision: int = 1
    """Counts edits and saves. Taking a profile or letting go of it is neither."""
    holder_id: str | None = None
    source_session_id: str | None = None
    fault: ProfileState | None = None
    error: str | None = None
    size_bytes: int = 0
    saved_at: datetime | None = None
    saved: SavedState | None = None
    defaults: ProfileDefaults = field(default_factory=ProfileDefaults)
    name: str | None = None
    site: str | None = None
    allowed_origins: list[str] = field(default_factory=list)
    needs_auth: bool = False
    login_credential_id: str | None = None
    counts: Counts | None = None

    @property
    def status(self) -> Status:
        """Steel's view. A site profile starts a session even while it is empty, so it is always READY."""
        if self.kind == "site" or self.saved_at:
            return "READY"
        return "FAILED" if self.fault else "UPLOADING"

    @property
    def state(self) -> ProfileState:
        if self.kind == "site" and self.holder_id:
            return ProfileState.BUSY
        if self.needs_auth:
            return ProfileState.NEEDS_AUTH
        return self.fault or (ProfileState.READY if self.saved_at else ProfileState.DRAFT)
