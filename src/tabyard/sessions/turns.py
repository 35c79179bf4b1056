"""One change at a time for each session, name or key."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from weakref import WeakValueDictionary

from tabyard.core.errors import ErrorCode

SESSION_BUSY = ErrorCode("session_busy", 409, "Another change to the session is under way.", retryable=True)
WAIT_SECONDS = 150  # Longer than a save and a start together.


class Turns:
    def __init__(self) -> None:
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def is_taken(self, name: str) -> bool:
        lock = self._locks.get(name)
        return lock is not None and lock.locked()

    @contextlib.asynccontextmanager
    async def take(self, name: str) -> AsyncIterator[None]:
        lock = self._locks.setdefault(name, asyncio.Lock())
        try:
            async with asyncio.timeout(WAIT_SECONDS):
                await lock.acquire()
        except TimeoutError:
            raise SESSION_BUSY(f"An earlier call has not finished in {WAIT_SECONDS} s.") from None
        try:
            yield
        finally:
            lock.release()
