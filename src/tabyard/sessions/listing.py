"""Pages and counts of a project's sessions, at a cost that does not grow with its history.

A search for an ended session's name does read the project's rows.
"""

import hashlib
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import (
    Column,
    ColumnElement,
    Row,
    Select,
    delete,
    func,
    insert,
    literal,
    select,
    tuple_,
    union,
    union_all,
)
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.core.ids import now
from tabyard.core.states import EndReason, State
from tabyard.sessions.metadata import has_rarest
from tabyard.sessions.model import Api, Session, SessionFilter
from tabyard.store.database import Database, increment
from tabyard.store.tables.accounts import organisations
from tabyard.store.tables.sessions import (
    UNINDEXED,
    erased_sessions,
    session_metadata,
    session_tallies,
    sessions,
)

CURSOR_TIME = timedelta(hours=1)
"""How long an erased session still works as a cursor, so that a loop over a list can erase as it goes."""

_FAILURES = [reason for reason in EndReason if reason.is_failure]
_NEWEST_FIRST = (sessions.c.created_at.desc(), sessions.c.id.desc())
_COUNTED_AHEAD = {State.HIBERNATED, State.ENDED}


class Position(NamedTuple):
    """Where a session stands in its project's list."""

    created_at: datetime
    id: str


def page_query(
    project_id: str, wanted: SessionFilter, after: Session | Position | None, limit: int | None
) -> Select[Any]:
    if wanted.by_end:
        return _last_ended(project_id, wanted, after, limit)

    def newest(strand: Select[Any], created_at: Column[datetime], session_id: Column[str]) -> Select[Any]:
        strand = strand.where(*_past(after, created_at, session_id))
        return select(strand.order_by(created_at.desc(), session_id.desc()).limit(limit).subquery())

    own_order = sessions.c.created_at, sessions.c.id
    # Each strand is a run of one index, already in order, so only its newest are read.
    if wanted.metadata:
        indexed, unindexed = _with_metadata(project_id, wanted)
        order = session_metadata.c.created_at, session_metadata.c.session_id
        strands = [
            *(newest(strand, *order) for strand in indexed),
            unindexed.where(*_past(after, *own_order)),
        ]
    else:
        kinds = (
            [sessions.c.end_reason == reason for reason in _FAILURES]
            if wanted.failed
            else [sessions.c.state == state for state in sorted(_states(wanted))]
        )
        fitting = select(sessions.c.id).where(*_conditions(project_id, wanted))
        strands = [newest(fitting.where(kind), *own_order) for kind in kinds]
    return (
        select(sessions).where(sessions.c.id.in_(union_all(*strands))).order_by(*_NEWEST_FIRST).limit(limit)
    )


def _last_ended(
    project_id: str, wanted: SessionFilter, after: Session | Position | None, limit: int | None
) -> Select[Any]:
    """An erased session's end is not kept, so the page after one is the first."""
    order = sessions.c.ended_at.desc(), sessions.c.id.desc()
    fitting = select(sessions.c.id).where(*_conditions(project_id, wanted))
    if isinstance(after, Session) and after.ended_at:
        fitting = fitting.where(
            *_past(Position(after.ended_at, after.id), sessions.c.ended_at, sessions.c.id)
        )
    if wanted.metadata:
        indexed, unindexed = _with_metadata(project_id, wanted)
        strands = [fitting.where(sessions.c.id.in_(union_all(*indexed, unindexed)))]
    else:
        strands = [
            fitting.where(sessions.c.end_reason == each)
            for each in EndReason
            if each.is_failure or not wanted.failed
        ]
    last = union_all(*(select(strand.order_by(*order).limit(limit).subquery()) for strand in strands))
    return select(sessions).where(sessions.c.id.in_(last)).order_by(*order).limit(limit)


def count_query(project_id: str, wanted: SessionFilter) -> Select[Any]:
    if wanted.metadata:
        indexed, unindexed = _with_metadata(project_id, wanted)
        return select(func.count()).select_from(union(*indexed, unindexed).subquery())
    states = _states(wanted)
    is_tallied = wanted.name is None and wanted.ids is None and not wanted.unlisted
    counted_ahead = states & _COUNTED_AHEAD if is_tallied else set()
    outcomes = (True, False) if wanted.failed is None else (wanted.failed,)
    standings = [_standing(state, failed) for state in counted_ahead for failed in outcomes]
    counted = select(func.count()).where(
        sessions.c.state.in_(sorted(states - counted_ahead)), *_conditions(project_id, wanted)
    )
    kept = select(func.coalesce(func.sum(session_tallies.c.sessions), 0)).where(
        session_tallies.c.project_id == project_id, session_tallies.c.standing.in_(standings)
    )
    return select(counted.scalar_subquery() + kept.scalar_subquery())


