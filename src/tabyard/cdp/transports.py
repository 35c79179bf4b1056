"""The two ways in which Chrome carries CDP messages."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator
from typing import Any

from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed

from tabyard.cdp.connection import Connection
from tabyard.core.settings import MB
from tabyard.core.tasks import Tasks

MAX_MESSAGE_BYTES = 256 * MB


class _PipeProtocol(asyncio.Protocol):
    """`--remote-debugging-pipe`: JSON messages, each ended by a zero byte."""

    connection: Connection

    def __init__(self) -> None:
        self._partial = bytearray()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        stream: asyncio.Transport = transport  # type: ignore[assignment]
        self.connection = Connection(lambda data: stream.write(data + b"\0"), stream.abort)

    def data_received(self, data: bytes) -> None:
        *whole, rest = data.split(b"\0")
        for message in whole:
            if self._partial:
                message = bytes(self._partial + message)
                self._partial.clear()
            self.connection.receive(message)
        self._partial += rest
        if len(self._partial) > MAX_MESSAGE_BYTES:
            self.connection.close()

    def connection_lost(self, exc: Exception | None) -> None:
        self.connection.lost()


async def over_pipe(ours: socket.socket) -> Connection:
    """Speak over one end of a socket pair whose other end is Chrome's descriptors 3 and 4."""
    _, protocol = await asyncio.get_running_loop().create_unix_connection(_PipeProtocol, sock=ours)
    return protocol.connection


@contextlib.asynccontextmanager
async def over_websocket(url: str, **options: Any) -> AsyncIterator[Connection]:
    tasks = Tasks()
    async with connect(url, max_size=MAX_MESSAGE_BYTES, compression=None, proxy=None, **options) as link:

        async def transmit(data: bytes) -> None:
            with contextlib.suppress(ConnectionClosed):
                await link.send(data, text=True)

        async def listen() -> None:
            try:
                with contextlib.suppress(ConnectionClosed):
                    async for message in link:
                        connection.receive(message)
            finally:  # Also after a message that is not CDP, since nothing is read from then on.
                connection.lost()

        connection = Connection(lambda data: tasks.spawn(transmit(data)), link.transport.abort)
        tasks.spawn(listen())
        try:
            yield connection
        finally:
            connection.lost()
            await tasks.cancel()
