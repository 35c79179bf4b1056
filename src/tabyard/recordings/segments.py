"""A segment is a few seconds of a recording: a version byte, then zlib over one JSON event a line."""

import zlib
from dataclasses import dataclass

from tabyard.store.sealing import DATA_DAMAGED

_VERSION = b"\x01"


@dataclass(frozen=True)
class Span:
    """Some of a segment's events."""

    blob_key: str
    start: int
    stop: int


def pack(lines: bytes) -> bytes:
    return _VERSION + zlib.compress(lines, 3)


def unpack(packed: bytes, span: Span) -> bytes:
    """The span's events, with commas between them."""
    if packed[:1] != _VERSION:
        raise DATA_DAMAGED("The recording was written by a newer Tabyard.")
    return b",".join(zlib.decompress(packed[1:]).split(b"\n")[span.start : span.stop])
