"""The blobs of a recording: a version byte, then zlib over one JSON object a line."""

import asyncio
import zlib
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Sequence
from dataclasses import dataclass

from tabyard.core.ids import new_uuid
from tabyard.store.blobs import Blobs
from tabyard.store.sealing import DATA_DAMAGED
from tabyard.store.unreferenced import UnreferencedBlobs

_VERSION = b"\x01"


@dataclass(frozen=True)
class Span:
    """Some of a blob's lines."""

    blob_key: str
    lines: Sequence[int]


async def write_lines(blobs: Blobs, unreferenced: UnreferencedBlobs, lines: bytes) -> str:
    """Answers the new blob's key, which the caller has to claim."""

    async def packed() -> AsyncIterator[bytes]:
        yield _VERSION + await asyncio.to_thread(zlib.compress, lines, 3)

    key = f"recordings/{new_uuid()}"
    await unreferenced.announce(key)
    await blobs.put(key, packed())
    return key


async def read_array(blobs: Blobs, spans: Iterable[Span]) -> AsyncGenerator[bytes]:
    """Streams the lines as one JSON array, a blob at a time."""
    begun = False
    for span in spans:
        packed = b"".join([chunk async for chunk in blobs.get(span.blob_key)])
        yield (b"," if begun else b"[") + await asyncio.to_thread(_unpack, packed, span)
        begun = True
    yield b"]" if begun else b"[]"


def _unpack(packed: bytes, span: Span) -> bytes:
    if packed[:1] != _VERSION:
        raise DATA_DAMAGED("The recording was written by a newer Tabyard.")
    lines = zlib.decompress(packed[1:]).split(b"\n")
    return b",".join(lines[number] for number in span.lines)
