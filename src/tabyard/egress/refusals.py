"""Tells a browser that its connection was refused, with an explanation or a reset."""

import asyncio
import contextlib
import html
import json
import re
import socket
import struct
from http import HTTPStatus

from tabyard.core.errors import TabyardError

PAGE_SECONDS = 10

_HTTP_METHOD = re.compile(rb"([A-Z]{3,16}) /")
_PAGE = """<!doctype html>
<html lang="en">
<title>Blocked by Tabyard</title>
<body style="font: 16px/1.5 system-ui, sans-serif; max-width: 40em; margin: 4em auto; padding: 0 1em">
<h1>Blocked by Tabyard</h1>
<p>{reason}</p>
"""
_HEAD = (
    "HTTP/1.1 {status.value} {status.phrase}\r\n"
    "Content-Type: {type}; charset=utf-8\r\n"
    "Content-Length: {length}\r\n"
    "Cache-Control: no-store\r\n"
    "Connection: close\r\n\r\n"
)


def reset_on_close(sock: socket.socket) -> None:
    """Make the peer see a failure, where a plain close would pass for the end of an answer."""
    with contextlib.suppress(OSError):
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


async def explain(client: socket.socket, error: TabyardError) -> None:
    """Answer a plain HTTP request with a page. No other protocol has a way to say why."""
    loop = asyncio.get_running_loop()
    async with asyncio.timeout(PAGE_SECONDS):
        request = _HTTP_METHOD.match(await loop.sock_recv(client, 4096))
        if not request:
            reset_on_close(client)
            return
        status = HTTPStatus(error.kind.status)
        if status is HTTPStatus.FORBIDDEN:
            kind, page = "text/html", _PAGE.format(reason=html.escape(error.message)).encode()
        else:
            problem = {"error": status.phrase, "message": error.message, "code": error.kind.code}
            kind, page = "application/json", json.dumps(problem).encode()
        head = _HEAD.format(status=status, type=kind, length=len(page)).encode()
        await loop.sock_sendall(client, head if request[1] == b"HEAD" else head + page)
        # Closing with part of the request unread would reset the connection and lose the page.
        client.shutdown(socket.SHUT_WR)
        while await loop.sock_recv(client, 256 * 1024):
            pass
