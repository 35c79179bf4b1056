"""Tells a WebSocket from other connections by its first bytes, which it leaves unread."""

import asyncio
import re
import socket
from dataclasses import dataclass

_SILENT_SECONDS = 120  # Chrome gives up a connection that it has not used well before this.
_REFUSAL_SECONDS = 10
_PEEKED_BYTES = 64 * 1024
_TLS_HANDSHAKE = b"\x16"
# The ALPN extension with one protocol. For anything but a WebSocket, Chrome offers h2 first.
_ONLY_HTTP_1 = b"\x00\x10\x00\x0b\x00\x09\x08http/1.1"
# A fatal unrecognized_name. After a reset or most other alerts, Chrome would connect a second time.
_ALERT = b"\x15\x03\x03\x00\x02\x02\x70"
_TARGET = re.compile(rb"GET (/\S*)")
_UPGRADE = b"\r\nUpgrade: websocket\r\n"


@dataclass(frozen=True)
class WebSocketOpening:
    """Inside TLS, neither field can be seen."""

    path: str | None = None
    origin: str | None = None


async def websocket_opening(client: socket.socket) -> WebSocketOpening | None:
    """Waits for the browser to speak. None if it opens anything else."""
    loop, spoke = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(client.fileno(), spoke.set)
    try:
        await asyncio.wait_for(spoke.wait(), _SILENT_SECONDS)
    finally:
        loop.remove_reader(client.fileno())
    return _read_opening(client.recv(_PEEKED_BYTES, socket.MSG_PEEK))


async def refuse_handshake(client: socket.socket) -> None:
    """Ends an opening inside TLS, and waits until the browser has understood."""
    loop = asyncio.get_running_loop()
    async with asyncio.timeout(_REFUSAL_SECONDS):
        await loop.sock_sendall(client, _ALERT)
        while await loop.sock_recv(client, _PEEKED_BYTES):
            pass


def _read_opening(first: bytes) -> WebSocketOpening | None:
    if first.startswith(_TLS_HANDSHAKE):
        return WebSocketOpening() if _ONLY_HTTP_1 in first else None
    # An address can be so long that the headers are out of sight.
    if (target := _TARGET.match(first)) and (_UPGRADE in first or b"\r\n\r\n" not in first):
        origin = re.search(rb"\r\nOrigin: (\S+)", first)
        return WebSocketOpening(target[1].decode("latin-1"), origin[1].decode("latin-1") if origin else None)
    return None
