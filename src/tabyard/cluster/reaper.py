"""Settles the sessions of nodes whose lease has lapsed. Every gateway does this, and one of them wins."""

import asyncio
import time

import structlog

from tabyard.cluster.registry import LEASE_SECONDS, Registry
from tabyard.core.errors import NOT_FOUND, TabyardError
from tabyard.core.jobs import attempt, postponed
from tabyard.core.states import EndReason
from tabyard.sessions.lifecycle import Lifecycle
from tabyard.sessions.locks import SESSION_BUSY
from tabyard.sessions.manager import SessionManager
from tabyard.sessions.model import Session
from tabyard.sessions.operations import Step

log = structlog.get_logger()

_GAP_SECONDS = 4
_SEARCH_SECONDS = 30
_AT_ONCE = 4


class Reaper:
    def __init__(self, registry: Registry, manager: SessionManager, lifecycle: Lifecycle) -> None:
        self._registry = registry
        self._manager = manager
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
            await asyncio.gather(
                *(attempt(each, self._settle(each, at_once)) for each in {*orphans} - postponed())
            )
            self._search_at = 0 if orphans else self._heard_at + _SEARCH_SECONDS
            self._heard_at = time.monotonic()

    async def _settle(self, session_id: str, at_once: asyncio.Semaphore) -> None:
        async def settle(session: Session) -> None:
            if session.node_id and not await self._registry.among([session.node_id]):
                detail = "Its machine stopped answering."
                await self._lifecycle.lose(session, EndReason.NODE_LOST, detail, session.seen_at)

        try:
            async with at_once:
                await self._manager.run(session_id, Step(take=settle, any_node=True))
        except TabyardError as error:
            if error.kind not in (SESSION_BUSY, NOT_FOUND):  # Another gateway was first.
                raise
