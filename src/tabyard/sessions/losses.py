"""Tells of whatever a session could not keep: in its warnings, its timeline, the log and the health check."""

import structlog
from sqlalchemy import select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.core.timeline import EventKind, EventLevel
from tabyard.store.database import Database
from tabyard.store.tables.sessions import sessions
from tabyard.timelines.writing import TimelineWriter

log = structlog.get_logger()

_KEPT = 20


class Losses:
    def __init__(self, database: Database, timelines: TimelineWriter) -> None:
        self._database = database
        self._timelines = timelines
        self._count = 0

    @property
    def count(self) -> int:
        """Since this process started, with the writes that its queue gave up."""
        return self._count + self._database.queue.dropped

    def tell(self, session_id: str, text: str, name: str | None = None) -> None:
        """Everywhere but in the warnings. `name` comes from a page, so it stays out of the log."""
        self._count += 1
        if timeline := self._timelines.held(session_id):
            timeline.add(EventKind.SESSION, EventLevel.ERROR, _named(text, name))
        log.error("not kept", session=session_id, what=text)

    async def add(self, session_id: str, text: str, name: str | None = None) -> None:
        """For a loss that no later save makes good. It needs no lock on the session, and never fails."""
        own = sessions.c.id == session_id

        async def write(transaction: AsyncConnection) -> None:
            earlier = await transaction.scalar(select(sessions.c.losses).where(own).with_for_update())
            latest = list(dict.fromkeys([*(earlier or ()), _named(text, name)]))[-_KEPT:]
            await transaction.execute(update(sessions).where(own).values(losses=latest))

        self.tell(session_id, text, name)
        await self._database.record("loss", write, order=f"losses/{session_id}")


def _named(text: str, name: str | None) -> str:
    return f"{text} Its name was {name}." if name else text
