"""Makes one session's connections: applies its rules, uses its proxy, and counts its traffic."""

import asyncio
import contextlib
import functools
import socket
import ssl
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass

from tabyard.core.errors import ErrorCode, TabyardError
from tabyard.core.spec import ManagedProxy, Proxy
from tabyard.core.tasks import Tasks
from tabyard.core.traffic import Refuser, Route
from tabyard.egress.counts import TrafficCounts
from tabyard.egress.destinations import Destination
from tabyard.egress.network import (
    ADDRESS_BLOCKED,
    CONNECT_SECONDS,
    HOST_BLOCKED,
    Network,
    endpoint,
    unreachable,
)
from tabyard.egress.policy import Address, literal
from tabyard.egress.resolver import LOOKUP_SECONDS, canonical
from tabyard.egress.rules import Closed, RuleSet
from tabyard.egress.splice import splice
from tabyard.egress.tunnels import Count, Handshake, NoTunnel, secured, socket_pair

PROXY_FAILED = ErrorCode("proxy_failed", 502, "The proxy could not be reached, or gave no tunnel.")
MAX_LOOKUPS = 16
_WEB_PORTS = (80, 443)
_TUNNEL_SECONDS = 2 * CONNECT_SECONDS
_OWNERS = {"project": "the project's", "session": "the session's"}


class _RuleRefusal(TabyardError):
    def __init__(self, destination: Destination, by: Refuser, closed: Closed) -> None:
        if by not in _OWNERS:
            why = "it is in optimizeBandwidth.blockHosts"
        elif closed.rule:
            why = f"{_OWNERS[by]} deny rule {closed.rule} matches it"
        else:
            why = f"none of {_OWNERS[by]} allow rules matches it"
        super().__init__(HOST_BLOCKED, f"{endpoint(*destination)} is blocked: {why}.")
        self.by, self.rule = by, closed.rule


@dataclass
class _Connection:
    destination: Destination
    proxy: Proxy | None
    address: Address | None = None
    is_made: bool = False


