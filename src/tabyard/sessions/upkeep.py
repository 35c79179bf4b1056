"""Acts on deadlines, and repairs differences between the records and the real browsers."""

import asyncio

from tabyard.core.states import EndReason, State
from tabyard.hosts.protocol import Host
from tabyard.sessions.model import Session
from tabyard.sessions.records import Records
from tabyard.sessions.service import Sessions

UPKEEP_SECONDS = 0.5


class Upkeep:
    def __init__(self, sessions: Sessions, records: Records, host: Host) -> None:
        self._sessions = sessions
        self._records = records
        self._host = host

    async def vacate(self, detail: str) -> None:
        """Settle this node's sessions, whose browsers went, or are about to go, with the server."""
        await self._end_overdue()
        held = await self._records.on_this_node()
        await asyncio.gather(*(self._sessions.end(session, EndReason.NODE_LOST, detail) for session in held))

    async def step(self) -> None:
        await self._end_overdue()
        # A browser starts after its row and stops after it too. So one seen before the rows must have a
        # row, and a row must have a browser in the later report, unless it has changed since.
        before = await self._host.report()
        held = {session.id: session for session in await self._records.on_this_node()}
        after = await self._host.report()
        for session_id in before.browsers.keys() - held.keys():
            await self._host.stop(session_id, "The session ended.")
        await asyncio.gather(
            *(
                self._check(session, after.browsers[session.id].idle_seconds)
                if session.id in after.browsers
                else self._sessions.end(session, EndReason.BROWSER_CRASHED, "The browser was lost.")
                for session in held.values()
                if session.state is not State.STARTING
            )
        )

    async def _check(self, session: Session, idle_seconds: float) -> None:
        limit = session.options.inactivity_ms
        if limit is not None and idle_seconds * 1000 >= limit:
            await self._sessions.end(session, EndReason.INACTIVITY_TIMEOUT)

    async def _end_overdue(self) -> None:
        await asyncio.gather(
            *(self._sessions.end(due, EndReason.TIMEOUT) for due in await self._records.due())
        )
