"""Records the periods in which a browser is awake, and hands them to storage a segment at a time."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from typing import Protocol

import structlog

from tabyard.browser.browser import Browser
from tabyard.browser.video.camera import Camera
from tabyard.browser.video.encoder import FRAME_RATE, VIDEO_FAILED, Clip, Encoder, video_size
from tabyard.browser.video.pictures import LONGEST_FRAME_MS, Pictures
from tabyard.core.errors import STORE_UNAVAILABLE, TOO_LARGE, TabyardError
from tabyard.core.logs import session_subject
from tabyard.core.spec import Dimensions
from tabyard.core.tasks import Tasks
from tabyard.core.timeline import EventKind, EventLevel
from tabyard.page.timeline.buffer import TimelineBuffer

log = structlog.get_logger()

LONGEST_CLIP_SECONDS = 30
_SEGMENT_SECONDS = 3
_FINISH_SECONDS = 20
_ATTEMPTS = 3
_STILL = [LONGEST_FRAME_MS] * LONGEST_CLIP_SECONDS


class VideoStore(Protocol):
    """Keeps one period. Times are milliseconds since it began. A call that failed may be made again."""

    async def begin(self) -> None: ...

    async def append(self, clip: Clip, start: int, end: int) -> None:
        """Raises `too_large` once the video is full, having kept what fitted."""

    async def extend(self, end: int) -> None:
        """Plays the last clip until `end`, over and over if need be. It raises as `append` does."""

    async def finish(self, cut: str | None) -> None:
        """`cut` says why the video stops before the period did."""


class VideoRecorder:
    def __init__(
        self,
        browser: Browser,
        encoder: Encoder,
        new_period: Callable[[], VideoStore],
        timeline: TimelineBuffer | None,
        report_loss: Callable[[str], Awaitable[None]],
    ) -> None:
        camera, size = Camera(browser.tabs), video_size(browser.spec.dimensions)
        self._begin: Callable[[], Period] = lambda: Period(
            camera, encoder, size, new_period(), timeline, report_loss
        )
        self._period: Period | None = None

    def start(self) -> None:
        self._period = self._period or self._begin()

    async def stop(self, *, browser_runs: bool) -> None:
        period, self._period = self._period, None
        if period:
            await period.stop(browser_runs=browser_runs)


class Period:
    def __init__(
        self,
        camera: Camera,
        encoder: Encoder,
        size: Dimensions,
        store: VideoStore,
        timeline: TimelineBuffer | None,
        report_loss: Callable[[str], Awaitable[None]],
    ) -> None:
        self._camera = camera
        self._encoder = encoder
        self._size = size
        self._store = store
        self._timeline = timeline
        self._report_loss = report_loss
        self._log = log.bind(**session_subject())
        self._pictures = Pictures()
        self._still: bytes | None = None
        self._began = time.monotonic()
        self._end: int | None = None
        self._ended = asyncio.Event()
        self._tasks = Tasks()
        self._filming = self._tasks.spawn(camera.run(lambda jpeg: self._pictures.add(self._now(), jpeg)))
        self._tasks.spawn(self._record())

    async def stop(self, *, browser_runs: bool) -> None:
        """Returns once the last segment is stored, or has been given up."""
        if browser_runs and not self._filming.done():
            await self._camera.catch_up()
        self._filming.cancel()
        self._end = self._now() + 1000 // FRAME_RATE
        self._ended.set()
        await self._tasks.drain(_FINISH_SECONDS)

    def _now(self) -> int:
        return round((time.monotonic() - self._began) * 1000)

    async def _record(self) -> None:
        try:
            cut = await self._store_segments()
        except Exception:
            self._log.exception("video failed")
            cut = "There was a fault in the server. Its log has the details."
        finally:
            self._filming.cancel()
        if cut:
            self._log.warning("video cut short", reason=cut)
            self._tell(EventLevel.ERROR, f"The video stops here. {cut}")
        await self._store.finish(cut)

    async def _store_segments(self) -> str | None:
        """Answers why it stopped early, if it did. While storage is away, the pictures wait."""
        failures = 0
        while True:
            is_last = self._end is not None
            try:
                await self._store.begin()
                await self._store_until(self._end or self._now())
            except TabyardError as error:
                failures += error.kind is VIDEO_FAILED or is_last
                if error.kind is STORE_UNAVAILABLE and failures == _ATTEMPTS:
                    await self._report_loss(f"The video was cut short. {error.message}")
                if error.kind is TOO_LARGE or failures == _ATTEMPTS:
                    return error.message
                self._log.warning("video segment not stored", reason=error.message)
            else:
                failures = 0
                if is_last:
                    return None if self._pictures.start else "The browser drew no picture."
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._ended.wait(), _SEGMENT_SECONDS)

    async def _store_until(self, moment: int) -> None:
        pictures = self._pictures
        while pictures.start < moment:
            end = min(moment, pictures.start + LONGEST_CLIP_SECONDS * 1000)
            if not (frames := pictures.frames_until(end)):
                return
            await self._store_frames(frames, pictures.start, end)
            pictures.drop_until(end)
        if pictures.were_thinned:
            pictures.were_thinned = False
            self._tell(
                EventLevel.WARNING, "The video has fewer frames here: encoding or storage fell behind."
            )

    async def _store_frames(self, frames: list[tuple[bytes, int]], start: int, end: int) -> None:
        """A page that stays still is encoded once, and after that only the time is stored."""
        pictures, durations = [picture for picture, _ in frames], [duration for _, duration in frames]
        only = pictures[0] if len(set(pictures)) == 1 else None
        if only and only == self._still:
            await self._store.extend(end)
            return
        # The first segment has a fixed length, so that a live playlist has one to list.
        still = only if start and self._end is None else None
        clip = await self._encoder.encode(
            [only] if only else pictures, _STILL if still else durations, self._size
        )
        await self._store.append(clip, start, end)
        self._still = still

    def _tell(self, level: EventLevel, text: str) -> None:
        if self._timeline and self._end is None:
            self._timeline.add(EventKind.SESSION, level, text)
