"""Makes the server's outgoing connections: resolves the name, checks the address, and connects."""

import asyncio
import contextlib
import socket
from collections.abc import Iterator, Sequence
from typing import Protocol

from tabyard.core.descriptors import Descriptors
from tabyard.core.errors import ErrorCode, TabyardError
from tabyard.core.settings import Settings
from tabyard.egress.connect import connect_first
from tabyard.egress.policy import Address, address_refusal, literal, port_refusal
from tabyard.egress.proxies import ManagedUpstream
from tabyard.egress.resolver import LOOPBACK, Resolver, canonical, is_localhost

ADDRESS_BLOCKED = ErrorCode("address_blocked", 403, "The address or port is closed to browsers.")
HOST_BLOCKED = ErrorCode("host_blocked", 403, "A blocklist or a network rule closes the host.")
UNREACHABLE = ErrorCode("unreachable", 502, "The site's name does not resolve, or the site does not answer.")

CONNECT_SECONDS = 20


class Dialler(Protocol):
    async def dial(self, host: str, port: int) -> socket.socket: ...


class Network:
    def __init__(self, settings: Settings) -> None:
        self.managed = ManagedUpstream(settings)
        self.descriptors = Descriptors()
        self.connections_per_browser = settings.session_connections
        self._allowed = settings.allow_private
        self._blocked_hosts = [name.lower().removeprefix("*.").strip(".") for name in settings.block_host]
        self._resolver = Resolver(settings.resolve)
        self._closed_ports: list[int] = []

    async def dial(self, host: str, port: int) -> socket.socket:
        """A connected, non-blocking socket. Raises ADDRESS_BLOCKED or UNREACHABLE."""
        return (await self.connect(host, port, await self.permitted(host, port)))[0]

    def check_unresolved(self, host: str, port: int) -> None:
        """Judge a destination whose name a proxy will resolve."""
        self._check_name(host, port)
        if address := literal(host):
            self._open_among([address], host, port)
        elif is_localhost(canonical(host)):
            self._open_among(LOOPBACK, host, port)

    @contextlib.contextmanager
    def closing_port(self, port: int) -> Iterator[None]:
        """Refuse `port` on this machine's own addresses, whatever is allowed."""
        self._closed_ports.append(port)
        try:
            yield
        finally:
            self._closed_ports.remove(port)

    async def permitted(self, host: str, port: int) -> list[Address]:
        """Those of the host's addresses that may be dialled. There is at least one."""
        self._check_name(host, port)
        return self._open_among(await self.addresses(host, port), host, port)

    async def addresses(self, host: str, port: int) -> list[Address]:
        """All of the host's addresses, unjudged. There is at least one."""
        try:
            addresses = await self._resolver.resolve(host)
        except TimeoutError:
            raise unreachable(host, port, "the lookup of its name timed out") from None
        if not addresses:
            raise unreachable(host, port, "its name does not resolve")
        return list(addresses)

    async def connect(
        self, host: str, port: int, permitted: Sequence[Address]
    ) -> tuple[socket.socket, Address]:
        """The second half of `dial`. The name is not resolved again, so its answer cannot change."""
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                return await connect_first(permitted, port)
        except TimeoutError:
            raise unreachable(host, port, f"it did not answer within {CONNECT_SECONDS} seconds") from None
        except OSError as error:
            raise unreachable(host, port, str(error.strerror).lower()) from None

    def _check_name(self, host: str, port: int) -> None:
        if not 0 < port < 65536:
            raise unreachable(host, port, "a port is a number from 1 to 65535")
        if refusal := port_refusal(port):
            raise _blocked(host, port, refusal)
        if any(f".{canonical(host)}".endswith(f".{name}") for name in self._blocked_hosts):
            raise HOST_BLOCKED(
                f"{endpoint(host, port)} is blocked: it is on the server's blocklist (--block-host)."
            )

    def _open_among(self, addresses: Sequence[Address], host: str, port: int) -> list[Address]:
        refusals = {address: self._refusal(address, port) for address in addresses}
        if permitted := [address for address in addresses if not refusals[address]]:
            return permitted
        raise _blocked(host, port, str(refusals[addresses[0]]))

    def _refusal(self, address: Address, port: int) -> str | None:
        if port in self._closed_ports and _is_this_machine(address):
            return f"port {port} on this machine belongs to a browser, and is always closed"
        return address_refusal(address, self._allowed)


def endpoint(host: str, port: int) -> str:
    return f"[{host.strip('[]')}]:{port}" if ":" in host else f"{host}:{port}"


def unreachable(host: str, port: int, reason: str) -> TabyardError:
    return UNREACHABLE(f"Could not reach {endpoint(host, port)}: {reason}.")


def _blocked(host: str, port: int, reason: str) -> TabyardError:
    return ADDRESS_BLOCKED(f"{endpoint(host, port)} is blocked: {reason}.")


def _is_this_machine(address: Address) -> bool:
    if address.is_loopback:
        return True
    # Only an address of this machine can be bound, and binding sends nothing.
    family = socket.AF_INET if address.version == 4 else socket.AF_INET6
    with contextlib.suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as probe:
        probe.bind((str(address), 0))
        return True
    return False
