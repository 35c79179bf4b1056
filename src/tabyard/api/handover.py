"""Lets a WebSocket route take its raw socket from uvicorn, once the handshake is done."""

import asyncio

from fastapi import WebSocket
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.http11 import Request

_EXTENSION = "tabyard.handover"


class HandoverProtocol(WebSocketsSansIOProtocol):
    def handle_connect(self, event: Request) -> None:
        super().handle_connect(event)
        if not self.handshake_complete:  # Else it was refused, and there is no scope.
            self.scope["extensions"][_EXTENSION] = {"take": self._let_go}

    def _let_go(self) -> asyncio.Transport:
        self.stop_keepalive()
        self.disconnected = self.close_sent = True
        self.connections.discard(self)
        self.transport.set_protocol(asyncio.Protocol())
        self.transport.pause_reading()
        return self.transport


async def accept_raw(websocket: WebSocket, headers: dict[str, str]) -> asyncio.Transport:
    """Accept, and return the paused transport. The caller now owns it, and must close it."""
    await websocket.accept(headers=[(name.encode(), value.encode()) for name, value in headers.items()])
    transport: asyncio.Transport = websocket.scope["extensions"][_EXTENSION]["take"]()
    return transport
