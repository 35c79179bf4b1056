"""A node's lease. It freezes its browsers before the lease can lapse, so no session ever runs twice."""

import asyncio
import contextlib
import socket
import time

import structlog

from tabyard.cluster.registry import LEASE_SECONDS, Node, Registry
from tabyard.core.errors import STORE_UNAVAILABLE, TabyardError
from tabyard.core.ids import new_id
from tabyard.hosts.local import LocalHost
from tabyard.sessions.records import Records

log = structlog.get_logger()

_MARGIN_SECONDS = 2
_ANSWER_SECONDS = 3


class Membership:
    def __init__(
        self, registry: Registry, records: Records, host: LocalHost, url: str | None, slots: int
    ) -> None:
        self._registry = registry
        self._records = records
        self._host = host
        self._url = url
        self._slots = slots
        self._fence: asyncio.TimerHandle | None = None

    async def join(self) -> None:
        node, asked_at = Node(new_id(socket.gethostname()), self._url), time.monotonic()
        await self._registry.join(node, self._host.kinds, self._slots)
        self._records.node_id = node.id
        self._leased(asked_at)
        log.info("node joined", node=node.id, url=self._url)

    async def renew(self) -> None:
        asked_at, warm = time.monotonic(), (await self._host.report()).warm
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                renewed = await self._registry.renew(
                    self._records.node_id, warm=warm, draining=self._records.draining
                )
        except TimeoutError:
            raise STORE_UNAVAILABLE("The database did not renew this node's lease in time.") from None
        if renewed:
            self._leased(asked_at)
        elif not self._records.draining:
            log.error("this node was given up for lost, so its browsers are ended")
            self._host.set_fenced(True)
            await self._host.stop_all("The machine that held this session was cut off.")
            await self.join()

    async def leave(self) -> None:
        if self._fence:
            self._fence.cancel()
        with contextlib.suppress(TabyardError):  # Its lease lapses by itself.
            await self._registry.leave(self._records.node_id)

    def _leased(self, asked_at: float) -> None:
        if self._fence:
            self._fence.cancel()
        left = asked_at + LEASE_SECONDS - _MARGIN_SECONDS - time.monotonic()
        self._host.set_fenced(left <= 0)
        self._fence = asyncio.get_running_loop().call_later(max(left, 0), self._host.set_fenced, True)
