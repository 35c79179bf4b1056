"""Accepts every connection that one browser makes, and hands it to the session's network."""

import asyncio
import contextlib
import functools
import socket
import time
from collections.abc import Awaitable, Callable

import structlog

from tabyard.core.errors import TabyardError
from tabyard.core.limits import BROWSER_LIMIT, Breach, Breaches, Limit
from tabyard.core.logs import session_subject
from tabyard.core.tasks import Tasks
from tabyard.core.traffic import Route
from tabyard.egress.destinations import Destination, redirected_destination, socks_destination
from tabyard.egress.network import ADDRESS_BLOCKED, HOST_BLOCKED, Network
from tabyard.egress.placeholders import DnsServer, PlaceholderAddresses
from tabyard.egress.refusals import explain, reset_on_close
from tabyard.egress.resolver import canonical, is_localhost
from tabyard.egress.session_network import PROXY_FAILED, SessionNetwork

log = structlog.get_logger()

BACKLOG = 1024
HANDSHAKE_SECONDS = 10
REFUSAL_SECONDS = 1
KEPT_FAILURES = 256
LOG_LINES_A_MINUTE = 20
DEVTOOLS_HOST = "devtools.tabyard.internal"

Front = Callable[[socket.socket], Awaitable[Destination]]
Screen = Callable[[socket.socket, Destination], Awaitable[bool]]


