"""Breaks off a download once the link that began it is withdrawn."""

import asyncio
import time
from collections.abc import AsyncIterable, AsyncIterator
from typing import TypeVar

from fastapi import Response
from fastapi.responses import StreamingResponse

from tabyard.api.services import Services

T = TypeVar("T")
_RECHECK_SECONDS = 1


def until_withdrawn(response: Response, services: Services, holder: str | None) -> Response:
    """A player may read one answer for as long as it plays."""

    async def checked(chunks: AsyncIterable[T]) -> AsyncIterator[T]:
        checked_at = time.monotonic()
        async for chunk in chunks:
            if time.monotonic() - checked_at >= _RECHECK_SECONDS:
                # Shielded, since hanging up must not cancel a query midway.
                await asyncio.shield(services.accounts.link_holders.require(holder))
                checked_at = time.monotonic()
            yield chunk

    if isinstance(response, StreamingResponse):
        response.body_iterator = checked(response.body_iterator)
    return response
