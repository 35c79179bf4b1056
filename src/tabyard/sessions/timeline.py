"""A session's timeline as the APIs see it: up to date while live, and with a reason if there is none."""

import asyncio
import dataclasses
from collections.abc import Iterable
from typing import Any

import structlog

from tabyard.core.errors import ErrorCode, TabyardError
from tabyard.core.ids import now
from tabyard.core.tasks import Tasks
from tabyard.core.timeline import EventKind, EventLevel
from tabyard.sessions.model import LIVE, Session
from tabyard.sessions.operations import AddToTimeline, StoreTimeline
from tabyard.sessions.placement import NODE_OUTDATED, Placement
from tabyard.sessions.records import Records
from tabyard.timelines.reading import Timeline, TimelineFilter, TimelineReader

log = structlog.get_logger()

NO_TIMELINE = ErrorCode("no_timeline", 404, "The session's timeline was turned off, or has expired.")
BEHIND = "The session's machine did not answer, so the last few seconds may be missing."
_NODE_SECONDS = 2
_MAX_SENDING = 1000


class SessionTimelines:
    def __init__(self, records: Records, placement: Placement, reader: TimelineReader) -> None:
        self._records = records
        self._placement = placement
        self._reader = reader
        self._tasks = Tasks()
        self._sending: dict[asyncio.Task[Any], str] = {}

    async def read(
        self,
        session: Session,
        wanted: TimelineFilter | None = None,
        cursor: str | None = None,
        *,
        limit: int | None = None,
        newest: bool = False,
    ) -> Timeline:
        """With no limit, everything after the cursor. It wakes nothing, and is no use of the session."""
        is_behind = not await self._catch_up(session)
        found = await self._reader.read(
            session.project_id, session.id, wanted or TimelineFilter(), cursor, limit=limit, newest=newest
        )
        if found is None and is_behind and self.is_kept(session):
            found = Timeline([], cursor, {})
        if found is None:
            raise NO_TIMELINE(f"Session {session.id} has no timeline: {self._why_none(session)}.")
        return dataclasses.replace(found, is_behind=is_behind)

    def is_kept(self, session: Session) -> bool:
        return self._records.keeps_timeline(session)

    def add(self, session: Session, kind: EventKind, level: EventLevel, text: str, **fields: Any) -> None:
        """Note what happened outside the browser, such as a tool call. It never waits and never fails.

        The event goes to the machine that has the browser, which knows the passwords that were typed there.
        """
        if self._records.keeps_timeline(session) and len(self._sending) < _MAX_SENDING:
            event = {"kind": kind, "level": level, "text": text, "time": now().timestamp(), **fields}
            task = self._tasks.spawn(self._send(session, AddToTimeline(event=event)))
            self._sending[task] = session.id
            task.add_done_callback(self._sending.pop)

    def discard(self, session_ids: Iterable[str]) -> None:
        """Forget the unstored events of sessions that have been erased."""
        for session_id in session_ids:
            self._records.timelines.discard(session_id)

    async def close(self) -> None:
        await self._tasks.drain(_NODE_SECONDS)

    async def _catch_up(self, session: Session) -> bool:
        """Have what is still in memory stored. Answers whether that was done in time."""
        try:
            async with asyncio.timeout(_NODE_SECONDS):
                if sending := [task for task, owner in self._sending.items() if owner == session.id]:
                    await asyncio.wait(sending)
                await self._records.timelines.store(session.id)
                if session.state in LIVE and session.spec.timeline:
                    await self._placement.run(session, StoreTimeline())
        except TabyardError as error:
            return error.kind is NODE_OUTDATED  # It keeps none.
        except TimeoutError:
            return False
        return True

    async def _send(self, session: Session, event: AddToTimeline) -> None:
        try:
            await self._placement.run(session, event)
        except TabyardError as error:
            if error.kind is not NODE_OUTDATED:
                log.warning("event not added to the timeline", session=session.id, reason=error.message)

    def _why_none(self, session: Session) -> str:
        if not session.spec.timeline:
            return "it was made with the timeline turned off"
        if session.ended_at and session.ended_at <= now() - self._reader.retention:
            return "it has expired"
        if not self._records.timelines.enabled:
            return "this server keeps none"
        return "it ran on a server that kept none"
