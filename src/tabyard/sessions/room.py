"""Makes room for a browser by hibernating the longest sleeper."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

import structlog

from tabyard.core.errors import NO_CAPACITY, TabyardError
from tabyard.core.states import State
from tabyard.hosts.protocol import Machine
from tabyard.sessions.lifecycle import Lifecycle
from tabyard.sessions.model import Session
from tabyard.sessions.records import Records, no_capacity

log = structlog.get_logger()
T = TypeVar("T")


class Room:
    def __init__(self, records: Records, host: Machine, lifecycle: Lifecycle) -> None:
        self._records = records
        self._host = host
        self._lifecycle = lifecycle

    async def claim_slots(self, count: int, claim: Callable[[], Awaitable[T]]) -> T:
        while True:
            try:
                return await claim()
            except TabyardError as error:
                if error.kind is not NO_CAPACITY:
                    raise
                within_reach = await self._records.free_slots() + len(await self._records.sleepers())
                if within_reach < count or not await self._evict():
                    raise

    async def find_memory(self) -> None:
        """One browser goes for each that comes."""
        if await self._host.is_short_of_memory() and not await self._evict():
            raise no_capacity()

    async def _evict(self) -> bool:
        for sleeper in await self._records.sleepers():
            # Waiting for a turn while holding one could deadlock, and a busy sleeper is waking or going.
            if not self._lifecycle.turns.is_taken(sleeper.id):
                try:
                    if await self._lifecycle.in_turn(sleeper.id, self._hibernate_if_asleep):
                        return True
                except TabyardError as error:
                    log.warning("sleeper not hibernated", session=sleeper.id, reason=error.message)
        return False

    async def _hibernate_if_asleep(self, session: Session) -> bool:
        if asleep := session.state is State.ASLEEP:
            await self._lifecycle.hibernate(session, "Another browser needed its room.")
        return asleep
