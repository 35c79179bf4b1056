"""Names the limits on one session's browser, and passes on the news that it has met one."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum

from tabyard.core.errors import ErrorCode
from tabyard.core.settings import Settings

BROWSER_LIMIT = ErrorCode("browser_limit", 403, "The browser is at its limit of tabs or connections.")


class Limit(StrEnum):
    CPU = "cpu"
    MEMORY = "memory"
    PROCESSES = "processes"
    DISK = "disk"
    TABS = "tabs"
    CONNECTIONS = "connections"


@dataclass(frozen=True)
class Breach:
    limit: Limit
    message: str


def fatal_breach(limit: Limit, settings: Settings) -> Breach:
    """Why a browser was ended."""
    passed = {
        Limit.MEMORY: f"passed its memory limit of {settings.session_memory_mb} MB (--session-memory-mb)",
        Limit.PROCESSES: f"passed its limit of {settings.session_processes} processes (--session-processes)",
        Limit.DISK: f"passed its disk limit of {settings.session_disk_mb} MB (--session-disk-mb)",
        Limit.TABS: f"kept opening tabs past its limit of {settings.session_tabs} (--session-tabs)",
    }
    return Breach(limit, f"The browser {passed[limit]}.")


class Breaches:
    """Those of one browser. The same one may be told any number of times."""

    def __init__(self) -> None:
        self._listeners: list[Callable[[Breach], None]] = []

    def tell(self, breach: Breach) -> None:
        for listener in self._listeners:
            listener(breach)

    @contextlib.contextmanager
    def listening(self, listener: Callable[[Breach], None]) -> Iterator[None]:
        self._listeners.append(listener)
        try:
            yield
        finally:
            self._listeners.remove(listener)

    @contextlib.contextmanager
    def gathering(self) -> Iterator[dict[Limit, str]]:
        """The latest message for each limit that is met meanwhile."""
        messages: dict[Limit, str] = {}
        with self.listening(lambda breach: messages.update({breach.limit: breach.message})):
            yield messages
