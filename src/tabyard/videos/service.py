"""Finds, reads, links to and expires videos. It needs no ffmpeg, so a gateway serves them by itself."""

import asyncio
import time
from collections.abc import AsyncGenerator, Sequence
from datetime import timedelta
from typing import Any

from sqlalchemy import Row, Select, delete, exists, select

from tabyard.accounts.links import PlaybackTokens
from tabyard.browser.video.encoder import VIDEO_FAILED, Track
from tabyard.core.errors import INVALID_LINK, NOT_FOUND, ErrorCode
from tabyard.core.ids import now
from tabyard.core.jobs import attempt, postponed
from tabyard.core.settings import Settings
from tabyard.core.states import State
from tabyard.store.blobs import Blobs
from tabyard.store.database import Database
from tabyard.store.keyring import Keyring
from tabyard.store.tables.sessions import sessions
from tabyard.store.tables.videos import video_periods as periods
from tabyard.store.tables.videos import video_segments as segments
from tabyard.store.unreferenced import UnreferencedBlobs
from tabyard.videos import mp4
from tabyard.videos.model import Mp4, Part, Period, Video
from tabyard.videos.segments import runs, unpack_blob
from tabyard.videos.writing import PeriodWriter

VIDEO_PENDING = ErrorCode(
    "video_pending", 409, "The video's first seconds are not stored yet.", retryable=True
)
_LINK_SECONDS = 3600
_WRITE_SECONDS = 10
"""A period that is being recorded is written to more often than this."""
_POLL_SECONDS = 0.1
_SWEEP_BATCH = 1000
_UNFINISHED = "Its last seconds were not stored: the server stopped, or storage was away."
# The ID of a session that was erased may be taken again.
_ITS_SESSION = (
    (sessions.c.id == periods.c.session_id)
    & (sessions.c.project_id == periods.c.project_id)
    & (sessions.c.created_at <= periods.c.started_at)
)


