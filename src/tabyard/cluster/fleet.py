"""A gateway's view of the nodes."""

import asyncio
import ssl
from collections.abc import Sequence
from typing import cast

from tabyard.cluster.registry import Node, Registry
from tabyard.cluster.remote import RemoteSteward
from tabyard.core.errors import NO_CAPACITY, NOT_SERVED_HERE
from tabyard.core.settings import Settings
from tabyard.core.spec import Kind
from tabyard.sessions.fleet import NotAsked
from tabyard.sessions.records import Records
from tabyard.sessions.steward import Steward


class Cluster:
    def __init__(
        self, registry: Registry, own: Steward, records: Records, tls: ssl.SSLContext, settings: Settings
    ) -> None:
        self.kinds: frozenset[Kind] = frozenset()
        self._registry = registry
        self._own = own
        self._records = records
        self._tls = tls
        self._settings = settings
        self._remotes: dict[str, RemoteSteward] = {}

    async def steward_of(self, node_id: str) -> Steward:
        if node_id == self._records.node_id or node_id in self._remotes:
            return self._steward(Node(node_id, None))
        for node in await self._registry.among([node_id]):
            return self._steward(node)
        raise NotAsked

    async def with_room(self, kind: Kind) -> Sequence[Steward]:
        if found := await self._registry.candidates(kind):
            return [self._steward(node) for node in found if node.url or node.id == self._records.node_id]
        await self.warm()
        raise NOT_SERVED_HERE(f"No node has the programs for a {kind} browser.", param="kind")

    async def attending(self, session_id: str) -> Steward:
        node = await self._registry.nearest(session_id)
        return self._steward(node) if node else self._own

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

    async def close(self) -> None:
        await asyncio.gather(
            *(each.close("This gateway is stopping. Connect again.") for each in self._remotes.values())
        )

    def _steward(self, node: Node) -> Steward:
        if node.id == self._records.node_id:
            return self._own
        if node.id not in self._remotes:
            if node.url is None:
                raise NotAsked
            self._remotes[node.id] = RemoteSteward(node.url, self._tls, self._settings)
        return cast(Steward, self._remotes[node.id])
