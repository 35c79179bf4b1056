"""Deletes the ended sessions, runs, child keys and audit entries that are past their retention."""

from collections import defaultdict
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Column, ColumnElement, Select, delete, exists, select, update

from tabyard.core.ids import now
from tabyard.core.jobs import attempt, postponed
from tabyard.core.settings import Settings
from tabyard.erasing.service import BATCH, Eraser
from tabyard.erasing.sessions import drop_runs
from tabyard.sessions.listing import CURSOR_TIME
from tabyard.store.database import GLOBAL_LOCK, Database
from tabyard.store.tables.accounts import audit_log, keys
from tabyard.store.tables.runs import runs
from tabyard.store.tables.sessions import erased_sessions, sessions


class Retention:
    """Each batch is a short transaction, so that a year's backlog holds up no request."""

    def __init__(self, database: Database, eraser: Eraser, settings: Settings) -> None:
        self._database = database
        self._eraser = eraser
        self._settings = settings

    async def sweep(self) -> None:
        settings = self._settings
        for seconds, expire in (
            (settings.session_retention_seconds, self._sessions),
            (settings.run_retention_seconds, self._runs),
            (settings.child_key_retention_seconds, self._child_keys),
            (settings.audit_retention_seconds, self._audit_entries),
            (CURSOR_TIME.total_seconds(), self._cursors),
        ):
            if seconds is not None:
                await attempt(expire.__name__.strip("_"), expire(now() - timedelta(seconds=seconds)))

    async def _sessions(self, cutoff: datetime) -> None:
        due = select(sessions.c.id, sessions.c.project_id).where(sessions.c.ended_at <= cutoff).limit(BATCH)
        failed = postponed()
        while rows := await self._database.rows(due.where(sessions.c.project_id.not_in(failed))):
            by_project = defaultdict(list)
            for row in rows:
                by_project[row.project_id].append(row.id)
            for project_id, session_ids in by_project.items():
                if not await attempt(project_id, self._eraser.expire(project_id, session_ids)):
                    failed.add(project_id)

    async def _runs(self, cutoff: datetime) -> None:
        while ids := await self._batch(select(runs.c.id).where(runs.c.ended_at <= cutoff)):
            async with self._database.transaction(lock=None) as transaction:
                await drop_runs(transaction, runs.c.id.in_(ids))

    async def _child_keys(self, cutoff: datetime) -> None:
        """A key waits for its own children. Its runs pass to the ordinary key that paid for them."""
        due = select(keys.c.id).where(
            keys.c.parent_id.is_not(None),
            (keys.c.revoked_at <= cutoff) | (keys.c.expires_at <= cutoff),
            ~exists().where(keys.alias().c.parent_id == keys.c.id),
            ~exists().where(runs.c.key_id == keys.c.id, runs.c.ended_at.is_(None)),
        )
        root = select(keys.c.root_id).where(keys.c.id == runs.c.key_id).scalar_subquery()
        while ids := await self._batch(due):
            async with self._database.transaction(lock=GLOBAL_LOCK) as transaction:
                await transaction.execute(update(runs).where(runs.c.key_id.in_(ids)).values(key_id=root))
                await transaction.execute(delete(keys).where(keys.c.id.in_(ids)))

    async def _audit_entries(self, cutoff: datetime) -> None:
        await self._delete(audit_log.c.id, audit_log.c.at <= cutoff)

    async def _cursors(self, cutoff: datetime) -> None:
        await self._delete(erased_sessions.c.digest, erased_sessions.c.erased_at <= cutoff)

    async def _delete(self, primary_key: Column[Any], due: ColumnElement[bool]) -> None:
        while ids := await self._batch(select(primary_key).where(due)):
            async with self._database.transaction(lock=None) as transaction:
                await transaction.execute(delete(primary_key.table).where(primary_key.in_(ids)))

    async def _batch(self, query: Select[Any]) -> list[Any]:
        return [row[0] for row in await self._database.rows(query.limit(BATCH))]
