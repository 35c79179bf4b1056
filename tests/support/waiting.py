"""Waiting for conditions, never for time."""

import asyncio
import inspect
import time

PATIENCE = 45


async def until(condition, what="the condition"):
    """Returns the first true value of `condition`, which may be a coroutine function."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        value = condition()
        if value := (await value if inspect.isawaitable(value) else value):
            return value
        await asyncio.sleep(0.03)
    raise AssertionError(f"Gave up waiting for {what}")
