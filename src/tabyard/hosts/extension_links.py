"""Gives an extension a CDP link to its own browser, at an address that a connected client has named."""

import asyncio
import hmac
import socket
from collections.abc import Awaitable, Callable, Collection

from websockets.frames import CloseCode
from websockets.http11 import Request
from websockets.server import ServerProtocol

from tabyard.egress.network import ADDRESS_BLOCKED
from tabyard.egress.openings import websocket_opening
from tabyard.egress.relay import DEVTOOLS_HOST
from tabyard.hosts.link import ChromeLink
from tabyard.hosts.running import RunningBrowser

_HANDSHAKE_SECONDS = 10
_HANDSHAKE_BYTES = 64 * 1024


async def serve_extension(
    running: RunningBrowser, open_link: Callable[[], Awaitable[ChromeLink]], extension: socket.socket
) -> None:
    """The new link ends with the client's, so it has no access that the client has lost."""
    client, path = await _find_client(running.links, extension)
    running.browser.secrets.notice(path.removeprefix("/"))
    link = await open_link()
    try:
        link.follow(client)
        await link.serve(await _accept(extension))
    finally:
        link.close(CloseCode.GOING_AWAY, "The connection was closed.")


async def _find_client(links: Collection[ChromeLink], extension: socket.socket) -> tuple[ChromeLink, str]:
    opening = await websocket_opening(extension)
    # Chrome writes this header itself, and gives a content script the origin of its page.
    if not (opening and opening.path and (opening.origin or "").startswith("chrome-extension://")):
        raise ADDRESS_BLOCKED(f"{DEVTOOLS_HOST} takes only the WebSocket of an extension.")
    for link in links:
        if link.extension_path and hmac.compare_digest(link.extension_path, opening.path.encode()):
            return link, opening.path
    raise ADDRESS_BLOCKED(
        f"No connected CDP client has named this address at {DEVTOOLS_HOST}. "
        "Its path must be a secret of 16 to 128 letters, digits, hyphens and underscores."
    )


async def _accept(extension: socket.socket) -> asyncio.Transport:
    """Answers the handshake, and returns the paused transport."""
    loop, protocol = asyncio.get_running_loop(), ServerProtocol()
    async with asyncio.timeout(_HANDSHAKE_SECONDS):
        protocol.receive_data(await loop.sock_recv(extension, _HANDSHAKE_BYTES))
        request = next(iter(protocol.events_received()), None)
        answer = protocol.accept(request) if isinstance(request, Request) else None
        if answer is None or protocol.handshake_exc:
            raise ConnectionError("Not a WebSocket handshake")
    transport, _ = await loop.create_connection(asyncio.Protocol, sock=extension.dup())
    transport.pause_reading()  # Before the answer, or the extension's first command could be read and lost.
    transport.write(answer.serialize())
    return transport
