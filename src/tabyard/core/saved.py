"""Saved browser state: the one shape of a hibernation, a checkpoint, a fork and a browser profile."""

from tabyard.core.errors import ErrorCode
from tabyard.core.spec import Message

STATE_TOO_LARGE = ErrorCode("state_too_large", 413, "The browser's state is past the limit for this save.")


class SavedState(Message):
    """Where the two sealed parts are. Sizes are of the compressed blobs."""

    summary_key: str | None = None
    """Cookies, localStorage and tabs. An uploaded profile has none."""
    summary_bytes: int = 0
    archive_key: str | None = None
    """Chrome's own files, if there are any worth keeping."""
    archive_bytes: int = 0
    user_data: bool = False
    """The archive is Chrome's whole user data, not only IndexedDB, so it needs a browser launched on it."""

    @property
    def keys(self) -> set[str]:
        return {key for key in (self.summary_key, self.archive_key) if key}


class SaveRequest(Message):
    summary_key: str
    archive_key: str | None
    """None leaves Chrome's files alone, for a caller that still has a good archive."""
    max_bytes: int
    partial: bool = False
    """Past `max_bytes`, drop the archive and say so, in place of refusing with `state_too_large`."""
    user_data: bool = False
    """Archive the whole user data. A browser that was launched on user data does so anyway."""
    tabs: bool = True
    mark: bool = False
    """Count changes from this save on, as a checkpoint does."""


class SaveOutcome(Message):
    saved: SavedState
    warnings: tuple[str, ...] = ()
    """What was left out, each as a sentence."""
    cookie_count: int = 0


class Unsaved(Message):
    summary: bool
    archive: bool
