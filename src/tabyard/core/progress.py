"""A time limit for work of any size: it runs out only when the work stops making progress."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from contextvars import ContextVar

LONGEST_SECONDS = 840
"""Even work that makes progress ends here, a little before a gateway gives up on its node."""

_listeners: ContextVar[tuple[Callable[[], None], ...]] = ContextVar("progress", default=())


def progressed() -> None:
    """Tells each `stall_timeout` around the caller that a step is done. A thread may call it too."""
    for listener in _listeners.get():
        listener()


@contextlib.asynccontextmanager
async def stall_timeout(seconds: float) -> AsyncIterator[None]:
    """Like `asyncio.timeout`, except that each `progressed` starts the time again."""
    loop = asyncio.get_running_loop()
    began = latest = loop.time()

    timer: asyncio.TimerHandle

    def note() -> None:
        nonlocal latest
        latest = loop.time()

    def check() -> None:
        nonlocal timer
        if (left := min(latest + seconds, began + LONGEST_SECONDS) - loop.time()) > 0:
            timer = loop.call_later(left, check)
        else:
            timeout.reschedule(0)

    async with asyncio.timeout(None) as timeout:
        timer = loop.call_later(seconds, check)
        token = _listeners.set((*_listeners.get(), note))
        try:
            yield
        finally:
            _listeners.reset(token)
            timer.cancel()
