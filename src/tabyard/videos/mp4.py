"""Writes the MP4 boxes that go around stored frames (ISO/IEC 14496-12). Times are in milliseconds.

Frames are never copied or encoded again, so any byte range of a file costs only the segments that it covers.
"""

import itertools
import struct
from collections.abc import Iterable, Sequence

from tabyard.browser.video.encoder import Track
from tabyard.videos.segments import Run

HEADER_BYTES = 1024
"""The most that a file takes besides what `file_bytes` counts."""
FRAME_BYTES = 12
RUN_BYTES = 20
_TIMESCALE = 1000
_TRACK_ID = 1
_ONE = 0x10000  # In 16.16 fixed point.
_IDENTITY = (_ONE, 0, 0, 0, _ONE, 0, 0, 0, 0x40000000)
_NO_LANGUAGE = 0x55C4
_ENABLED_IN_MOVIE = 0x3
_SELF_CONTAINED = 0x1
_OFFSETS_FROM_FRAGMENT = 0x20000
_WITH_OFFSET_FIRST_FLAGS_DURATIONS_SIZES = 0x305
_KEY_FRAME, _LATER_FRAME = 0x2000000, 0x1010000
_BOX_HEADER = 8


def file_bytes(run: Run) -> int:
    """The most that a run adds to a file."""
    return sum(run.sizes) + FRAME_BYTES * len(run.sizes) + RUN_BYTES


def file_header(track: Track, runs: Sequence[Run]) -> bytes:
    """All of a file that comes before its frames. The index is at the front, so a player can seek at once."""
    sizes = [size for run in runs for size in run.sizes]
    durations = [duration for run in runs for duration in run.durations]
    timing = [(len(list(same)), duration) for duration, same in itertools.groupby(durations)]
    key_frames = itertools.accumulate((len(run.sizes) for run in runs[:-1]), initial=1)
    tables = [
        _table(b"stts", timing),
        _table(b"stss", [(number,) for number in key_frames]),
        _table(b"stsc", [(number, len(run.sizes), 1) for number, run in enumerate(runs, 1)]),
        _full_box(b"stsz", 0, _words([0, len(sizes), *sizes])),
    ]

    def header(first_frame: int) -> bytes:
        offsets = itertools.accumulate((sum(run.sizes) for run in runs[:-1]), initial=first_frame)
        movie = _movie(track, sum(durations), [*tables, _table(b"stco", [(each,) for each in offsets])])
        return _file_type(b"isom") + movie + _data_header(sum(sizes))

    return header(len(header(0)))


def stream_header(track: Track) -> bytes:
    """The initialisation section of an HLS stream."""
    tables = [_table(b"stts", []), _table(b"stsc", []), _full_box(b"stsz", 0, bytes(8)), _table(b"stco", [])]
    defaults = _full_box(b"trex", 0, _words([_TRACK_ID, 1, 0, 0, _LATER_FRAME]))
    return _file_type(b"iso6") + _movie(track, 0, tables, _box(b"mvex", defaults))


def fragment_header(run: Run, start: int) -> bytes:
    """All of an HLS segment that comes before its frames."""
    frames = _words(itertools.chain(*zip(run.durations, run.sizes, strict=True)))

    def header(first_frame: int) -> bytes:
        counts = _words([len(run.sizes), first_frame, _KEY_FRAME])
        fragment = _box(
            b"traf",
            _full_box(b"tfhd", _OFFSETS_FROM_FRAGMENT, _words([_TRACK_ID])),
            _full_box(b"tfdt", 0, _words([start])),
            _full_box(b"trun", _WITH_OFFSET_FIRST_FLAGS_DURATIONS_SIZES, counts, frames),
        )
        return _box(b"moof", _full_box(b"mfhd", 0, _words([start + 1])), fragment) + _data_header(
            sum(run.sizes)
        )

    return header(len(header(0)))


def _movie(track: Track, duration: int, tables: list[bytes], *more: bytes) -> bytes:
    clock = _words([0, 0, _TIMESCALE, duration])
    movie_header = struct.pack(">IH10x9I24xI", _ONE, 0x100, *_IDENTITY, _TRACK_ID + 1)
    track_header = struct.pack(
        ">8xI4xI16x9I2I", _TRACK_ID, duration, *_IDENTITY, track.width * _ONE, track.height * _ONE
    )
    information = _box(
        b"minf",
        _full_box(b"vmhd", 1, bytes(8)),
        _box(b"dinf", _full_box(b"dref", 0, _words([1]), _full_box(b"url ", _SELF_CONTAINED))),
        _box(b"stbl", _description(track), *tables),
    )
    media = _box(
        b"mdia",
        _full_box(b"mdhd", 0, clock, struct.pack(">H2x", _NO_LANGUAGE)),
        _full_box(b"hdlr", 0, struct.pack(">4x4s13x", b"vide")),
        information,
    )
    trak = _box(b"trak", _full_box(b"tkhd", _ENABLED_IN_MOVIE, track_header), media)
    return _box(b"moov", _full_box(b"mvhd", 0, clock, movie_header), trak, *more)


def _description(track: Track) -> bytes:
    dots_an_inch, depth = 72 * _ONE, 24
    entry = struct.pack(
        ">6xH16x2H2I4xH32xHh", 1, track.width, track.height, dots_an_inch, dots_an_inch, 1, depth, -1
    )
    return _full_box(b"stsd", 0, _words([1]), _box(b"avc1", entry, _box(b"avcC", track.config)))


def _file_type(brand: bytes) -> bytes:
    return _box(b"ftyp", brand, bytes(4), brand, b"avc1", b"mp41")


def _data_header(size: int) -> bytes:
    return _words([_BOX_HEADER + size]) + b"mdat"


def _table(kind: bytes, rows: Sequence[tuple[int, ...]]) -> bytes:
    return _full_box(kind, 0, _words([len(rows), *itertools.chain(*rows)]))


def _full_box(kind: bytes, flags: int, *parts: bytes) -> bytes:
    return _box(kind, _words([flags]), *parts)


def _box(kind: bytes, *parts: bytes) -> bytes:
    return b"".join([_words([_BOX_HEADER + sum(map(len, parts))]), kind, *parts])


def _words(numbers: Iterable[int]) -> bytes:
    listed = list(numbers)
    return struct.pack(f">{len(listed)}I", *listed)
