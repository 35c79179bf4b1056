"""A gateway's view of the nodes, with a manager for each."""

import asyncio
import ssl
from collections.abc import Sequence

from tabyard.cluster.registry import Node, Registry
from tabyard.cluster.remote import RemoteManager
from tabyard.core.errors import NO_CAPACITY, NOT_SERVED_HERE
from tabyard.core.settings import Settings
from tabyard.core.spec import Kind
from tabyard.sessions.placement import Manager, RequestNotSent
from tabyard.sessions.records import Records


class Cluster:
    def __init__(
        self, registry: Registry, own: Manager, records: Records, tls: ssl.SSLContext, settings: Settings
    ) -> None:
        self.kinds: frozenset[Kind] = frozenset()
        self._registry = registry
        self._own = own
        self._records = records
        self._tls = tls
        self._settings = settings
        self._remotes: dict[str, RemoteManager] = {}

    async def manager_of(self, node_id: str) -> Manager:
        if node_id == self._records.node_id:
            return self._own
        if node_id in self._remotes:
            return self._remotes[node_id]
        for node in await self._registry.among([node_id]):
            return self._manager(node)
        raise RequestNotSent

    async def with_room(self, kind: Kind) -> Sequence[Manager]:
        if found := await self._registry.candidates(kind):
            return [self._manager(node) for node in found if node.url or node.id == self._records.node_id]
        await self.warm()
        raise NOT_SERVED_HERE(f"No node has the programs for a {kind} browser.", param="kind")

    async def driver_of(self, session_id: str) -> Manager:
        node = await self._registry.nearest(session_id)
        return self._manager(node) if node else self._own

    async def warm(self) -> int:
        self.kinds, warm = await self._registry.offer()
        if not self.kinds:
            raise NO_CAPACITY("No node is running.", retry_after=2)
        return warm

    async def refresh(self) -> None:
        """Lets go of the nodes that have left, so that nothing waits on one that will never answer."""
        self.kinds, _ = await self._registry.offer()
        known = set(self._remotes)
        present = {node.id for node in await self._registry.among(known)} if known else set()
        for node_id in known - present:
            await self._remotes.pop(node_id).close("The machine that held this session is gone.")

    async def drain(self) -> None:
        await asyncio.gather(*(each.drain() for each in self._remotes.values()))

    async def close(self) -> None:
        await asyncio.gather(
            *(each.close("This gateway is stopping. Connect again.") for each in self._remotes.values())
        )

    def _manager(self, node: Node) -> Manager:
        if node.id == self._records.node_id:
            return self._own
        if node.id not in self._remotes:
            if node.url is None:
                raise RequestNotSent
            self._remotes[node.id] = RemoteManager(node, self._records, self._tls, self._settings)
        return self._remotes[node.id]
