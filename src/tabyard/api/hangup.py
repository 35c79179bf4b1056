"""Cancels a request's work when its caller disconnects, as Steel's SDKs do before they retry."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

from starlette.requests import ClientDisconnect, Request

T = TypeVar("T")


async def unless_hung_up(request: Request, awaitable: Awaitable[T]) -> T:
    """Await work, but cancel it and let it unwind if the caller disconnects.

    This discards whatever is unread of the request's body.
    """
    work = asyncio.ensure_future(awaitable)
    hangup = asyncio.create_task(_wait_for_hangup(request))
    try:
        await asyncio.wait([work, hangup], return_when=asyncio.FIRST_COMPLETED)
    finally:
        hangup.cancel()
        if work.cancel():
            await asyncio.wait([work])
    if work.cancelled() and hangup.done():
        raise hangup.exception() or ClientDisconnect()
    return work.result()


async def _wait_for_hangup(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
