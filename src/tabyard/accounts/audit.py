"""Writes and reads the audit log of changes to access, limits and secrets."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import insert, select

from tabyard.accounts.callers import Caller
from tabyard.core.ids import now
from tabyard.store.database import Database
from tabyard.store.tables.accounts import audit_log


@dataclass(frozen=True)
class Entry:
    id: int
    organisation_id: str
    project_id: str | None
    actor: str
    """A member's email address, a key's ID, or `SERVER`."""
    action: str
    subject: str
    at: datetime


SERVER = "server"
"""The actor of what no key or member asked for."""


class Audit:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def record(self, caller: Caller, action: str, subject: str) -> None:
        """Adds an entry to the audit log. `action` is like `key.revoked`. `subject` must hold no secret."""
        await self.add(caller.organisation_id, caller.actor, action, subject, caller.project_id)

    async def add(
        self, organisation_id: str, actor: str, action: str, subject: str, project_id: str | None = None
    ) -> None:
        entry = {"actor": actor, "action": action, "subject": subject, "at": now()}
        statement = insert(audit_log).values(organisation_id=organisation_id, project_id=project_id, **entry)
        await self._database.record("audit entry", statement)

    async def page(self, organisation_id: str, before: int | None, limit: int) -> list[Entry]:
        """Newest first."""
        query = select(audit_log).where(audit_log.c.organisation_id == organisation_id)
        if before is not None:
            query = query.where(audit_log.c.id < before)
        rows = await self._database.rows(query.order_by(audit_log.c.id.desc()).limit(limit))
        return [Entry(**row._asdict()) for row in rows]