class SessionNetwork:
    def __init__(self, network: Network, route: Route) -> None:
        self.counts = TrafficCounts()
        self._network = network
        self._connections: dict[asyncio.Task[object], _Connection] = {}
        self._tasks = Tasks()
        # One browser's slow names must leave the resolver's threads to the others.
        self._lookups = asyncio.Semaphore(MAX_LOOKUPS)
        self._tls: ssl.SSLContext | None = None
        self._proxy_addresses: list[Address] = []
        self._route = Route()
        self._proxy: Proxy | None = None
        self._rules: dict[Refuser, RuleSet] = {}
        self.reroute(route)

    def reroute(self, route: Route) -> None:
        """Ends each connection that would now be refused, or go another way."""
        if route == self._route:
            return
        proxy = route.proxy
        self._proxy = self._network.managed.proxy_for(proxy) if isinstance(proxy, ManagedProxy) else proxy
        self._route = route
        self._rules = {by: RuleSet(rules) for by, rules in route.rules.items()}
        for task, each in self._connections.items():
            same_way = each.is_made and each.proxy == self._proxy_for(each.destination[1])
            closed_proxy = each.proxy and self.proxy_refusal(each.proxy, self._proxy_addresses)
            if not same_way or closed_proxy or self._refusal(each.destination, each.address):
                task.cancel()

    def cut(self, destinations: Sequence[Destination]) -> None:
        for task, each in self._connections.items():
            if each.destination in destinations:
                task.cancel()

    def proxy_refusal(self, proxy: Proxy, addresses: Sequence[Address]) -> TabyardError | None:
        """A session's own proxy could carry anything anywhere, so its project's rules must allow it."""
        rules = None if self._is_managed else self._rules.get("project")
        for address in addresses:
            if rules and (closed := rules.judge(proxy.host, proxy.port, address)):
                return _RuleRefusal((proxy.host, proxy.port), "project", closed)
        return None

    async def close(self) -> None:
        await self._tasks.cancel()

    async def check(self, host: str, port: int) -> None:
        """Judge as `carry` does, without connecting."""
        destination = canonical(host), port
        with self.noting_failure(destination):
            await self._permitted(destination, self._proxy_for(port))

    @contextlib.contextmanager
    def noting_failure(self, destination: Destination) -> Iterator[None]:
        try:
            yield
        except TabyardError as error:
            self._note(destination, error)
            raise

    async def carry(self, client: socket.socket, host: str, port: int, made: Callable[[], object]) -> None:
        """Join `client` to the site until either leaves. A change of route cancels the calling task."""
        task, connection = asyncio.current_task(), _Connection((canonical(host), port), self._proxy_for(port))
        assert task
        self._connections[task] = connection
        count = functools.partial(self.counts.carried, connection.destination, self._totals(connection.proxy))
        try:
            site, said = await self._connect(connection, count)
            with site:
                connection.is_made = True
                self.counts.connected(connection.destination)
                made()
                if said:
                    await asyncio.get_running_loop().sock_sendall(client, said)
                await splice(client, site, count)
        except TabyardError as error:
            self._note(connection.destination, error)
            raise
        finally:
            del self._connections[task]

    async def dial(self, host: str, port: int) -> socket.socket:
        """Opens a connection by the session's route.

        It is for the server's own fetches, which are counted and cut like the browser's.
        """
        near, far = socket_pair()
        made = asyncio.get_running_loop().create_future()

        def announce() -> None:
            if not made.done():
                made.set_result(None)

        async def carry() -> None:
            with far:
                try:
                    await self.carry(far, host, port, announce)
                except BaseException as error:
                    if not made.done():
                        cut = unreachable(host, port, "the session's route changed")
                        made.set_exception(error if isinstance(error, TabyardError) else cut)

        carrying = self._tasks.spawn(carry())
        try:
            await made
        except BaseException:
            carrying.cancel()
            near.close()
            raise
        return near

    def _proxy_for(self, port: int) -> Proxy | None:
        return self._proxy if self._proxy and (self._proxy.ports == "all" or port in _WEB_PORTS) else None

    def _totals(self, proxy: Proxy | None) -> tuple[str, ...]:
        return ("egress_bytes", "proxy_bytes", "managed_proxy_bytes")[: 1 + bool(proxy) + self._is_managed]

    @property
    def _is_managed(self) -> bool:
        return isinstance(self._route.proxy, ManagedProxy)

    def _refusal(self, destination: Destination, address: Address | None) -> TabyardError | None:
        for by, rules in self._rules.items():
            if closed := rules.judge(*destination, address):
                return _RuleRefusal(destination, by, closed)
        return None

    def _note(self, destination: Destination, error: TabyardError) -> None:
        if isinstance(error, _RuleRefusal):
            self.counts.refused(destination, error.by, error.rule, error.message)
        elif error.kind in (ADDRESS_BLOCKED, HOST_BLOCKED):
            self.counts.refused(destination, "server", None, error.message)
        else:
            self.counts.failed(destination, error.message)

    async def _permitted(self, destination: Destination, proxy: Proxy | None) -> list[Address]:
        """The addresses that may be dialled. Through a proxy, only a literal one is known."""
        if proxy:
            self._network.check_unresolved(*destination)
            if refusal := self._refusal(destination, literal(destination[0])):
                raise refusal
            return []
        for by, rules in self._rules.items():
            if not literal(destination[0]) and (closed := rules.judge_name(*destination)):
                raise _RuleRefusal(destination, by, closed)
        addresses = await self._looked_up(destination, self._network.permitted)
        refusals = [self._refusal(destination, address) for address in addresses]
        if all(refusals):
            raise next(filter(None, refusals))
        return [address for address, refusal in zip(addresses, refusals, strict=True) if not refusal]

    async def _looked_up(
        self, destination: Destination, look_up: Callable[[str, int], Awaitable[list[Address]]]
    ) -> list[Address]:
        try:
            async with asyncio.timeout(2 * LOOKUP_SECONDS), self._lookups:
                return await look_up(*destination)
        except TimeoutError:
            raise unreachable(*destination, "the browser is waiting for too many other names") from None

    async def _connect(self, connection: _Connection, count: Count) -> tuple[socket.socket, bytes]:
        destination, proxy = connection.destination, connection.proxy
        addresses = await self._permitted(destination, proxy)
        if proxy is None:
            site, connection.address = await self._network.connect(*destination, addresses)
            return site, b""
        connection.address = literal(destination[0])
        try:
            async with asyncio.timeout(_TUNNEL_SECONDS):
                return await self._tunnel(proxy, destination, count)
        except NoTunnel as answer:
            why = str(answer)
        except TimeoutError:
            why = f"it did not answer within {_TUNNEL_SECONDS} seconds"
        except OSError:
            why = "it broke the connection"
        except TabyardError as error:
            why = "it cannot be reached" if self._is_managed else error.message.rstrip(".")
        name = "The managed proxy" if self._is_managed else f"The proxy at {proxy.address}"
        raise PROXY_FAILED(f"{name} gave no tunnel to {endpoint(*destination)}: {why}.")

    async def _tunnel(
        self, proxy: Proxy, destination: Destination, count: Count
    ) -> tuple[socket.socket, bytes]:
        # The operator chose the managed proxy, so it may be at any address.
        look_up = self._network.addresses if self._is_managed else self._network.permitted
        addresses = await self._looked_up((proxy.host, proxy.port), look_up)
        if refusal := self.proxy_refusal(proxy, addresses):
            raise refusal
        self._proxy_addresses = addresses
        with contextlib.ExitStack() as on_failure:
            sock = on_failure.enter_context(
                (await self._network.connect(proxy.host, proxy.port, addresses))[0]
            )
            if proxy.scheme == "https":
                self._tls = self._tls or await asyncio.to_thread(_trusting, self._route.ca_certificates)
                on_failure.pop_all()  # The TLS transport owns it from here.
                sock = on_failure.enter_context(await secured(sock, proxy.host, self._tls, self._tasks))
            said = await Handshake(sock, proxy, count).open(*destination)
            on_failure.pop_all()
        return sock, said


@functools.lru_cache(maxsize=8)
def _trusting(ca_certificates: tuple[str, ...]) -> ssl.SSLContext:
    tls = ssl.create_default_context()
    for pem in ca_certificates:
        tls.load_verify_locations(cadata=pem)
    return tls
