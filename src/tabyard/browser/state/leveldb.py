"""Reads the files of a LevelDB database and writes a log for one, without opening the database.

The formats are those of LevelDB's doc/log_format.md and doc/table_format.md. A file may be one that is still
being written, and a malformed one raises ValueError.
"""

import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import IO

MAX_BYTES = 64 * 2**20
"""Of one file or block. LevelDB begins a new file after a few megabytes."""
Write = tuple[bytes, bytes | None]
"""A key and its value, which is None for a deletion."""
Entry = tuple[int, bytes, bytes | None]
"""A write, after its sequence number. For each key, the highest number holds."""

_LOG_BLOCK = 32768
_RECORD = struct.Struct("<IHB")  # Checksum, length, kind.
_BATCH = struct.Struct("<QI")  # First sequence number, count.
_FULL, _FIRST, _MIDDLE, _LAST = 1, 2, 3, 4
_TABLE_MAGIC = struct.pack("<Q", 0xDB4775248B80FB57)
_FOOTER_BYTES = 48
_UNCOMPRESSED, _SNAPPY = 0, 1


def varint(number: int) -> bytes:
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes((*encoded, number))


def write_log(file: IO[bytes], sequence: int, batches: Iterable[Sequence[Write]]) -> None:
    """LevelDB applies a log as it opens, if the file's number is higher than any other's."""
    for batch in batches:
        parts = [_BATCH.pack(sequence, len(batch))]
        for key, value in batch:
            parts += (b"\0" if value is None else b"\1", varint(len(key)), key)
            if value is not None:
                parts += (varint(len(value)), value)
        _write_record(file, b"".join(parts))
        sequence += len(batch)


def read_log(data: bytes) -> Iterator[Entry]:
    for record in _records(data):
        batch = _Cursor(record)
        sequence, count = _BATCH.unpack(batch.take(_BATCH.size))
        for index in range(count):
            has_value = batch.take(1) != b"\0"
            key = batch.take(batch.number())
            yield sequence + index, key, batch.take(batch.number()) if has_value else None


def read_table(data: bytes) -> Iterator[Entry]:
    # Until a table has its footer, the files that it is made from are still there.
    if not data.endswith(_TABLE_MAGIC):
        return
    footer = _Cursor(data[-_FOOTER_BYTES:])
    footer.number(), footer.number()  # Where the filters are.
    end = 0
    for _, place in _block(data, footer.number(), footer.number()):
        handle = _Cursor(place)
        if (offset := handle.number()) < end:
            raise ValueError("blocks overlap")
        end = offset + (size := handle.number())
        for key, value in _block(data, offset, size):
            sequence, has_value = divmod(int.from_bytes(key[-8:], "little"), 256)
            yield sequence, key[:-8], value if has_value else None


def _write_record(file: IO[bytes], record: bytes) -> None:
    start, is_first = 0, True
    while start < len(record):
        if (room := _LOG_BLOCK - file.tell() % _LOG_BLOCK) < _RECORD.size:
            file.write(bytes(room))
            continue
        part = record[start : start + room - _RECORD.size]
        start += len(part)
        opening, later = (_FULL, _LAST) if start == len(record) else (_FIRST, _MIDDLE)
        kind, is_first = opening if is_first else later, False
        file.write(_RECORD.pack(_checksum(kind, part), len(part), kind) + part)


def _records(data: bytes) -> Iterator[bytes]:
    at, parts = 0, []
    while at + _RECORD.size <= len(data):
        _, length, kind = _RECORD.unpack_from(data, at)
        at += _RECORD.size + length
        parts.append(data[at - length : at])
        if at > len(data):  # The last write is under way.
            return
        if kind in (_FULL, _LAST):
            yield b"".join(parts)
            parts = []
        if (room := -at % _LOG_BLOCK) < _RECORD.size:
            at += room


def _checksum(kind: int, part: bytes) -> int:
    import google_crc32c

    crc: int = google_crc32c.value(bytes([kind]) + part)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def _block(table: bytes, offset: int, size: int) -> Iterator[tuple[bytes, bytes]]:
    stored = _Cursor(table, offset)
    data, (compression,) = stored.take(size), stored.take(1)
    if compression == _SNAPPY and _Cursor(data).number() <= MAX_BYTES:
        import cramjam

        try:
            data = bytes(cramjam.snappy.decompress_raw(data))
        except cramjam.DecompressionError as error:
            raise ValueError("a block is damaged") from error
    elif compression != _UNCOMPRESSED:
        raise ValueError("a block is too large, or compressed in an unknown way")
    end = len(data) - 4 * (int.from_bytes(data[-4:], "little") + 1)
    block, key = _Cursor(data), b""
    while block.at < end:
        shared, own, length = block.number(), block.number(), block.number()
        key = key[:shared] + block.take(own)
        yield key, block.take(length)


class _Cursor:
    def __init__(self, data: bytes, at: int = 0) -> None:
        self._data = data
        self.at = at

    def take(self, count: int) -> bytes:
        self.at += count
        if self.at > len(self._data):
            raise ValueError("the data is cut short")
        return self._data[self.at - count : self.at]

    def number(self) -> int:
        number = 0
        for shift in range(0, 64, 7):
            (byte,) = self.take(1)
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                return number
        raise ValueError("a number is too long")
