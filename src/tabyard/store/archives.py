"""Stores many files as one blob: a gzipped tar that holds only regular files, by relative path."""

import asyncio
import zlib
from collections.abc import AsyncIterator
from typing import IO

from tabyard.core.progress import progressed
from tabyard.core.saved import STATE_TOO_LARGE
from tabyard.core.settings import MB
from tabyard.store.blobs import Blobs

MAX_EXPANSION = 10
"""Unpacked, an archive may be this many times its size limit."""
MAX_FILES = 100_000
_GZIP = 31
_FASTEST = 1


def too_large(max_bytes: int) -> Exception:
    return STATE_TOO_LARGE(f"The browser's state is over {max_bytes / MB:.0f} MB compressed.")


async def store_compressed(blobs: Blobs, key: str, source: IO[bytes], max_bytes: int) -> int:
    """Store all of `source`, and return its compressed size."""
    compressor = zlib.compressobj(_FASTEST, wbits=_GZIP)

    def next_chunk() -> tuple[bytes, bool]:
        data = source.read(MB)
        return (compressor.compress(data), True) if data else (compressor.flush(), False)

    async def chunks() -> AsyncIterator[bytes]:
        size, more = 0, True
        while more:
            chunk, more = await asyncio.to_thread(next_chunk)
            progressed()
            size += len(chunk)
            if size > max_bytes:
                raise too_large(max_bytes)
            yield chunk

    source.seek(0)
    return await blobs.put(key, chunks())


async def load_compressed(blobs: Blobs, key: str, target: IO[bytes]) -> None:
    """Write a blob's contents to `target`, and rewind it. Only this server's own blobs get this far."""
    decompressor = zlib.decompressobj(_GZIP)

    def write(data: bytes) -> None:
        while data:
            target.write(decompressor.decompress(data, MB))
            data = decompressor.unconsumed_tail

    async for chunk in blobs.get(key):
        await asyncio.to_thread(write, chunk)
        progressed()
    target.write(decompressor.flush())
    target.seek(0)
