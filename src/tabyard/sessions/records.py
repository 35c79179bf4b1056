"""Sessions and slots in the database. Every change is conditional on the version that its maker saw."""

import dataclasses
from typing import Any

from sqlalchemy import ColumnElement, Row, Select, delete, func, insert, literal, select, tuple_, update
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.core.errors import CONFLICT, NO_CAPACITY, ErrorCode
from tabyard.core.ids import now
from tabyard.core.spec import BrowserSpec, Message
from tabyard.core.states import MOVES, EndReason, State
from tabyard.sessions.model import Face, Options, Session, SessionFilter
from tabyard.store.database import Database
from tabyard.store.tables.sessions import sessions, slots

TOO_MANY_SESSIONS = ErrorCode(
    "too_many_sessions", 429, "The organisation has as many sessions awake as it may.", retryable=True
)
_RETRY_SECONDS = 5
_COUNTED = (State.STARTING, State.AWAKE)
_WITHOUT_BROWSER = (State.HIBERNATED, State.ENDED)
_FAILURES = [reason for reason in EndReason if reason.is_failure]
_DUE_BATCH = 200


class Records:
    def __init__(self, database: Database, node_id: str, max_awake: int) -> None:
        self.node_id = node_id
        self._database = database
        self._max_awake = max_awake

    async def offer_slots(self, count: int) -> None:
        """Register this node's slots. Its earlier sessions must have given theirs back."""
        async with self._database.transaction() as transaction:
            await transaction.execute(delete(slots).where(slots.c.node_id == self.node_id))
            await transaction.execute(insert(slots), [{"node_id": self.node_id}] * count)

    async def admit(self, session: Session) -> None:
        """Add a starting session with a slot, or refuse it and add nothing."""
        awake = select(func.count()).where(
            sessions.c.organisation_id == session.organisation_id, sessions.c.state.in_(_COUNTED)
        )
        same_id = select(sessions.c.id).where(sessions.c.id == session.id).exists()
        async with self._database.transaction() as transaction:
            count, taken = (await transaction.execute(select(awake.scalar_subquery(), same_id))).one()
            if taken:
                raise CONFLICT(f"The session ID {session.id} is already in use.", param="sessionId")
            if count >= self._max_awake:
                raise TOO_MANY_SESSIONS(
                    f"This organisation may have {self._max_awake} sessions awake. Release one first.",
                    retry_after=_RETRY_SECONDS,
                )
            await transaction.execute(insert(sessions), _columns(vars(session)))
            await self._claim_slot(transaction, session.id)

    async def move(self, session: Session, to: State, **changes: Any) -> Session | None:
        """Move a session to another state. None means that someone else changed it first."""
        if to not in MOVES[session.state]:
            raise ValueError(f"A session cannot move from {session.state} to {to}.")
        changes |= {
            "state": to,
            "version": session.version + 1,
            "awake_ms": session.duration_ms,
            "awake_since": now() if to is State.AWAKE else None,
        }
        if to in _WITHOUT_BROWSER:
            changes["node_id"] = None
        async with self._database.transaction() as transaction:
            moved = await transaction.execute(update(sessions).where(*_unchanged(session)), _columns(changes))
            if not moved.rowcount:
                return None
            if to in _WITHOUT_BROWSER:
                await _free_slot(transaction, session.id)
        return dataclasses.replace(session, **changes)

    async def erase(self, session: Session) -> bool:
        """Remove every trace of a session that nobody was given, if it is still the same one."""
        same = (sessions.c.id == session.id, sessions.c.link_salt == session.link_salt)
        async with self._database.transaction() as transaction:
            await _free_slot(transaction, select(sessions.c.id).where(*same).scalar_subquery())
            return bool((await transaction.execute(delete(sessions).where(*same))).rowcount)

    async def get(self, session_id: str) -> Session | None:
        return next(iter(await self._find(select(sessions).where(sessions.c.id == session_id))), None)

    async def page(
        self, project_id: str, wanted: SessionFilter, after: Session | None, limit: int | None
    ) -> list[Session]:
        """Newest first. `after` need not fit the filter, so sessions can be released during a loop."""
        query = select(sessions).where(*_matching(project_id, wanted))
        if after:
            position = tuple_(literal(after.created_at, sessions.c.created_at.type), literal(after.id))
            query = query.where(tuple_(sessions.c.created_at, sessions.c.id) < position)
        return await self._find(
            query.order_by(sessions.c.created_at.desc(), sessions.c.id.desc()).limit(limit)
        )

    async def count(self, project_id: str, wanted: SessionFilter) -> int:
        [(count,)] = await self._database.rows(select(func.count()).where(*_matching(project_id, wanted)))
        return int(count)

    async def census(self) -> dict[State, int]:
        rows = await self._database.rows(select(sessions.c.state, func.count()).group_by(sessions.c.state))
        return dict.fromkeys(State, 0) | {State(state): count for state, count in map(tuple, rows)}

    async def on_this_node(self) -> list[Session]:
        held = select(slots.c.session_id).where(slots.c.node_id == self.node_id)
        return await self._find(select(sessions).where(sessions.c.id.in_(held)))

    async def due(self) -> list[Session]:
        return await self._find(select(sessions).where(sessions.c.deadline <= now()).limit(_DUE_BATCH))

    async def _find(self, query: Select[Any]) -> list[Session]:
        return [_session(row) for row in await self._database.rows(query)]

    async def _claim_slot(self, transaction: AsyncConnection, session_id: str) -> None:
        free = select(slots.c.id).where(slots.c.session_id.is_(None), slots.c.node_id == self.node_id)
        chosen = free.limit(1).with_for_update(skip_locked=True).scalar_subquery()
        claimed = await transaction.execute(
            update(slots).where(slots.c.id == chosen).values(session_id=session_id)
        )
        if not claimed.rowcount:
            raise NO_CAPACITY("No machine has room for another browser just now.", retry_after=_RETRY_SECONDS)


async def _free_slot(transaction: AsyncConnection, session_id: str | ColumnElement[str]) -> None:
    await transaction.execute(update(slots).where(slots.c.session_id == session_id).values(session_id=None))


def _unchanged(session: Session) -> list[ColumnElement[bool]]:
    return [sessions.c.id == session.id, sessions.c.version == session.version]


def _matching(project_id: str, wanted: SessionFilter) -> list[ColumnElement[bool]]:
    conditions = [
        sessions.c.project_id == project_id,
        sessions.c.state.in_(sorted(wanted.states)),
        sessions.c.face != Face.QUICK,
        *(sessions.c.metadata[key].as_string() == value for key, value in wanted.metadata.items()),
    ]
    if wanted.failed is not None:
        failed = sessions.c.end_reason.in_(_FAILURES)
        conditions.append(failed if wanted.failed else ~failed)
    return conditions


def _columns(values: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value.model_dump(mode="json") if isinstance(value, Message) else value
        for name, value in values.items()
    }


def _session(row: Row[Any]) -> Session:
    typed: dict[str, Any] = {
        "face": Face(row.face),
        "state": State(row.state),
        "spec": BrowserSpec.model_validate(row.spec),
        "options": Options.model_validate(row.options),
        "end_reason": row.end_reason and EndReason(row.end_reason),
    }
    return Session(**(row._asdict() | typed))
