"""Carries CDP messages over a pipe or a WebSocket."""

import asyncio
import contextlib
import re
import socket
from collections.abc import AsyncIterator
from typing import Any

from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed

from tabyard.cdp.connection import Connection
from tabyard.core.settings import MB
from tabyard.core.tasks import Tasks

MAX_MESSAGE_BYTES = 256 * MB
# A page chooses the size of these. Only the two ends of a huge one are kept, for raw listeners.
_PAGES_OWN_WORDS = tuple(
    b'{"method":"%s"' % event
    for event in (
        b"Runtime.consoleAPICalled",
        b"Runtime.exceptionThrown",
        b"Log.entryAdded",
        b"Network.eventSourceMessageReceived",
        b"Network.webSocketFrameSent",
        b"Network.webSocketFrameReceived",
    )
)
_KEPT_END_BYTES = MB // 2
# So it does of these, by an address or a frame's name. One that is larger than any in earnest is dropped.
_PAGES_OWN_DOINGS = (b'{"method":"Network.', b'{"method":"Page.')
_MAX_EVENT_BYTES = 16 * MB
# An intercepted request comes with its whole body, which nothing here reads.
_INTERCEPTED = b'{"method":"Fetch.'
_BODY = re.compile(rb'(?<=\}),"(?:postData|hasPostData)":')
_AFTER_BODY = b',"initialPriority":'
_FLOOD_MESSAGES = 30
_FLOOD_PAUSE_SECONDS = 0.005


def _intercepted_body(message: bytes | bytearray) -> re.Match[bytes] | None:
    return _BODY.search(message) if message.startswith(_INTERCEPTED) else None


class _PipeProtocol(asyncio.Protocol):
    """`--remote-debugging-pipe`: JSON messages, each ended by a zero byte."""

    connection: Connection

    def __init__(self) -> None:
        self._partial = bytearray()
        self._is_dropping = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        stream: asyncio.Transport = transport  # type: ignore[assignment]
        self._stream = stream
        self.connection = Connection(lambda data: stream.write(data + b"\0"), stream.abort)

    def data_received(self, data: bytes) -> None:
        if self._is_dropping:
            _, end, data = data.partition(b"\0")
            self._is_dropping = not end
        *whole, rest = data.split(b"\0")
        for message in whole:
            if self._partial:
                message = bytes(self._partial + message)
                self._partial.clear()
                if body := _intercepted_body(message):
                    message = message[: body.start()] + message[message.rindex(_AFTER_BODY) :]
            self.connection.receive(message)
        self._partial += rest
        if self._partial.startswith(_PAGES_OWN_WORDS):
            del self._partial[_KEPT_END_BYTES:-_KEPT_END_BYTES]
        elif body := _intercepted_body(self._partial):
            del self._partial[body.end() : -_KEPT_END_BYTES]
        elif len(self._partial) > _MAX_EVENT_BYTES and self._partial.startswith(_PAGES_OWN_DOINGS):
            self._partial, self._is_dropping = bytearray(), True
        if len(self._partial) > MAX_MESSAGE_BYTES:
            self.connection.close()
        elif whole and self.connection.unparsed_in_a_row > _FLOOD_MESSAGES:
            # Waking for each message costs more than the message, and this caps what a flood can take.
            self._stream.pause_reading()
            asyncio.get_running_loop().call_later(_FLOOD_PAUSE_SECONDS, self._stream.resume_reading)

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
