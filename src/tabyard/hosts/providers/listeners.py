"""Picks the one process that notes a provider's browser in its timeline, though several may be connected."""

import time
from collections.abc import Awaitable, Callable

from tabyard.core.ids import new_uuid
from tabyard.hosts.providers.attachment import Attachment
from tabyard.hosts.providers.sessions import ProviderSessions
from tabyard.page.timeline.buffer import TimelineBuffer

_LEASE_SECONDS = 6
_RENEW_SECONDS = 2

TimelineOf = Callable[[str], Awaitable[TimelineBuffer | None]]


class Listeners:
    def __init__(self, sessions: ProviderSessions, timeline_of: TimelineOf) -> None:
        self.timeline_of = timeline_of
        self._sessions = sessions
        self._name = new_uuid()

    async def claim(self, session_id: str, attachment: Attachment) -> None:
        """Start or go on listening, unless another process does. Call it again every second or so."""
        if attachment.timeline is None or time.monotonic() < attachment.next_claim:
            return
        attachment.next_claim = time.monotonic() + _RENEW_SECONDS
        is_ours = await self._sessions.claim_listening(session_id, self._name, _LEASE_SECONDS)
        collector = attachment.pages.timeline
        if not is_ours:
            collector.close()
        elif attachment.is_open and not collector.is_started:
            collector.start(attachment.timeline)

    async def leave(self, session_id: str) -> None:
        await self._sessions.stop_listening(session_id, self._name)
