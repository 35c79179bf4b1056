"""Pages and counts of a project's sessions, at a cost that does not grow with its history.

A search by metadata, or for an ended session's name, does read the project's rows.
"""

from typing import Any

from sqlalchemy import ColumnElement, Select, func, literal, select, tuple_, union_all
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.core.states import EndReason, State
from tabyard.sessions.model import Face, Session, SessionFilter
from tabyard.store.database import Database, upsert
from tabyard.store.tables.accounts import organisations
from tabyard.store.tables.sessions import session_tallies, sessions

_FAILURES = [reason for reason in EndReason if reason.is_failure]
_NEWEST_FIRST = (sessions.c.created_at.desc(), sessions.c.id.desc())
_TALLIED = {State.HIBERNATED, State.ENDED}


def page_query(
    project_id: str, wanted: SessionFilter, after: Session | None, limit: int | None
) -> Select[Any]:
    conditions = _conditions(project_id, wanted)
    if after:
        position = tuple_(literal(after.created_at, sessions.c.created_at.type), literal(after.id))
        conditions.append(tuple_(sessions.c.created_at, sessions.c.id) < position)
    # Each strand is a run of one index, already in order, so only its newest are read.
    strands = (
        [sessions.c.end_reason == reason for reason in _FAILURES]
        if wanted.failed
        else [sessions.c.state == state for state in sorted(_states(wanted))]
    )
    newest = (
        select(sessions.c.id).where(strand, *conditions).order_by(*_NEWEST_FIRST).limit(limit).subquery()
        for strand in strands
    )
    candidates = union_all(*map(select, newest))
    return select(sessions).where(sessions.c.id.in_(candidates)).order_by(*_NEWEST_FIRST).limit(limit)


def count_query(project_id: str, wanted: SessionFilter) -> Select[Any]:
    states = _states(wanted)
    tallied = set() if wanted.metadata or wanted.name is not None or wanted.unlisted else states & _TALLIED
    outcomes = (True, False) if wanted.failed is None else (wanted.failed,)
    standings = [_standing(state, failed) for state in tallied for failed in outcomes]
    counted = select(func.count()).where(
        sessions.c.state.in_(sorted(states - tallied)), *_conditions(project_id, wanted)
    )
    kept = select(func.coalesce(func.sum(session_tallies.c.sessions), 0)).where(
        session_tallies.c.project_id == project_id, session_tallies.c.standing.in_(standings)
    )
    return select(counted.scalar_subquery() + kept.scalar_subquery())


async def take_census(database: Database) -> dict[State, int]:
    """Over all projects."""
    active = select(sessions.c.state, func.count()).where(
        sessions.c.organisation_id.in_(select(organisations.c.id)),  # Which lets their index serve.
        sessions.c.state.in_(sorted(set(State) - _TALLIED)),
    )
    kept = select(session_tallies.c.standing, func.sum(session_tallies.c.sessions))
    census = dict.fromkeys(State, 0)
    for query in (active.group_by(sessions.c.state), kept.group_by(session_tallies.c.standing)):
        for name, count in map(tuple, await database.rows(query)):
            census[State.ENDED if name in ("released", "failed") else State(name)] += int(count)
    return census


async def retally(transaction: AsyncConnection, before: Session, after: Session | None) -> None:
    """Call it in the transaction that changes a session, or with None in the one that erases it."""
    was, now = (each and _standing_of(each) for each in (before, after))
    for standing, change in ((was, -1), (now, 1)):
        if standing and was != now:
            row = {"project_id": before.project_id, "standing": standing, "sessions": change}
            await upsert(transaction, session_tallies, row, sessions=session_tallies.c.sessions + change)


def _standing_of(session: Session) -> str | None:
    if session.face is Face.QUICK or session.state not in _TALLIED:
        return None
    return _standing(session.state, session.end_reason in _FAILURES)


def _standing(state: State, failed: bool) -> str:
    return "hibernated" if state is State.HIBERNATED else "failed" if failed else "released"


def _states(wanted: SessionFilter) -> frozenset[State]:
    return wanted.states | {State.RESUMING} if State.HIBERNATED in wanted.states else wanted.states


def _conditions(project_id: str, wanted: SessionFilter) -> list[ColumnElement[bool]]:
    """All but the states."""
    conditions = [
        sessions.c.project_id == project_id,
        *([] if wanted.unlisted else [sessions.c.face != Face.QUICK]),
        *(sessions.c.metadata[key].as_string() == value for key, value in wanted.metadata.items()),
    ]
    if wanted.name is not None:
        conditions.append(sessions.c.name == wanted.name)
        if State.ENDED not in wanted.states:  # Which lets the index of names serve.
            conditions.append(sessions.c.ended_at.is_(None))
    if wanted.failed is not None:
        failed = sessions.c.end_reason.concat("").in_(_FAILURES)  # The strand alone picks the index.
        conditions.append(failed if wanted.failed else ~failed)
    return conditions
