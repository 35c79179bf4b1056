"""Stores one period of a session's video, within the room that its earlier periods have left."""

import bisect
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

from sqlalchemy import delete, func, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.browser.video.encoder import Clip
from tabyard.core.errors import TOO_LARGE
from tabyard.core.ids import new_uuid, now
from tabyard.core.settings import MB
from tabyard.store.blobs import Blobs
from tabyard.store.database import Database, upsert
from tabyard.store.tables.videos import video_periods as periods
from tabyard.store.tables.videos import video_segments as segments
from tabyard.store.unreferenced import UnreferencedBlobs
from tabyard.videos import mp4
from tabyard.videos.segments import pack_blob, pack_frames, runs

MAX_HOURS = 24
MAX_DURATION_MS = MAX_HOURS * 3_600_000


class PeriodWriter:
    def __init__(
        self, database: Database, blobs: Blobs, max_mb: int, project_id: str, session_id: str
    ) -> None:
        self._database = database
        self._blobs = blobs
        self._unreferenced = UnreferencedBlobs(database, blobs)
        self._max_mb = max_mb
        self._id = new_uuid()
        self._row = {"id": self._id, "project_id": project_id, "session_id": session_id, "started_at": now()}
        self._of_session = (periods.c.project_id == project_id) & (periods.c.session_id == session_id)
        self._has_begun = False
        self._room = self._room_ms = 0
        self._last = _Segment(b"", 0, 0)
        self._size = 0

    async def begin(self) -> None:
        if self._has_begun:
            return
        totals = (func.coalesce(func.sum(column), 0) for column in (periods.c.size, periods.c.duration_ms))
        empty = {"saved_at": now(), "finished": False, "size": 0, "duration_ms": 0}
        async with self._database.transaction(lock=None) as transaction:
            await upsert(transaction, periods, self._row | empty, saved_at=now())
            size, duration = (await transaction.execute(select(*totals).where(self._of_session))).one()
        self._room = self._max_mb * MB - mp4.HEADER_BYTES - int(size)
        self._room_ms = MAX_DURATION_MS - int(duration)
        self._has_begun = True

    async def append(self, clip: Clip, start: int, end: int) -> None:
        async def blob() -> AsyncIterator[bytes]:
            yield pack_blob(clip)

        segment = _Segment(pack_frames(clip), start, self._size)
        if (kept := self._fitting(segment, end)) > start:
            key, track = f"videos/{new_uuid()}", clip.track
            await self._unreferenced.announce(key)
            await self._blobs.put(key, blob())
            row = {"period_id": self._id, "start_ms": start, "frames": segment.frames, "blob_key": key}
            async with self._database.transaction(lock=None) as transaction:
                await self._unreferenced.claim(transaction, key)
                # A write that seemed to fail may have been committed.
                await self._end_last(transaction, start)
                earlier = delete(segments).filter_by(period_id=self._id, start_ms=start)
                replaced = await transaction.scalars(earlier.returning(segments.c.blob_key))
                await self._unreferenced.release(transaction, list(replaced))
                await transaction.execute(insert(segments).values(**row, duration_ms=kept - start))
                await self._save(
                    transaction,
                    size=segment.size_until(kept),
                    duration_ms=kept,
                    width=track.width,
                    height=track.height,
                    codec_config=track.config,
                )
            self._last, self._size = segment, segment.size_until(kept)
        self._require_all(kept, end)

    async def extend(self, end: int) -> None:
        segment = self._last
        kept = self._fitting(segment, end)
        async with self._database.transaction(lock=None) as transaction:
            await self._end_last(transaction, kept)
            await self._save(transaction, size=segment.size_until(kept), duration_ms=kept)
        self._size = segment.size_until(kept)
        self._require_all(kept, end)

    async def finish(self, cut: str | None) -> None:
        await self.begin()
        async with self._database.transaction(lock=None) as transaction:
            await self._save(transaction, finished=True, cut=cut)

    def _fitting(self, segment: "_Segment", end: int) -> int:
        """The latest moment, up to `end`, until which the segment can play within the limits."""
        end = max(segment.start, min(end, self._room_ms))
        if segment.size_until(end) <= self._room:
            return end
        return segment.start + bisect.bisect(
            range(segment.start + 1, end), self._room, key=segment.size_until
        )

    def _require_all(self, kept: int, end: int) -> None:
        if kept < end:
            limit = f"{MAX_HOURS} hours" if kept >= self._room_ms else f"{self._max_mb} MB (--max-video-mb)"
            raise TOO_LARGE(f"It reached the limit of {limit}.")

    async def _end_last(self, transaction: AsyncConnection, end: int) -> None:
        row = update(segments).filter_by(period_id=self._id, start_ms=self._last.start)
        await transaction.execute(row.values(duration_ms=end - self._last.start))

    async def _save(self, transaction: AsyncConnection, **values: Any) -> None:
        await transaction.execute(update(periods).filter_by(id=self._id).values(**values, saved_at=now()))


@dataclass(frozen=True)
class _Segment:
    frames: bytes
    start: int
    size_before: int

    def size_until(self, end: int) -> int:
        """The size of the period, if it ended then."""
        return self.size_before + sum(map(mp4.file_bytes, runs(self.frames, end - self.start)))
