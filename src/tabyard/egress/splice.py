"""Copies bytes between two sockets, reading each only as fast as the other is written."""

import asyncio
import contextlib
import socket
from collections.abc import Callable
from typing import cast

from tabyard.egress.refusals import reset_on_close

ABANDONED_SECONDS = 30


class _End(asyncio.Protocol):
    peer: "_End"
    transport: asyncio.Transport

    def __init__(self, sock: socket.socket, count: Callable[[int], None]) -> None:
        self.sock = sock
        self._count = count
        self.heard = False
        self.finished = asyncio.Event()
        self.closed = asyncio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self.heard = True
        self._count(len(data))
        if not self.peer.transport.is_closing():
            self.peer.transport.write(data)

    def pause_writing(self) -> None:
        if self.peer.is_sending():
            self.peer.transport.pause_reading()

    def resume_writing(self) -> None:
        if self.peer.is_sending():
            self.peer.transport.resume_reading()

    def eof_received(self) -> bool:
        self.finished.set()
        if self.peer.finished.is_set():
            return False
        if not self.peer.transport.is_closing():
            with contextlib.suppress(OSError):
                self.peer.transport.write_eof()
        return True

    def connection_lost(self, exc: Exception | None) -> None:
        self.finished.set()
        self.closed.set()
        if exc:
            reset_on_close(self.peer.sock)
        if hasattr(self.peer, "transport"):
            self.peer.transport.close()

    def is_sending(self) -> bool:
        return not (self.finished.is_set() or self.transport.is_closing())

    def abort(self) -> None:
        if hasattr(self, "transport") and not self.closed.is_set():
            reset_on_close(self.sock)
            self.transport.abort()


async def splice(
    browser_socket: socket.socket, site_socket: socket.socket, count: Callable[[int, int], None]
) -> None:
    """Carry bytes both ways until both sides are done. Cancelling it resets both.

    `count` hears of the bytes sent and received.
    """
    loop = asyncio.get_running_loop()
    browser = _End(browser_socket, lambda size: count(size, 0))
    site = _End(site_socket, lambda size: count(0, size))
    browser.peer, site.peer = site, browser
    try:
        # Started in one turn of the loop, so that both ends have a transport before either is read.
        await asyncio.gather(
            loop.create_connection(lambda: browser, sock=browser_socket),
            loop.create_connection(lambda: site, sock=site_socket),
        )
        await browser.finished.wait()
        # A site may still answer a browser that has finished sending, but may not hold on in silence.
        while True:
            site.heard = False
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(ABANDONED_SECONDS):
                    await site.closed.wait()
                    await browser.closed.wait()
                    return
            if not site.heard:
                return
    finally:
        browser.abort()
        site.abort()
