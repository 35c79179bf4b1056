"""Stores, serves and expires recordings, which are kept as segments of a few seconds each."""

import asyncio
import re
import time
from collections.abc import AsyncGenerator, Collection
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import ColumnElement, delete, exists, insert, select, update

from tabyard.accounts.links import PlaybackTokens
from tabyard.core.errors import INVALID_LINK, INVALID_REQUEST, NOT_FOUND, ErrorCode
from tabyard.core.ids import new_uuid, now
from tabyard.core.jobs import attempt, postponed
from tabyard.core.settings import Settings
from tabyard.core.states import State
from tabyard.recordings.assets import Assets
from tabyard.recordings.lines import Span, read_array, write_lines
from tabyard.store.blobs import Blobs
from tabyard.store.database import Database
from tabyard.store.keyring import Keyring
from tabyard.store.tables.recordings import recording_periods as periods
from tabyard.store.tables.recordings import recording_segments as segments
from tabyard.store.tables.sessions import sessions
from tabyard.store.unreferenced import UnreferencedBlobs

RECORDING = ErrorCode("recording", 409, "The session is still being recorded. Release or hibernate it first.")
LINK_SECONDS = 3600
_SAVE_SECONDS = 15
_POLL_SECONDS = 0.05
_SWEEP_BATCH = 100
_RECENTLY = timedelta(hours=1)
# An erased session's ID may be taken again, by any project.
_ITS_SESSION = (sessions.c.id == periods.c.session_id) & (sessions.c.project_id == periods.c.project_id)
_UNSAVED = periods.c.saved_at.is_(None)


@dataclass(frozen=True)
class Page:
    spans: list[Span]
    next_pointer: str | None


