"""Stops the WebSockets that a session's blocking options name.

Chrome lets nobody intercept one, so the relay holds its connection until it has been judged. A plain one
shows its address. For one inside TLS, the address comes from Chrome, which announces each socket and
connects those of one host in that order.
"""

import asyncio
import contextlib
import functools
import socket
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import urlsplit

from tabyard.browser.blocker import LONGEST_URL, Blocker, Objection
from tabyard.cdp import Json
from tabyard.egress.destinations import Destination
from tabyard.egress.network import endpoint
from tabyard.egress.openings import refuse_handshake, websocket_opening
from tabyard.egress.relay import Relay, aliases
from tabyard.page.tabs import Tabs, Target

_ANNOUNCEMENT_SECONDS = 5
_MAX_CONNECTING = 1024
_PORTS = {"ws": 80, "wss": 443}
_NO_BUFFER = {"maxTotalBufferSize": 0, "maxResourceBufferSize": 0, "maxPostDataSize": 1}


@dataclass
class _Socket:
    places: list[Destination]
    """What the relay may know its host as."""
    target: Target
    objection: Objection | None
    has_connection: bool = False


class SocketBlocker:
    def __init__(self, tabs: Tabs, relay: Relay, blocker: Blocker) -> None:
        self._tabs = tabs
        self._relay = relay
        self._blocker = blocker
        self._connecting: dict[str, _Socket] = {}
        self._announced = asyncio.Event()

    def start(self) -> None:
        """Call this after the recorder and the timeline have started, whose settings for Network must win."""
        self._relay.screen = self._admits if self._blocker.reads_addresses else None
        if self._relay.screen:
            self._tabs.prepare(self._watch)
            self._tabs.on_gone(self._gone)

    def _watch(self, target: Target) -> None:
        listeners: dict[str, Callable[[Json], object]] = {
            "Network.webSocketCreated": functools.partial(self._created, target),
            "Network.webSocketHandshakeResponseReceived": self._connected,
            "Network.webSocketClosed": lambda event: self._connecting.pop(event["requestId"], None),
        }
        for event, listener in listeners.items():
            target.channel.on(event, listener)
        target.channel.enable("Network", _NO_BUFFER)

    def _gone(self, target: Target) -> None:
        self._connecting = {key: each for key, each in self._connecting.items() if each.target is not target}

    def _created(self, target: Target, event: Json) -> None:
        url = event["url"][:LONGEST_URL]
        if (parts := urlsplit(url)).scheme != "wss":
            return
        places = aliases(parts.hostname or "", parts.port or _PORTS["wss"])
        objection = self._blocker.objection_to_socket(url, target.tab.url if target.tab else None)
        if objection:
            self._blocker.note(url, places[0], objection)
        self._connecting[event["requestId"]] = _Socket(places, target, objection)
        if len(self._connecting) > _MAX_CONNECTING:
            del self._connecting[next(iter(self._connecting))]
        self._announced.set()

    def _connected(self, event: Json) -> None:
        """A blocked one may have jumped the queue, or used an HTTP/2 connection that was open already."""
        if (made := self._connecting.pop(event["requestId"], None)) and made.objection:
            self._relay.network.cut(made.places)

    async def _admits(self, client: socket.socket, destination: Destination) -> bool:
        if (opening := await websocket_opening(client)) is None:
            return True
        if opening.path is not None:
            return self._judge("ws", destination, opening.path, opening.origin)
        announced = await self._next_to(destination)
        is_admitted = announced.objection is None if announced else self._judge("wss", destination, "/", None)
        if not is_admitted:
            await refuse_handshake(client)
        return is_admitted

    def _judge(self, scheme: str, destination: Destination, path: str, origin: str | None) -> bool:
        host = endpoint(*destination).removesuffix(f":{_PORTS[scheme]}")
        url = f"{scheme}://{host}{path}"[:LONGEST_URL]
        if objection := self._blocker.objection_to_socket(url, origin):
            self._blocker.note(url, destination, objection)
        return objection is None

    async def _next_to(self, destination: Destination) -> _Socket | None:
        """A page's announcement waits until its script has returned, and so may come after the connection."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_ANNOUNCEMENT_SECONDS):
                while True:
                    for each in self._connecting.values():
                        if destination in each.places and not each.has_connection:
                            each.has_connection = True
                            return each
                    self._announced.clear()
                    await self._announced.wait()
        return None
