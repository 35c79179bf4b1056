"""Stores, serves and expires recordings."""

import asyncio
import hmac
import re
import time
from collections.abc import AsyncGenerator, AsyncIterator, Collection
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import ColumnElement, delete, exists, insert, select, update

from tabyard.core.errors import INVALID_LINK, INVALID_REQUEST, NOT_FOUND, ErrorCode
from tabyard.core.ids import new_uuid, now
from tabyard.core.settings import Settings
from tabyard.core.states import State
from tabyard.recordings.segments import Span, pack, unpack
from tabyard.store.blobs import Blobs
from tabyard.store.database import Database
from tabyard.store.keyring import Keyring
from tabyard.store.loose import LooseBlobs
from tabyard.store.tables.recordings import recording_periods as periods
from tabyard.store.tables.recordings import recording_segments as segments
from tabyard.store.tables.sessions import sessions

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
        self._loose = LooseBlobs(database, blobs)
        self._keyring = keyring
        self._retention = timedelta(seconds=settings.recording_retention_seconds)
        self._writing: set[str] = set()

    async def begin(self, project_id: str, session_id: str) -> str:
        """Open a live period, and answer its ID."""
        period_id = new_uuid()
        await self._save(periods.c.session_id == session_id)  # One that a crash left open.
        async with self._database.transaction() as transaction:
            period = {"id": period_id, "project_id": project_id, "session_id": session_id}
            await transaction.execute(insert(periods).values(**period, started_at=now()))
        self._writing.add(period_id)
        return period_id

    async def append(self, period_id: str, number: int, lines: bytes) -> None:
        """`lines` are JSON events, each ended by a newline."""

        async def packed() -> AsyncIterator[bytes]:
            yield await asyncio.to_thread(pack, lines)

        key = f"recordings/{new_uuid()}"
        await self._loose.announce(key)
        await self._blobs.put(key, packed())
        async with self._database.transaction(alone=False) as transaction:
            await self._loose.claim(transaction, key)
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
        """A session is shown as released or hibernated a moment before its last events are stored."""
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
                spans.append(Span(row.blob_key, start, stop))
            if stop < row.events:
                return Page(spans, f"{name}.{stop}")
            left, start = left - (stop - start), 0
        return Page(spans, None)

    async def read(self, page: Page) -> AsyncGenerator[bytes]:
        """One JSON array, a segment at a time."""
        for index, span in enumerate(page.spans):
            packed = b"".join([chunk async for chunk in self._blobs.get(span.blob_key)])
            yield (b"," if index else b"[") + await asyncio.to_thread(unpack, packed, span)
        yield b"]"

    def replay_path(self, session_id: str) -> str:
        """Whoever has this path can play the recording for an hour."""
        expiry = str(int(now().timestamp()) + LINK_SECONDS)
        return f"/links/replay/{session_id}/{self._token(session_id, expiry)}"

    def check_link(self, session_id: str, token: str) -> None:
        expiry = token.partition(".")[0]
        signed = token.isascii() and hmac.compare_digest(token, self._token(session_id, expiry))
        if not signed or int(expiry) < now().timestamp():
            raise INVALID_LINK("This replay link is wrong or has expired. Open it from the dashboard again.")

    async def sweep(self) -> None:
        put_away = exists().where(_ITS_SESSION, sessions.c.state.in_((State.HIBERNATED, State.ENDED)))
        await self._save(put_away & periods.c.id.not_in(self._writing))
        # A session is erased only as it starts, so older periods need not be looked at each time.
        erased = (_UNSAVED | (periods.c.saved_at > now() - _RECENTLY)) & ~exists().where(_ITS_SESSION)
        for due in (periods.c.saved_at <= now() - self._retention, erased):
            query = select(periods.c.id).where(due, periods.c.id.not_in(self._writing)).limit(_SWEEP_BATCH)
            while found := await self._database.rows(query):
                for period in found:
                    await self._delete(period.id)

    def _token(self, session_id: str, expiry: str) -> str:
        return f"{expiry}.{self._keyring.sign('replay', session_id, expiry)}"

    def _kept(self) -> ColumnElement[bool]:
        return periods.c.saved_at > now() - self._retention

    async def _save(self, which: ColumnElement[bool]) -> None:
        async with self._database.transaction() as transaction:
            await transaction.execute(update(periods).where(which, _UNSAVED).values(saved_at=now()))

    async def _delete(self, period_id: str) -> None:
        async with self._database.transaction() as transaction:
            dropped = delete(segments).where(segments.c.period_id == period_id).returning(segments.c.blob_key)
            keys = list(await transaction.scalars(dropped))
            await transaction.execute(delete(periods).where(periods.c.id == period_id))
            await self._loose.release(transaction, keys)
        await self._loose.delete(keys)


def _locate(pointer: str, names: list[str], counts: list[int]) -> tuple[int, int]:
    name, _, offset = pointer.rpartition(".")
    if name in names and re.fullmatch("[0-9]{1,9}", offset) and int(offset) < counts[names.index(name)]:
        return names.index(name), int(offset)
    raise INVALID_REQUEST("pointer is not a Next-Cursor of this recording.", param="pointer")