class Videos:
    def __init__(self, database: Database, blobs: Blobs, keyring: Keyring, settings: Settings) -> None:
        self._database = database
        self._blobs = blobs
        self._unreferenced = UnreferencedBlobs(database, blobs)
        self._tokens = PlaybackTokens(database, keyring, "video")
        self._max_mb = settings.max_video_mb
        self._retention = timedelta(seconds=settings.recording_retention_seconds)

    def new_period(self, project_id: str, session_id: str) -> PeriodWriter:
        return PeriodWriter(self._database, self._blobs, self._max_mb, project_id, session_id)

    async def get(self, session_id: str) -> Video:
        """What is stored. It waits a moment for a video's first seconds, and for its last."""
        deadline = time.monotonic() + _WRITE_SECONDS
        while True:
            awake = select(sessions.c.id).filter_by(id=session_id, state=State.AWAKE)
            is_awake = await self._database.row(awake) is not None
            rows = await self._database.rows(
                self._kept(select(periods), session_id).order_by(periods.c.started_at)
            )
            is_growing = is_awake and not (rows and rows[-1].cut)
            if not _is_write_due(rows, is_growing) or time.monotonic() > deadline:
                break
            await asyncio.sleep(_POLL_SECONDS)
        if not (rows or is_growing):
            raise NOT_FOUND(f"Session {session_id} has no stored video, or it has expired.")
        reasons = [row.cut if row.finished else _UNFINISHED for row in (rows[:-1] if is_growing else rows)]
        cuts = list(dict.fromkeys(filter(None, reasons)))
        stored = [row for row in rows if row.duration_ms]
        if not stored and is_growing:
            raise VIDEO_PENDING(f"The video of session {session_id} has only just begun.", retry_after=3)
        if not stored:
            raise VIDEO_FAILED(" ".join([f"Session {session_id} has no video.", *cuts]))
        placed, start = [], 0
        for row in stored:
            placed.append(Period(row.id, row.started_at, start, row.duration_ms))
            start += row.duration_ms
        track = Track(stored[0].width, stored[0].height, stored[0].codec_config)
        return Video(track, placed, [f"The video was cut short. {cut}" for cut in cuts], is_growing)

    async def parts(self, video: Video, until_ms: int | None = None) -> list[Part]:
        query = select(segments).where(segments.c.period_id.in_([period.id for period in video.periods]))
        rows = await self._database.rows(query.order_by(segments.c.start_ms))
        parts = await asyncio.to_thread(_lay_out, video, rows, until_ms or video.duration_ms)
        if not parts:
            raise NOT_FOUND("The video has expired.")
        return parts

    async def file(self, video: Video, until_ms: int | None = None) -> Mp4:
        return await asyncio.to_thread(Mp4, video.track, await self.parts(video, until_ms))

    async def read(self, file: Mp4, start: int, stop: int) -> AsyncGenerator[bytes]:
        """Streams a range of the file's bytes."""
        header, key, frames = file.header[start:stop], None, b""
        for blob_key, wanted in file.slices(start, stop):
            if blob_key != key:
                key, frames = blob_key, await self._frames(blob_key)
            yield header + frames[wanted]
            header = b""
        yield header

    async def fragment(
        self, session_id: str, period_id: str, segment_ms: int, start_ms: int, duration_ms: int
    ) -> bytes:
        """One of a playlist's segments."""
        query = select(segments).filter_by(period_id=period_id, start_ms=segment_ms).join(periods)
        if (row := await self._database.row(self._kept(query, session_id))) is None:
            raise NOT_FOUND("The video has no such segment, or it has expired.")
        run = next(runs(row.frames, duration_ms))
        return mp4.fragment_header(run, start_ms) + (await self._frames(row.blob_key))[: sum(run.sizes)]

    def token(self, holder: str, session_id: str, video: Video) -> str:
        """Whoever has it can begin to play the video within an hour, unless `holder` loses their links."""
        return self._tokens.make(holder, session_id, _LINK_SECONDS + video.duration_ms // 1000)

    async def check_token(self, session_id: str, token: str) -> None:
        if not await self._tokens.fits(session_id, token):
            raise INVALID_LINK("This video link is wrong or has expired. Ask for a new one.")

    async def sweep(self) -> None:
        is_written = ~periods.c.finished & exists().where(_ITS_SESSION, sessions.c.state == State.AWAKE)
        expired = (
            (periods.c.saved_at <= now() - self._retention) & ~is_written & periods.c.id.not_in(postponed())
        )
        for period in await self._database.rows(select(periods.c.id).where(expired).limit(_SWEEP_BATCH)):
            await attempt(period.id, self._delete(period.id))

    def _kept(self, query: Select[Any], session_id: str) -> Select[Any]:
        is_kept = (periods.c.session_id == session_id) & (periods.c.saved_at > now() - self._retention)
        return query.join(sessions, _ITS_SESSION).where(is_kept)

    async def _frames(self, blob_key: str) -> bytes:
        return unpack_blob(b"".join([chunk async for chunk in self._blobs.get(blob_key)]))

    async def _delete(self, period_id: str) -> None:
        async with self._database.transaction(lock=None) as transaction:
            dropped = delete(segments).filter_by(period_id=period_id).returning(segments.c.blob_key)
            keys = list(await transaction.scalars(dropped))
            await self._unreferenced.release(transaction, keys)
            await transaction.execute(delete(periods).filter_by(id=period_id))
        await self._unreferenced.delete(keys)


def _is_write_due(rows: Sequence[Row[Any]], is_growing: bool) -> bool:
    if is_growing:
        return not any(row.duration_ms for row in rows)
    # A session is shown as released a moment before its last segment is stored.
    return any(
        not row.finished and now() - row.saved_at < timedelta(seconds=_WRITE_SECONDS) for row in rows[-1:]
    )


def _lay_out(video: Video, rows: Sequence[Row[Any]], until_ms: int) -> list[Part]:
    """The rows may be newer than `video`, whose length decides."""
    by_id = {period.id: period for period in video.periods}
    parts = []
    for row in rows:
        period = by_id[row.period_id]
        start = period.start_ms + row.start_ms
        end = min(start + row.duration_ms, period.start_ms + period.duration_ms, until_ms)
        for run in runs(row.frames, max(0, end - start)):
            parts.append(Part(period, row.start_ms, row.blob_key, start, run))
            start += sum(run.durations)
    return sorted(parts, key=lambda part: part.start_ms)