async def counts_by_state(database: Database) -> dict[State, int]:
    """Over all projects."""
    active = select(sessions.c.state, func.count()).where(
        sessions.c.organisation_id.in_(select(organisations.c.id)),  # Which lets their index serve.
        sessions.c.state.in_(sorted(set(State) - _COUNTED_AHEAD)),
    )
    kept = select(session_tallies.c.standing, func.sum(session_tallies.c.sessions))
    counts = dict.fromkeys(State, 0)
    for query in (active.group_by(sessions.c.state), kept.group_by(session_tallies.c.standing)):
        for name, count in map(tuple, await database.rows(query)):
            counts[State.ENDED if name in ("released", "failed") else State(name)] += int(count)
    return counts


async def recount(transaction: AsyncConnection, before: Session, after: Session | None) -> None:
    """Call it in the transaction that changes a session, or with None in the one that erases it."""
    old, new = (each and _standing_of(each) for each in (before, after))
    for standing, change in ((old, -1), (new, 1)):
        if standing and old != new:
            await _tally(transaction, before.project_id, standing, change)


async def note_erased(
    transaction: AsyncConnection, project_id: str, ended: Sequence[Row[Any, Any, Any]]
) -> None:
    """Takes ended sessions out of the counts, and keeps their positions."""
    standings = Counter(_standing(State.ENDED, row.end_reason in _FAILURES) for row in ended)
    for standing, count in sorted(standings.items()):
        await _tally(transaction, project_id, standing, -count)
    positions = {_digest(project_id, row.id): row.created_at for row in ended}
    await transaction.execute(delete(erased_sessions).where(erased_sessions.c.digest.in_(positions)))
    await transaction.execute(
        insert(erased_sessions).values(erased_at=now()),
        [{"digest": digest, "created_at": created_at} for digest, created_at in positions.items()],
    )


async def erased_position(database: Database, project_id: str, session_id: str) -> Position | None:
    row = await database.row(select(erased_sessions).filter_by(digest=_digest(project_id, session_id)))
    return Position(row.created_at, session_id) if row else None


def _digest(project_id: str, session_id: str) -> str:
    return hashlib.sha256(f"{project_id}/{session_id}".encode(errors="replace")).hexdigest()


async def _tally(transaction: AsyncConnection, project_id: str, standing: str, change: int) -> None:
    row = {"project_id": project_id, "standing": standing, "sessions": change}
    await increment(transaction, session_tallies.c.sessions, row)


def _past(
    after: Session | Position | None, created_at: Column[datetime], session_id: Column[str]
) -> list[ColumnElement[bool]]:
    if after is None:
        return []
    position = tuple_(literal(after.created_at, created_at.type), literal(after.id))
    return [tuple_(created_at, session_id) < position]


def _with_metadata(project_id: str, wanted: SessionFilter) -> tuple[list[Select[Any]], Select[Any]]:
    """The IDs that fit: a strand for each half of the metadata's index, and those that it lacks."""
    # An expression fits no index, so the states' own does not draw the planner away.
    fits = [sessions.c.state.concat("").in_(sorted(_states(wanted))), *_conditions(project_id, wanted)]
    # Not EXISTS, which a planner may turn into a join that begins with all of the project's sessions.
    its_session = select(sessions.c.id).where(sessions.c.id == session_metadata.c.session_id, *fits)
    indexed = select(session_metadata.c.session_id).where(
        has_rarest(project_id, wanted.metadata),
        its_session.correlate(session_metadata).scalar_subquery().is_not(None),
    )
    # Release 0.1.0 leaves a session that it ends in the first half.
    halves = (False, True) if State.ENDED in wanted.states else (False,)
    unindexed = select(sessions.c.id).where(UNINDEXED, *fits)
    return [indexed.where(session_metadata.c.ended == literal(ended)) for ended in halves], unindexed


def _standing_of(session: Session) -> str | None:
    if session.lifetime.temporary or session.state not in _COUNTED_AHEAD:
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
        *([] if wanted.unlisted else [sessions.c.face != Api.QUICK]),
        *(sessions.c.metadata[key].as_string() == value for key, value in wanted.metadata.items()),
    ]
    if wanted.ids is not None:
        conditions.append(sessions.c.id.in_(sorted(wanted.ids)))
    if wanted.name is not None:
        conditions.append(sessions.c.name == wanted.name)
        if State.ENDED not in wanted.states:  # Which lets the index of names serve.
            conditions.append(sessions.c.ended_at.is_(None))
    if wanted.failed is not None:
        failed = sessions.c.end_reason.concat("").in_(_FAILURES)  # The strand alone picks the index.
        conditions.append(failed if wanted.failed else ~failed)
    return conditions
