"""Settles the sessions of nodes whose lease has lapsed. Every gateway does this, and one of them wins."""

import asyncio
import time

import structlog

from tabyard.cluster.registry import LEASE_SECONDS, Registry
from tabyard.core.errors import TabyardError
from tabyard.core.states import EndReason
from tabyard.sessions.lifecycle import Lifecycle
from tabyard.sessions.records import Records
from tabyard.sessions.turns import SESSION_BUSY

log = structlog.get_logger()

REAP_SECONDS = 1
_GAP_SECONDS = 4
_SEARCH_SECONDS = 30
_AT_ONCE = 4


class Reaper:
    def __init__(self, registry: Registry, records: Records, lifecycle: Lifecycle) -> None:
        self._registry = registry
        self._records = records
        self._lifecycle = lifecycle
        self._heard_at = self._trusted_from = self._search_at = 0.0

    async def step(self) -> None:
        await self._registry.among([])
        # After an outage, no node could have renewed either, so each gets a whole lease in which to.
        if time.monotonic() - self._heard_at > _GAP_SECONDS:
            self._trusted_from = time.monotonic() + LEASE_SECONDS
        self._heard_at = time.monotonic()
        if self._heard_at < self._trusted_from:
            return
        for node_id in await self._registry.give_up_lapsed():
            log.error("node lost", node=node_id)
            self._search_at = 0
        # Also now and then, for what a gateway that died in mid-step left.
        if self._heard_at >= self._search_at:
            orphans, at_once = await self._registry.orphans(), asyncio.Semaphore(_AT_ONCE)
            await asyncio.gather(*(self._settle(session_id, at_once) for session_id in orphans))
            self._search_at = 0 if orphans else self._heard_at + _SEARCH_SECONDS
            self._heard_at = time.monotonic()

    async def _settle(self, session_id: str, at_once: asyncio.Semaphore) -> None:
        async with at_once:
            session = await self._records.get(session_id)
            if session is None or session.node_id is None or await self._registry.among([session.node_id]):
                return
            try:
                await self._lifecycle.lose(
                    session, EndReason.NODE_LOST, "Its machine stopped answering.", session.seen_at
                )
            except TabyardError as error:
                if error.kind is not SESSION_BUSY:
                    raise