class Recordings:
    def __init__(self, database: Database, blobs: Blobs, keyring: Keyring, settings: Settings) -> None:
        self._database = database
        self._blobs = blobs
        self._unreferenced = UnreferencedBlobs(database, blobs)
        self._tokens = PlaybackTokens(database, keyring, "replay")
        self._retention = timedelta(seconds=settings.recording_retention_seconds)
        self._writing: set[str] = set()
        self.assets = Assets(database, blobs, keyring, self._retention)

    async def begin(self, project_id: str, session_id: str) -> str:
        """Open a live period, and answer its ID."""
        period_id = new_uuid()
        await self._save(periods.c.session_id == session_id)  # One that a crash left open.
        async with self._database.transaction(lock=None) as transaction:
            period = {"id": period_id, "project_id": project_id, "session_id": session_id}
            await transaction.execute(insert(periods).values(**period, started_at=now()))
        self._writing.add(period_id)
        return period_id

    async def append(self, period_id: str, number: int, lines: bytes) -> None:
        """Stores one segment of a recording. `lines` are JSON events, each ended by a newline."""
        key = await write_lines(self._blobs, self._unreferenced, lines)
        async with self._database.transaction(lock=None) as transaction:
            await self._unreferenced.claim(transaction, key)
            segment = {"period_id": period_id, "number": number, "blob_key": key}
            await transaction.execute(insert(segments).values(**segment, events=lines.count(b"\n")))

    async def finish(self, period_id: str) -> None:
        try:
            await self._save(periods.c.id == period_id)
        finally:
            self._writing.discard(period_id)

    async def recorded(self, session_ids: Collection[str]) -> set[str]:
        """Those that have a saved recording."""
        query = select(periods.c.session_id).distinct().join(segments).join(sessions, _ITS_SESSION)
        found = await self._database.rows(query.where(periods.c.session_id.in_(session_ids), self._kept()))
        return {row.session_id for row in found}

    async def await_saving(self, session_id: str) -> None:
        """Waits for a recording's last events to be stored.

        A session is shown as released or hibernated a moment before its last events are stored.
        """
        query = select(sessions.c.state).join(periods, _ITS_SESSION)
        deadline = time.monotonic() + _SAVE_SECONDS
        while row := await self._database.row(query.where(sessions.c.id == session_id, _UNSAVED)):
            if row.state not in (State.HIBERNATED, State.ENDED):
                raise RECORDING(f"Session {session_id} is being recorded. Release or hibernate it first.")
            if time.monotonic() > deadline:
                raise RECORDING(f"The recording of session {session_id} is being saved.", retry_after=5)
            await asyncio.sleep(_POLL_SECONDS)

    async def page(self, session_id: str, pointer: str | None = None, limit: int | None = None) -> Page:
        """Where the saved events are, from `pointer` on."""
        query = select(segments).join(periods).join(sessions, _ITS_SESSION)
        query = query.where(periods.c.session_id == session_id, self._kept())
        rows = await self._database.rows(query.order_by(periods.c.started_at, segments.c.number))
        if not rows:
            raise NOT_FOUND(f"Session {session_id} has no saved recording, or it has expired.")
        names = [f"{row.period_id}.{row.number}" for row in rows]
        first, start = _locate(pointer, names, [row.events for row in rows]) if pointer else (0, 0)
        left = limit or sum(row.events for row in rows)
        spans = []
        for name, row in zip(names[first:], rows[first:], strict=True):
            if (stop := min(row.events, start + left)) > start:
                spans.append(Span(row.blob_key, range(start, stop)))
            if stop < row.events:
                return Page(spans, f"{name}.{stop}")
            left, start = left - (stop - start), 0
        return Page(spans, None)

    def read(self, page: Page) -> AsyncGenerator[bytes]:
        """Streams a page of events. They come as one JSON array, a segment at a time."""
        return read_array(self._blobs, page.spans)

    def read_assets(self, session_id: str) -> AsyncGenerator[bytes]:
        its_own = (periods.c.session_id == session_id) & exists().where(_ITS_SESSION)
        return self.assets.read(its_own & self._kept())

    def replay_path(self, holder: str, session_id: str) -> str:
        """Whoever has this path can play the recording for an hour, unless `holder` loses their links."""
        return f"/links/replay/{session_id}/{self._tokens.make(holder, session_id, LINK_SECONDS)}"

    async def check_link(self, session_id: str, token: str) -> None:
        if not await self._tokens.fits(session_id, token):
            raise INVALID_LINK("This replay link is wrong or has expired. Open it from the dashboard again.")

    async def sweep(self) -> None:
        without_browser = exists().where(_ITS_SESSION, sessions.c.state.in_((State.HIBERNATED, State.ENDED)))
        await self._save(without_browser & periods.c.id.not_in(self._writing))
        # Only a start that failed leaves periods behind, so older ones need not be looked at each time.
        erased = (_UNSAVED | (periods.c.saved_at > now() - _RECENTLY)) & ~exists().where(_ITS_SESSION)
        for due in (periods.c.saved_at <= now() - self._retention, erased):
            query = select(periods.c.id).where(due, periods.c.id.not_in(self._writing)).limit(_SWEEP_BATCH)
            skipped = postponed()
            while found := await self._database.rows(query.where(periods.c.id.not_in(skipped))):
                for period in found:
                    if not await attempt(period.id, self._delete(period.id)):
                        skipped.add(period.id)

    def _kept(self) -> ColumnElement[bool]:
        return periods.c.saved_at > now() - self._retention

    async def _save(self, which: ColumnElement[bool]) -> None:
        async with self._database.transaction(lock=None) as transaction:
            await transaction.execute(update(periods).where(which, _UNSAVED).values(saved_at=now()))

    async def _delete(self, period_id: str) -> None:
        async with self._database.transaction(lock="expired recordings") as transaction:
            dropped = delete(segments).where(segments.c.period_id == period_id).returning(segments.c.blob_key)
            keys = [*await transaction.scalars(dropped), *await self.assets.drop(transaction, period_id)]
            await transaction.execute(delete(periods).where(periods.c.id == period_id))
            await self._unreferenced.release(transaction, keys)
        await self._unreferenced.delete(keys)


def _locate(pointer: str, names: list[str], counts: list[int]) -> tuple[int, int]:
    name, _, offset = pointer.rpartition(".")
    if name in names and re.fullmatch("[0-9]{1,9}", offset) and int(offset) < counts[names.index(name)]:
        return names.index(name), int(offset)
    raise INVALID_REQUEST("pointer is not a Next-Cursor of this recording.", param="pointer")
