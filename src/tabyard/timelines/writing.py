"""Stores the events that this process has noted, keeps timelines within their size, and expires them."""

import asyncio
import contextlib
import functools
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from datetime import datetime, timedelta
from weakref import WeakValueDictionary

from sqlalchemy import delete, insert, select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.core.disk import Disk
from tabyard.core.ids import now
from tabyard.core.jobs import attempt, postponed
from tabyard.core.settings import MB, Settings
from tabyard.core.timeline import EventKind
from tabyard.page.timeline.buffer import TIER_NAMES, Event, Tier, TimelineBuffer, dropped, tier_of
from tabyard.store.database import Database, upsert_statement
from tabyard.store.keyring import Keyring
from tabyard.store.tables.sessions import sessions
from tabyard.store.tables.timelines import timeline_segments as segments
from tabyard.store.tables.timelines import timelines
from tabyard.timelines.segments import Segment, binding_of, pack

Write = Callable[[AsyncConnection, datetime | None], Awaitable[None]]
"""Adds events to a transaction. It takes the time at which their session ended, if it has."""
_SHARES = {Tier.ROUTINE: 0.45, Tier.PAGES: 0.1, Tier.ERRORS: 0.2, Tier.ACTIONS: 0.25}
_TRIMS_FOR_EACH_FILL = 16
_PACKED_IN_PLACE = 20
_SWEEP_BATCH = 50
_CLOSE_SECONDS = 5
_PAUSE_LOOKS, _LOOK_SECONDS = 11, 0.1


class _Unstored(TimelineBuffer):
    def __init__(
        self, session_id: str, binding: str, waiting: dict[str, "_Unstored"], *, bodies: bool
    ) -> None:
        super().__init__(self._wait, bodies=bodies)
        self.session_id = session_id
        self.binding = binding
        self.writing = asyncio.Lock()
        self.packed: list[list[Segment]] = []
        """Writes that have been tried and are not known to be stored."""
        self.is_discarded = False
        self._waiting = waiting

    def _wait(self) -> None:
        if not self.is_discarded:
            self._waiting[self.session_id] = self


