"""Resolves a host to its addresses: literals, `--resolve`, localhost, then the system's resolver."""

import asyncio
import socket
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from ipaddress import ip_address

from tabyard.egress.policy import Address, literal

LOOKUP_SECONDS = 15
LOOKUP_THREADS = 128
CACHE_SECONDS = 30
CACHED_NAMES = 2048
LOOPBACK = (ip_address("127.0.0.1"), ip_address("::1"))


def canonical(host: str) -> str:
    """One spelling for each host."""
    name = host.lower().removesuffix(".")
    return str(literal(name) or name)


def is_localhost(name: str) -> bool:
    return name == "localhost" or name.endswith(".localhost")


class Resolver:
    def __init__(self, fixed: Sequence[str]) -> None:
        """`fixed` holds `HOST=IP` entries, where HOST may be `*.suffix`."""
        self._fixed: dict[str, list[Address]] = {}
        for entry in fixed:
            pattern, _, address = entry.partition("=")
            self._fixed.setdefault(canonical(pattern), []).append(ip_address(canonical(address)))
        self._lookups: dict[str, tuple[float, asyncio.Future[Sequence[Address]]]] = {}
        # The loop's own pools are small and also serve files, so a few slow names would stall them.
        self._threads = ThreadPoolExecutor(LOOKUP_THREADS, thread_name_prefix="dns")

    async def resolve(self, host: str) -> Sequence[Address]:
        """Empty if the name does not resolve. Raises TimeoutError if DNS does not answer."""
        name = canonical(host)
        if address := literal(name):
            return [address]
        if fixed := self._fixed_for(name):
            return fixed
        if is_localhost(name):
            return LOOPBACK
        async with asyncio.timeout(LOOKUP_SECONDS):
            return await asyncio.shield(self._shared_lookup(name))

    def _fixed_for(self, name: str) -> list[Address] | None:
        labels = name.split(".")
        patterns = [name, *(".".join(["*", *labels[start:]]) for start in range(1, len(labels) + 1))]
        return next((self._fixed[pattern] for pattern in patterns if pattern in self._fixed), None)

    def _shared_lookup(self, name: str) -> asyncio.Future[Sequence[Address]]:
        """A page opens several connections to a name at once, and one lookup serves them all."""
        now = time.monotonic()
        if known := self._lookups.get(name):
            started, lookup = known
            if not lookup.done() or (lookup.result() and now - started < CACHE_SECONDS):
                return lookup
            del self._lookups[name]
        if len(self._lookups) >= CACHED_NAMES:
            del self._lookups[next(iter(self._lookups))]
        lookup = asyncio.get_running_loop().run_in_executor(self._threads, _look_up, name, now)
        self._lookups[name] = (now, lookup)
        return lookup


def _look_up(name: str, asked: float) -> Sequence[Address]:
    if time.monotonic() - asked > LOOKUP_SECONDS:
        return []  # It queued for so long that whoever asked has given up.
    try:
        found = socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)
    except (OSError, ValueError):
        return []
    return list(dict.fromkeys(ip_address(canonical(str(entry[4][0]))) for entry in found))
