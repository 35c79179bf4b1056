"""Keeps sessions and their providers' browsers in step: neither outlives the other."""

import asyncio
from datetime import timedelta

import structlog

from tabyard.core.errors import TabyardError
from tabyard.core.ids import now
from tabyard.core.states import EndReason, State
from tabyard.hosts.providers.host import ProviderHost
from tabyard.hosts.providers.rentals import Rental
from tabyard.sessions.lifecycle import Lifecycle
from tabyard.sessions.model import MILLISECOND, Face, Session
from tabyard.sessions.records import Records

log = structlog.get_logger()

WATCH_SECONDS = 1
_ACTIVITY_LAG = timedelta(seconds=1)


class ProviderWatch:
    def __init__(self, records: Records, host: ProviderHost, lifecycle: Lifecycle) -> None:
        self._records = records
        self._host = host
        self._lifecycle = lifecycle
        self._tending: set[str] = set()

    async def step(self) -> None:
        for rental in await self._host.claim_due():
            if rental.label not in self._tending:
                self._tending.add(rental.label)
                self._lifecycle.tasks.spawn(self._tend(rental))
        await asyncio.gather(*(self._check_use(*each) for each in self._host.idle_seconds().items()))

    async def _tend(self, rental: Rental) -> None:
        try:
            session = await self._records.get(rental.session_id) if rental.wanted else None
            if session is None or session.state is State.ENDED or rental.remote is None:
                await self._host.give_back(rental)
            elif session.state is State.AWAKE and (reason := await self._host.ending(rental)):
                await self._end(session, reason)
        except TabyardError as error:
            log.warning("provider's session not checked", session=rental.session_id, reason=error.message)
        finally:
            self._tending.remove(rental.label)

    async def _check_use(self, session_id: str, idle_seconds: float) -> None:
        session = await self._records.get(session_id)
        if session is None or session.state is State.ENDED:  # Another process ended it.
            await self._host.drop(session_id, "The session ended.")
        elif session.face is Face.TOOLS and (allowed := session.options.inactivity_ms):
            # Several processes may be connected, so each adds what it has seen to the row.
            used_at = now() - timedelta(seconds=idle_seconds)
            if used_at - session.last_active_at > _ACTIVITY_LAG:
                await self._records.note_activity(session_id, used_at)
            elif now() - max(used_at, session.last_active_at) >= allowed * MILLISECOND:
                self._lifecycle.tasks.spawn(self._end(session, EndReason.INACTIVITY_TIMEOUT))

    async def _end(self, session: Session, reason: EndReason) -> None:
        ours = reason is EndReason.INACTIVITY_TIMEOUT and session.face is Face.TOOLS
        detail = None if ours else "The provider ended it."
        await self._lifecycle.in_turn(
            session.id, lambda current: self._lifecycle.end(current, reason, detail)
        )
