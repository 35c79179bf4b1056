"""Reads and writes WebSocket frame headers (RFC 6455, section 5.2), to relay bytes without reassembly."""

from typing import NamedTuple

from websockets.frames import Close, Frame, Opcode

_MAX_REASON_BYTES = 123


class Header(NamedTuple):
    final: bool
    opcode: int
    masked: bool
    size: int
    """Bytes of header, the mask included."""
    payload_size: int


def read_header(data: bytes, at: int = 0) -> Header | None:
    """The header that starts at `at`, or None if it has not all arrived."""
    available = len(data) - at
    if available < 2:
        return None
    first, second = data[at], data[at + 1]
    payload_size = second & 0x7F
    extended = 0 if payload_size < 126 else 2 if payload_size == 126 else 8
    size = 2 + extended + (4 if second & 0x80 else 0)
    if available < size:
        return None
    if extended:
        payload_size = int.from_bytes(data[at + 2 : at + 2 + extended])
    return Header(first >= 0x80, first & 0x0F, second >= 0x80, size, payload_size)


def make_frame(opcode: Opcode, payload: bytes, *, masked: bool = False) -> bytes:
    return Frame(opcode, payload).serialize(mask=masked)


def close_frame(code: int, reason: str) -> bytes:
    fitting = reason.encode()[:_MAX_REASON_BYTES].decode(errors="ignore")
    return make_frame(Opcode.CLOSE, Close(code, fitting).serialize())


class Boundaries:
    """Follows a stream of frames, to tell when a message of our own can be slipped in."""

    def __init__(self) -> None:
        self._owed = 0
        self._partial_header = b""
        self._fragmented = False

    @property
    def between_messages(self) -> bool:
        return not (self._owed or self._partial_header or self._fragmented)

    def follow(self, data: bytes) -> None:
        if self._partial_header:
            data, self._partial_header = self._partial_header + data, b""
        at = self._owed
        while at < len(data):
            header = read_header(data, at)
            if header is None:
                self._partial_header, at = data[at:], len(data)
                break
            if header.opcode < Opcode.CLOSE:
                self._fragmented = not header.final
            at += header.size + header.payload_size
        self._owed = at - len(data)
