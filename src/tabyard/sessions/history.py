"""Each change of a session's state, with its reason."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import delete, insert, select
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.core.states import EndReason, State
from tabyard.store.database import Database
from tabyard.store.tables.sessions import session_events

_KEPT = 200
ENDINGS = {
    EndReason.USER_REQUESTED: "It was released.",
    EndReason.TIMEOUT: "Its timeout passed.",
    EndReason.INACTIVITY_TIMEOUT: "It went unused for too long.",
    EndReason.HIBERNATION_EXPIRED: "It stayed hibernated for too long.",
}


@dataclass(frozen=True)
class Event:
    at: datetime
    state: State
    reason: str


async def add_event(transaction: AsyncConnection, session_id: str, event: Event) -> None:
    await transaction.execute(insert(session_events).values(session_id=session_id, **vars(event)))
    if event.state in (State.ASLEEP, State.HIBERNATED):  # Nobody waits on these as on a start or a wake.
        own = session_events.c.session_id == session_id
        oldest_kept = (
            select(session_events.c.id).where(own).order_by(session_events.c.id.desc()).offset(_KEPT)
        )
        await transaction.execute(
            delete(session_events).where(own, session_events.c.id <= oldest_kept.limit(1).scalar_subquery())
        )


async def read_history(database: Database, session_id: str) -> list[Event]:
    query = (
        select(session_events).where(session_events.c.session_id == session_id).order_by(session_events.c.id)
    )
    return [Event(row.at, State(row.state), row.reason) for row in await database.rows(query)]
