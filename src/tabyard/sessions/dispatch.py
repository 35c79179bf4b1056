"""Takes a call to the steward of the machine that holds a session, or finds it one that will."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from tabyard.core.errors import NO_CAPACITY, SESSION_FAILED, TabyardError
from tabyard.core.spec import Kind
from tabyard.core.states import State
from tabyard.sessions.fleet import Fleet, NotAsked
from tabyard.sessions.model import Session
from tabyard.sessions.records import Records, no_capacity
from tabyard.sessions.steward import Steward
from tabyard.sessions.turns import SESSION_BUSY

T = TypeVar("T")
_ATTEMPTS = 6


class Dispatch:
    def __init__(self, records: Records, own: Steward, fleet: Fleet) -> None:
        self._records = records
        self._own = own
        self._fleet = fleet

    async def place(self, kind: Kind, call: Callable[[Steward], Awaitable[T]]) -> T:
        refusal = no_capacity()
        for steward in await self._fleet.with_room(kind):
            try:
                return await call(steward)
            except NotAsked:
                continue
            except TabyardError as error:
                if error.kind not in (NO_CAPACITY, SESSION_FAILED):
                    raise
                refusal = error
        raise refusal

    async def ask(
        self, session: Session, call: Callable[[Steward, Session], Awaitable[T]], *, starts: bool = False
    ) -> T:
        """`starts` is for a call that gives a hibernated session a browser."""
        for _ in range(_ATTEMPTS):
            try:
                return await self._ask(session, call, starts)
            except TabyardError as error:
                # Each of these means that nothing was done. If the session has moved, the call follows it.
                if not (isinstance(error, NotAsked) or error.kind in (SESSION_BUSY, NO_CAPACITY)):
                    raise
                current = await self._records.get(session.id)
                if current is None or current.version == session.version:
                    raise
                if error.kind is not SESSION_BUSY and current.node_id == session.node_id:
                    raise
                session = current
        return await self._ask(session, call, starts)

    async def _ask(
        self, session: Session, call: Callable[[Steward, Session], Awaitable[T]], starts: bool
    ) -> T:
        if session.node_id:
            return await call(await self._fleet.steward_of(session.node_id), session)
        if starts and session.state is State.HIBERNATED:
            return await self.place(session.spec.kind, lambda steward: call(steward, session))
        return await call(self._own, session)
