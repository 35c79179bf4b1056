"""A small client for the Chrome DevTools Protocol.

A *connection* is one link to a browser, over a pipe or a WebSocket. A *channel* is what the protocol
calls a session: the commands and events of one target (the browser, a tab, a frame or a worker).
"""

from tabyard.cdp.connection import CdpClosed, CdpError, CdpTimeout, Channel, Connection, Json
from tabyard.cdp.transports import over_pipe, over_websocket

__all__ = [
    "CdpClosed",
    "CdpError",
    "CdpTimeout",
    "Channel",
    "Connection",
    "Json",
    "over_pipe",
    "over_websocket",
]
