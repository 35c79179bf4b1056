"""The types for a profile, and for what passes between profiles and sessions."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Literal, Protocol

from tabyard.core.context import SessionContext
from tabyard.core.saved import SavedState
from tabyard.core.spec import Dimensions, Message
from tabyard.core.states import EndReason, State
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
    shared: bool = False
    archive_key: str | None = None
    """Of a shared browser profile: the files that the session started from, or last saved."""
    wrote_databases: bool = False
    """It has IndexedDB that the shared profile lacks, which a later browser of the session cannot tell."""
    unsaved_since: datetime | None = None
    """When a save first failed in a way that may pass."""
    ending: EndReason | None = None
    """The session is kept only until that save has been made."""


class ProfileDefaults(Message):
    """What a session takes from its profile where the request is silent."""

    dimensions: Dimensions | None = None
    user_agent: str | None = None


class Counts(Message):
    cookies: int = 0
    origins: int = 0
    entries: int = 0
    """A browser profile counts only cookies, since its files may hold storage that we have not read."""


@dataclass(frozen=True)
class StartingPoint:
    saved: SavedState | None = None
    context: SessionContext | None = None
    number: int = 0
    """The last shared change that it includes."""


@dataclass(frozen=True)
class LeftOut:
    """By a save that succeeded."""

    warnings: list[str] = field(default_factory=list)
    origins: list[str] = field(default_factory=list)
    """Those outside a site profile's scope that may be part of signing in."""


@dataclass(frozen=True)
class SharedSave:
    """What a session that shares a profile has done, once the profile has its cookies and localStorage."""

    has_contributed: bool = False
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class SaveResult:
    attachment: Attachment
    warnings: list[str] = field(default_factory=list)
    error: str | None = None


@dataclass(frozen=True)
class User:
    """A session that started from a profile, and has not ended."""

    id: str
    name: str | None
    state: State
    attachment: Attachment


@dataclass(frozen=True)
class Version:
    """A state that a profile had before."""

    number: int
    saved_at: datetime
    source_session_id: str | None
    size_bytes: int
    counts: Counts | None
    saved: SavedState | None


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
    warnings: list[str] = field(default_factory=list)
    left_out_origins: list[str] = field(default_factory=list)
    change_number: int = 0
    """Counts what the sessions that share it must hear of."""
    saved_number: int = 0
    """The last change that its own state includes. A browser profile's blobs lag behind the changes."""
    replaced_number: int = 0
    """Changes up to this one are not kept, so a session that is further behind takes the whole state."""

    @property
    def scope(self) -> list[str] | None:
        return self.allowed_origins if self.kind == "site" else None

    @property
    def blob_stem(self) -> str:
        return f"profiles/{self.project_id}/{self.id}-"

    @property
    def is_empty(self) -> bool:
        """A browser profile's files may hold a login that nothing here counts."""
        return self.counts == Counts() if self.kind == "site" else self.saved_at is None

    @property
    def is_bare_upload(self) -> bool:
        """Its cookies are in Chrome's own files, which only a browser that is launched on them reads."""
        return bool(self.saved and not self.saved.summary_key and self.change_number == self.saved_number)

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
