"""Deletes ended sessions' rows from every table. Their charges stay, summed under no session's ID."""

from collections import Counter
from collections.abc import Sequence

from sqlalchemy import Column, ColumnElement, delete, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.files.folders import blob_key
from tabyard.sessions.listing import note_erased
from tabyard.store.database import increment
from tabyard.store.tables.files import files
from tabyard.store.tables.idempotency import idempotency_keys
from tabyard.store.tables.profiles import profile_versions, profiles
from tabyard.store.tables.recordings import recording_assets, recording_periods, recording_segments
from tabyard.store.tables.runs import runs
from tabyard.store.tables.sessions import sessions
from tabyard.store.tables.tools import tool_leases, tool_results
from tabyard.store.tables.usage import session_ledger
from tabyard.store.tables.videos import video_periods, video_segments
from tabyard.tools.results import drop_results
from tabyard.usage.meters import ERASED_SESSIONS

_PERIODS = {recording_periods: (recording_segments, recording_assets), video_periods: (video_segments,)}


async def drop_sessions(
    transaction: AsyncConnection, project_id: str, session_ids: Sequence[str]
) -> tuple[int, list[str]]:
    """Answers how many were there, and the blobs to release.

    The database itself deletes their events, hosts, handoffs, timelines and entries in the metadata's index.
    """
    ended = delete(sessions).where(
        sessions.c.id.in_(session_ids), sessions.c.project_id == project_id, sessions.c.ended_at.is_not(None)
    )
    columns = (sessions.c.id, sessions.c.created_at, sessions.c.end_reason)
    if not (rows := (await transaction.execute(ended.returning(*columns))).all()):
        return 0, []
    ids = [row.id for row in rows]
    await _merge_charges(transaction, ids)
    await note_erased(transaction, project_id, rows)
    for table in (idempotency_keys, tool_leases):
        await transaction.execute(delete(table).where(table.c.session_id.in_(ids)))
    own_profiles = select(profiles.c.id).where(profiles.c.project_id == project_id)
    for profile_id in (profiles.c.id, profile_versions.c.profile_id):
        saved_by_them = (profile_id.in_(own_profiles), profile_id.table.c.source_session_id.in_(ids))
        await transaction.execute(
            update(profile_id.table).where(*saved_by_them).values(source_session_id=None)
        )
    return len(ids), await drop_stored(transaction, project_id, ids)


async def drop_stored(
    transaction: AsyncConnection, project_id: str, session_ids: Sequence[str] | None = None
) -> list[str]:
    """Deletes the files, recordings, videos and results of some sessions, or else of the whole project."""

    def theirs(session_id: Column[str]) -> list[ColumnElement[bool]]:
        own = session_id.table.c.project_id == project_id
        return [own] if session_ids is None else [own, session_id.in_(session_ids)]

    dropped = await transaction.scalars(delete(files).where(*theirs(files.c.shelf)).returning(files.c.id))
    keys = {blob_key(project_id, file_id) for file_id in dropped}
    for periods, parts in _PERIODS.items():
        # Locked, so that a browser which is still stopping cannot add a part in between.
        own = select(periods.c.id).where(*theirs(periods.c.session_id)).with_for_update()
        if period_ids := list(await transaction.scalars(own)):
            for table in parts:
                of_periods = delete(table).where(table.c.period_id.in_(period_ids))
                keys.update(await transaction.scalars(of_periods.returning(table.c.blob_key)))
            await transaction.execute(delete(periods).where(periods.c.id.in_(period_ids)))
    return [*keys, *await drop_results(transaction, *theirs(tool_results.c.session_id))]


async def drop_runs(transaction: AsyncConnection, *which: ColumnElement[bool]) -> int:
    """Their steps go with them."""
    ids = list(await transaction.scalars(delete(runs).where(*which).returning(runs.c.id)))
    if ids:
        await transaction.execute(
            update(runs).where(runs.c.continue_from.in_(ids)).values(continue_from=None)
        )
    return len(ids)


async def _merge_charges(transaction: AsyncConnection, session_ids: Sequence[str]) -> None:
    columns = session_ledger.c
    names = [name for name in columns.keys() if name not in ("session_id", "quantity")]  # noqa: SIM118
    charges = delete(session_ledger).where(columns.session_id.in_(session_ids))
    sums: Counter[tuple[object, ...]] = Counter()
    for quantity, *entry in await transaction.execute(
        charges.returning(columns.quantity, *columns[tuple(names)])
    ):
        sums[tuple(entry)] += quantity
    for values, quantity in sorted(sums.items()):
        merged = dict(zip(names, values, strict=True), session_id=ERASED_SESSIONS, quantity=quantity)
        await increment(transaction, columns.quantity, merged)
