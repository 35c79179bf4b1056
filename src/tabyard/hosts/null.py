"""A gateway's host, which has no browsers."""

from tabyard.core.errors import NO_CAPACITY
from tabyard.core.spec import Kind
from tabyard.core.traffic import Traffic
from tabyard.hosts.protocol import (
    BrowserGone,
    Command,
    HostReport,
    Interruption,
    Link,
    Mode,
    R,
    Started,
    StartRequest,
)
from tabyard.page.timeline.buffer import TimelineBuffer


class NullHost:
    kinds: frozenset[Kind] = frozenset()

    async def start(self, request: StartRequest, timeline: TimelineBuffer | None = None) -> Started:
        raise NO_CAPACITY("A gateway starts no browsers.")

    async def stop(self, session_id: str, reason: str) -> None:
        return None

    async def perform(
        self, session_id: str, command: Command[R], interruption: Interruption | None = None
    ) -> R:
        raise BrowserGone

    async def open_link(self, session_id: str) -> Link:
        raise BrowserGone

    async def open_bidi_link(self, session_id: str) -> Link:
        raise BrowserGone

    async def set_mode(self, session_id: str, mode: Mode) -> None:
        return None

    async def close_quiet_links(self, session_id: str, seconds: int) -> None:
        return None

    async def report(self) -> HostReport:
        return HostReport(browsers={}, warm=0)

    async def take_traffic(self, session_id: str | None = None) -> dict[str, Traffic]:
        return {}

    async def shortage(self) -> str | None:
        return None
