"""Streams answers while they are read from the blob store."""

import contextlib
from collections.abc import AsyncGenerator, AsyncIterator

from fastapi.responses import StreamingResponse

from tabyard.recordings.service import Page, Recordings


async def begun(chunks: AsyncGenerator[bytes]) -> AsyncIterator[bytes]:
    """Reads the first chunk now, so that damage which is met this early can still be answered as an error."""
    first = await anext(chunks)

    async def whole() -> AsyncIterator[bytes]:
        async with contextlib.aclosing(chunks):
            yield first
            async for chunk in chunks:
                yield chunk

    return whole()


async def events_answer(recordings: Recordings, page: Page) -> StreamingResponse:
    headers = {"Cache-Control": "private, no-store"}
    if page.next_pointer:
        headers["Next-Cursor"] = page.next_pointer
    return StreamingResponse(
        await begun(recordings.read(page)), media_type="application/json", headers=headers
    )
