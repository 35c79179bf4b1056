"""Waiting for conditions, never for time."""

import asyncio
import inspect
import time

PATIENCE = 45


async def until(condition, what="the condition"):
    """Returns the first true value of `condition`, which may be a coroutine function."""
    began = time.monotonic()
    while (waited := time.monotonic() - began) < PATIENCE:
        value = condition()
        if value := (await value if inspect.isawaitable(value) else value):
            return value
        # Each look costs processor time that the awaited work needs, so a long wait looks less often.
        await asyncio.sleep(min(0.02 + waited / 5, 0.2))
    raise AssertionError(f"Gave up waiting for {what}")
