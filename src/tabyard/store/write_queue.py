"""Queues the writes that record finished work, so that an outage neither fails nor holds up its answer."""

import asyncio
import itertools
import time
from collections.abc import Awaitable, Callable

import structlog

from tabyard.core.errors import STORE_UNAVAILABLE, TabyardError
from tabyard.core.settings import MB
from tabyard.core.tasks import Tasks

log = structlog.get_logger()

WAIT_SECONDS = 1
"""How long an answer waits for a write, so that a client ordinarily reads what it has just caused."""
BLOB_WAIT_SECONDS = 5
_FLUSH_SECONDS = 10
_GIVE_UP_SECONDS = 3600
_LONGEST_PAUSE = 1

Written = asyncio.Future[bool]
"""True once the write is made, and false if it was dropped. It never raises."""


class WriteQueue:
    def __init__(self, max_writes: int = 20_000, max_bytes: int = 128 * MB) -> None:
        self.dropped = 0
        self._max_writes = max_writes
        self._max_bytes = max_bytes
        self._writes = 0
        self._bytes = 0
        self._last: dict[str, Written] = {}
        self._tasks = Tasks()

    def require_room(self) -> None:
        """Refuses new work while half of the queue is still free for the work in flight."""
        if self._writes >= self._max_writes // 2:
            raise STORE_UNAVAILABLE("Too many writes are waiting for the database. Try again.", retry_after=5)

    def add(
        self, what: str, write: Callable[[], Awaitable[object]], *, order: str | None = None, size: int = 0
    ) -> Written:
        """Runs `write` until it gets through, so it must be safe to repeat after a retryable error.

        Writes with the same `order` run one after another. `size` is the bytes of a large value it holds.
        """
        if self._writes >= self._max_writes or self._bytes + size > self._max_bytes:
            log.error("write dropped", what=what, reason="The queue is full.")
            self.dropped += 1
            dropped: Written = asyncio.Future()
            dropped.set_result(False)
            return dropped

        def forget(done: Written) -> None:
            self._writes, self._bytes = self._writes - 1, self._bytes - size
            self.dropped += done.cancelled() or not done.result()
            if order and self._last.get(order) is done:
                del self._last[order]

        self._writes, self._bytes = self._writes + 1, self._bytes + size
        written = self._tasks.spawn(_keep_trying(what, write, self._last.get(order or "")))
        written.add_done_callback(forget)
        if order:
            self._last[order] = written
        return written

    async def flush(self) -> None:
        await self._tasks.drain(timeout=_FLUSH_SECONDS)


async def briefly(written: Written, seconds: float = WAIT_SECONDS) -> bool | None:
    """Waits a moment for a write. None means that it is still queued."""
    await asyncio.wait([written], timeout=seconds)
    return (not written.cancelled() and written.result()) if written.done() else None


async def _keep_trying(what: str, write: Callable[[], Awaitable[object]], earlier: Written | None) -> bool:
    deadline = time.monotonic() + _GIVE_UP_SECONDS
    try:
        if earlier:
            await asyncio.wait([earlier])
        for attempt in itertools.count(1):
            try:
                await write()
                break
            except TabyardError as error:
                if not error.kind.retryable or time.monotonic() > deadline:
                    raise
                if attempt == 1:
                    log.warning("write delayed", what=what, reason=error.message)
            await asyncio.sleep(min(0.1 * attempt, _LONGEST_PAUSE))
    except asyncio.CancelledError:
        log.error("write dropped", what=what, reason="The server is stopping.")
        raise
    except Exception:
        log.exception("write dropped", what=what)
        return False
    return True