class TimelineWriter:
    def __init__(self, database: Database, keyring: Keyring, disk: Disk, settings: Settings) -> None:
        self.enabled = settings.timeline
        self._database = database
        self._keyring = keyring
        self._disk = disk
        self._max_bytes = settings.max_timeline_mb * MB
        self._retention = timedelta(seconds=settings.timeline_retention_seconds)
        # A buffer lasts while a browser writes to it, or it has something to store.
        self._buffers: WeakValueDictionary[str, _Unstored] = WeakValueDictionary()
        self._waiting: dict[str, _Unstored] = {}

    def buffer(self, project_id: str, session_id: str, *, bodies: bool) -> TimelineBuffer:
        if (known := self._buffers.get(session_id)) is None:
            known = _Unstored(session_id, binding_of(project_id, session_id), self._waiting, bodies=bodies)
            self._buffers[session_id] = known
        return known

    def held(self, session_id: str) -> TimelineBuffer | None:
        return self._buffers.get(session_id)

    def discard(self, session_id: str) -> None:
        """For a session that is erased, whose ID may be taken again."""
        self._waiting.pop(session_id, None)
        if buffer := self._buffers.pop(session_id, None):
            buffer.is_discarded = True

    async def store(self, session_id: str) -> None:
        """For a reader. Typing that does not pause within a moment is left for the next read."""
        if buffer := self._buffers.get(session_id):
            for _ in range(_PAUSE_LOOKS):
                if not buffer.is_open:
                    return await self._store(session_id)
                await asyncio.sleep(_LOOK_SECONDS)
        return None

    async def _store(self, session_id: str) -> None:
        if buffer := self._buffers.get(session_id):
            try:
                async with self.storing(session_id) as write:
                    if buffer.packed:
                        async with self._database.transaction(lock=None) as transaction:
                            await write(transaction, None)
            except IntegrityError:  # Another machine erased the session.
                self.discard(session_id)

    async def store_all(self, *, closing: bool = False) -> None:
        for session_id in self._waiting.keys() - postponed():
            if closing or not ((buffer := self._waiting.get(session_id)) and buffer.is_open):
                await attempt(session_id, self._store(session_id))

    @contextlib.asynccontextmanager
    async def storing(self, session_id: str, last: Event | None = None) -> AsyncIterator[Write]:
        """For storing a session's events in a transaction of the caller's, such as the one that ends it.

        If the block fails they are kept for the next time, except `last`, which belongs to this write.
        """
        buffer = self._buffers[session_id]
        async with buffer.writing:
            tried = [segment.sealed for write in buffer.packed for segment in write]
            try:
                # While the database is away, events stay in the buffer, which has a bound.
                if last or not buffer.packed:
                    self._waiting.pop(session_id, None)
                    buffer.packed += await self._pack(buffer, buffer)
                final = TimelineBuffer()
                if last:
                    final.add(**last)
                writes = [*buffer.packed, *await self._pack(final, buffer)]
                yield functools.partial(self._write, session_id, writes, tried)
            except BaseException:
                if not buffer.is_discarded:
                    self._waiting[session_id] = buffer
                raise
            buffer.packed = []

    async def sweep(self) -> None:
        # An earlier release may have ended the session, or an event may have come after its end.
        end = select(sessions.c.ended_at).where(sessions.c.id == timelines.c.session_id).scalar_subquery()
        undated = (timelines.c.ended_at.is_(None), end.is_not(None))
        if await self._database.row(select(timelines.c.session_id).where(*undated).limit(1)):
            async with self._database.transaction(lock=None) as transaction:
                await transaction.execute(update(timelines).where(*undated).values(ended_at=end))
        expired = select(timelines.c.session_id).where(timelines.c.ended_at <= now() - self._retention)
        while found := [row.session_id for row in await self._database.rows(expired.limit(_SWEEP_BATCH))]:
            async with self._database.transaction(lock=None) as transaction:
                await transaction.execute(delete(timelines).where(timelines.c.session_id.in_(found)))

    async def close(self) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self.store_all(closing=True), _CLOSE_SECONDS)

    async def _pack(self, source: TimelineBuffer, own: _Unstored) -> list[list[Segment]]:
        if not (events := source.take()):
            return []
        if self._disk.is_low and not self._database.is_shared:
            events = _without_routine(events)
        masker = own.secrets.masker()
        work = functools.partial(pack, events, masker, self._keyring, own.binding)
        is_quick = len(events) <= _PACKED_IN_PLACE and not (masker or own.bodies)
        return [work() if is_quick else await asyncio.to_thread(work)]

    async def _write(
        self,
        session_id: str,
        writes: list[list[Segment]],
        tried: list[bytes],
        transaction: AsyncConnection,
        ended_at: datetime | None,
    ) -> None:
        size = sum(segment.size for write in writes for segment in write)
        first = {"session_id": session_id, "writes": len(writes), "written_bytes": size, "dropped": {}}
        ending = {"ended_at": ended_at} if ended_at else {}
        counted = upsert_statement(
            transaction,
            timelines,
            first | ending,
            writes=timelines.c.writes + len(writes),
            written_bytes=timelines.c.written_bytes + size,
            **ending,
        )
        row = (await transaction.execute(counted.returning(timelines))).one()
        stored: set[bytes] = set()
        if tried:  # An earlier commit may have been made, and only its answer lost.
            same = (segments.c.session_id == session_id, segments.c.sealed.in_(tried))
            stored = set(await transaction.scalars(select(segments.c.sealed).where(*same)))
        rows = [
            vars(segment) | {"session_id": session_id, "number": number}
            for number, write in enumerate(writes, row.writes - len(writes) + 1)
            for segment in write
            if segment.sealed not in stored
        ]
        if rows:
            await transaction.execute(insert(segments), rows)
        step = self._max_bytes // _TRIMS_FOR_EACH_FILL
        if (
            row.written_bytes > self._max_bytes
            and row.written_bytes // step > (row.written_bytes - size) // step
        ):
            await self._trim(transaction, session_id, Counter(row.dropped))

    async def _trim(self, transaction: AsyncConnection, session_id: str, trimmed: Counter[str]) -> None:
        """Drop the oldest events of the tiers that are past their share, the least important tier first."""
        own = segments.c.session_id == session_id
        listed = select(segments.c.tier, segments.c.number, segments.c.events, segments.c.size).where(own)
        rows = list(await transaction.execute(listed.order_by(segments.c.number)))
        excess = sum(row.size for row in rows) - self._max_bytes
        for tier, share in _SHARES.items():
            ours, last = [row for row in rows if row.tier == tier], None
            spare = sum(row.size for row in ours) - share * self._max_bytes
            for row in ours[:-1]:
                if excess <= 0 or spare <= 0:
                    break
                excess, spare, last = excess - row.size, spare - row.size, row.number
                trimmed[tier] += row.events
            if last:
                await transaction.execute(
                    delete(segments).where(own, segments.c.tier == tier, segments.c.number <= last)
                )
        await transaction.execute(
            update(timelines).where(timelines.c.session_id == session_id).values(dropped=dict(trimmed))
        )


def _without_routine(events: list[Event]) -> list[Event]:
    """These are the bulk of a timeline, and would use up the disk's reserve."""
    is_routine = [tier_of(event) is Tier.ROUTINE and event["kind"] != EventKind.DROPPED for event in events]
    if not (count := sum(is_routine)):
        return events
    text = f"{count} {TIER_NAMES[Tier.ROUTINE]} were dropped, since the server's disk has no room."
    kept = [event for event, goes in zip(events, is_routine, strict=True) if not goes]
    return [*kept, dropped(Tier.ROUTINE, count, text, events[-1]["time"])]