class Relay:
    """Refuses everything until `open`, so that a parked browser reaches nobody."""

    def __init__(self, network: Network) -> None:
        self.network = SessionNetwork(network, Route())
        self.screen: Screen | None = None
        """Says whether a connection may go on, before anything is looked up or dialled for it."""
        self.serve_devtools: Callable[[socket.socket], Awaitable[None]] | None = None
        """Takes each connection to `DEVTOOLS_HOST`, which never leaves the machine."""
        self.breaches = Breaches()
        self.subject: dict[str, str] = {}
        """The session, for the log."""
        self._network = network
        self._is_open = False
        self._accepting = Tasks()
        self._tasks = Tasks()
        self._resources = contextlib.ExitStack()
        self._clients: set[socket.socket] = set()
        self._placeholders = PlaceholderAddresses()
        self._failures: dict[Destination, TabyardError] = {}
        self._logged: dict[str, float] = {}

    async def serve_redirected(self, tcp_listener: socket.socket, dns_socket: socket.socket) -> None:
        """Serve a browser in a namespace. Takes ownership of both sockets."""
        self._resources.enter_context(dns_socket)
        self._listen(tcp_listener, functools.partial(redirected_destination, self._placeholders))
        loop = asyncio.get_running_loop()
        dns, _ = await loop.create_datagram_endpoint(lambda: DnsServer(self._placeholders), sock=dns_socket)
        self._resources.callback(dns.abort)

    async def serve_proxy(self) -> str:
        """Serve a browser that has no namespace. Returns the value for Chrome's `--proxy-server`."""
        listener = socket.create_server(("127.0.0.1", 0))
        port = listener.getsockname()[1]
        self._resources.enter_context(self._network.closing_port(port))
        self._listen(listener, socks_destination)
        return f"socks5://127.0.0.1:{port}"

    def open(self) -> None:
        self._is_open = True
        self.subject = session_subject()

    async def close(self) -> None:
        """Stop listening and cut every connection."""
        self._is_open = False
        with self._resources:
            await self._accepting.cancel()
            await self._cut_all()

    async def reset(self) -> None:
        """Cut every connection, forget the session, and refuse everything until `open` again."""
        self._is_open = False
        await self._cut_all()
        self.network = SessionNetwork(self._network, Route())
        self.screen, self.serve_devtools, self.subject = None, None, {}
        self._failures.clear()
        self._placeholders.forget()  # Or the next page could try them, and learn where the last one went.

    def failure(self, host: str, port: int) -> TabyardError | None:
        """Why the latest connection there was refused or failed, unless it was made."""
        return next(filter(None, map(self._failures.get, aliases(host, port))), None)

    async def _cut_all(self) -> None:
        await self._tasks.cancel()
        await self.network.close()
        for client in self._clients:  # Those whose task was cancelled before it began.
            client.close()
        self._clients.clear()

    def _listen(self, listener: socket.socket, front: Front) -> None:
        self._resources.enter_context(listener)
        listener.setblocking(False)
        listener.listen(BACKLOG)
        self._accepting.spawn(self._accept(listener, front))

    async def _accept(self, listener: socket.socket, front: Front) -> None:
        while True:
            try:
                client, _ = await asyncio.get_running_loop().sock_accept(listener)
            except OSError as error:
                self._log(f"A browser's connection has to wait: {error.strerror}.")
                await asyncio.sleep(0.1)
                continue
            refusal = self._why_no_more() if self._is_open else None
            if self._is_open and not refusal:
                self._clients.add(client)
                self._tasks.spawn(self._carry(client, front))
                continue
            with client:
                reset_on_close(client)
                if refusal:
                    await self._refuse(client, front, refusal)

    def _why_no_more(self) -> str | None:
        held, most = len(self._clients), self._network.connections_per_browser
        if held >= most:
            return f"the browser is at its limit of {most} connections (--session-connections)"
        if not self._network.descriptors.admit_connection(held):
            return "the browser holds its share of the server's file descriptors (ulimit -n)"
        return None

    async def _refuse(self, client: socket.socket, front: Front, why: str) -> None:
        """One at a time, so that refusals hold no descriptors to speak of."""
        error = BROWSER_LIMIT(f"A connection was refused: {why}.")
        self._log(error.message)
        self.breaches.tell(Breach(Limit.CONNECTIONS, error.message))
        with contextlib.suppress(OSError):
            async with asyncio.timeout(REFUSAL_SECONDS):
                destination = await front(client)
            self._remember(destination, error)
            self.network.counts.refused(destination, "server", None, error.message)
        await asyncio.sleep(0)  # A flood of connections must not hold the loop.

    async def _carry(self, client: socket.socket, front: Front) -> None:
        try:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            async with asyncio.timeout(HANDSHAKE_SECONDS):
                destination = await front(client)
            if self.screen is None or await self.screen(client, destination):
                await self._join(client, destination)
            else:
                reset_on_close(client)
        except OSError:  # The browser left, stalled or spoke nonsense.
            reset_on_close(client)
        finally:
            self._clients.discard(client)
            client.close()

    async def _join(self, client: socket.socket, destination: Destination) -> None:
        def forget_failures() -> None:
            for alias in aliases(*destination):
                self._failures.pop(alias, None)

        try:
            if destination[0] == DEVTOOLS_HOST and self.serve_devtools:
                with self.network.noting_failure(destination):
                    await self.serve_devtools(client)
            else:
                await self.network.carry(client, *destination, forget_failures)
        except TabyardError as error:
            self._remember(destination, error)
            if error.kind in (ADDRESS_BLOCKED, HOST_BLOCKED, PROXY_FAILED):
                self._log(error.message)
                await explain(client, error)
            else:
                reset_on_close(client)

    def _remember(self, destination: Destination, error: TabyardError) -> None:
        self._failures.pop(destination, None)
        self._failures[destination] = error.kind(error.message)  # A copy, free of the traceback's frames.
        if len(self._failures) > KEPT_FAILURES:
            del self._failures[next(iter(self._failures))]

    def _log(self, reason: str) -> None:
        """Each reason once a minute and few in all, since a page decides how many there are."""
        now = time.monotonic()
        self._logged = {seen: when for seen, when in self._logged.items() if now - when < 60}
        if reason not in self._logged and len(self._logged) < LOG_LINES_A_MINUTE:
            self._logged[reason] = now
            log.info("connection refused", reason=reason, **self.subject)


def aliases(host: str, port: int) -> list[Destination]:
    """In a namespace localhost never reaches DNS, and the relay sees the address that Chrome chose."""
    name = canonical(host)
    others = ["localhost", "127.0.0.1"] if is_localhost(name) or name == "::1" else []
    return [(alias, port) for alias in [name, *others]]
