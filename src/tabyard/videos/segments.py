"""The stored form of a segment, and how it plays.

Its blob is a version byte and then its clip's frames. Its row has each frame's size and duration, so that a
file can be laid out before any blob is read. A segment that lasts longer than its clip repeats it.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

from tabyard.browser.video.encoder import Clip
from tabyard.store.sealing import DATA_DAMAGED

_VERSION = b"\x01"
_FRAME = struct.Struct(">II")


@dataclass(frozen=True)
class Run:
    """One playing of a clip from its start, to its end or to the segment's."""

    sizes: list[int]
    durations: list[int]
    is_whole: bool


def pack_blob(clip: Clip) -> bytes:
    return b"".join([_VERSION, *clip.frames])


def unpack_blob(blob: bytes) -> bytes:
    if blob[:1] != _VERSION:
        raise DATA_DAMAGED("The video was written by a newer Tabyard.")
    return blob[1:]


def pack_frames(clip: Clip) -> bytes:
    return b"".join(map(_FRAME.pack, map(len, clip.frames), clip.durations))


def runs(frames: bytes, duration: int) -> Iterator[Run]:
    """What plays in the first `duration` milliseconds of a segment."""
    sizes, durations = map(list, zip(*_FRAME.iter_unpack(frames), strict=True))
    repeats, left = divmod(duration, sum(durations))
    yield from [Run(sizes, durations, is_whole=True)] * repeats
    shown = []
    for each in durations:
        if left > 0:
            shown.append(min(each, left))
        left -= each
    if shown:
        yield Run(sizes[: len(shown)], shown, is_whole=False)
