"""Stores which sessions the tools hold, for which key, and until when."""

import contextlib
import dataclasses
from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Row, bindparam, delete, exists, func, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.accounts.callers import Caller
from tabyard.core.ids import new_uuid, now
from tabyard.core.settings import Settings
from tabyard.sessions.model import Session
from tabyard.store.database import Database
from tabyard.store.keyring import Keyring
from tabyard.store.tables.sessions import sessions
from tabyard.store.tables.tools import tool_leases
from tabyard.tools.errors import SESSION_LIMIT

_OPENING_SECONDS = 240  # Enough to start a browser and load a page. It frees the place after a crash.
_columns = tool_leases.c
_IS_HELD = (_columns.lapses_at > bindparam("now", callable_=now)) & ~exists().where(
    sessions.c.id == _columns.session_id, sessions.c.ended_at.is_not(None)
)
_HELD_ON = select(tool_leases).where(_columns.session_id == bindparam("session"), _IS_HELD)
_TOUCH = update(tool_leases).where(
    _columns.session_id == bindparam("session"),
    _columns.created_at == bindparam("granted"),
    _columns.last_used_at <= bindparam("used"),
)


@dataclass(frozen=True)
class Lease:
    session_id: str
    project_id: str
    activity_seconds: int
    created_at: datetime
    last_used_at: datetime
    expires_at: datetime
    key_id: str | None = None
    name: str | None = None
    owned: bool = False
    """Whether the session ends with the lease."""
    url: str | None = None

    @classmethod
    def starting(cls, session_id: str, project_id: str, ttl: int, activity_ttl: int) -> "Lease":
        moment = now()
        return cls(session_id, project_id, activity_ttl, moment, moment, moment + timedelta(seconds=ttl))

    @property
    def idle_expires_at(self) -> datetime:
        return self.last_used_at + timedelta(seconds=self.activity_seconds)

    @property
    def lapses_at(self) -> datetime:
        # An owned session judges its own idleness, since a CDP client's use of it counts too.
        return self.expires_at if self.owned else min(self.expires_at, self.idle_expires_at)

    @property
    def dialog_seconds(self) -> float:
        return max(min(self.activity_seconds, (self.expires_at - now()).total_seconds()), 0)


class Leases:
    def __init__(self, database: Database, keyring: Keyring, settings: Settings) -> None:
        self._database = database
        self._keyring = keyring
        self._settings = settings

    @contextlib.asynccontextmanager
    async def reserve(self, caller: Caller, name: str | None) -> AsyncIterator[Lease]:
        """Holds a place under the key's cap, which `grant` can hand on to a session within the block."""
        most = self._settings.tool_sessions_per_key
        place = dataclasses.replace(
            Lease.starting(new_uuid(), caller.project_id, _OPENING_SECONDS, _OPENING_SECONDS),
            key_id=caller.root_id or caller.key_id,
            name=name,
        )
        # Opening a name again takes no second place.
        browser = func.coalesce(_columns.project_id + "/" + _columns.name, _columns.session_id)
        others = select(func.count(browser.distinct())).where(
            _columns.key_id == place.key_id, browser != f"{place.project_id}/{name or ''}", _IS_HELD
        )
        try:
            async with self._database.transaction(lock=f"key-leases/{place.key_id}") as transaction:
                if (await transaction.execute(others)).scalar_one() >= most:
                    raise SESSION_LIMIT(f"This key may have {most} sessions open at once. Close one first.")
                await transaction.execute(insert(tool_leases), self._row(place))
            yield place
        except BaseException:
            await self.drop(place.session_id)
            raise

    async def grant(self, place: Lease, lease: Lease) -> None:
        replaced = _columns.session_id.in_([place.session_id, lease.session_id])
        async with self._database.transaction(lock=_binding(lease.session_id)) as transaction:
            await transaction.execute(delete(tool_leases).where(replaced))
            await transaction.execute(insert(tool_leases), self._row(lease))

    async def find(self, session: Session) -> Lease | None:
        row = await self._database.row(_HELD_ON, session=session.id)
        return self._lease(row) if row else None

    async def attach(self, session: Session) -> Lease:
        """The session's lease. One that was made elsewhere gets a lease on first use, outside the cap."""
        if lease := await self.find(session):
            return lease
        ttls = self._settings.tool_ttl_seconds, self._settings.tool_activity_ttl_seconds
        lease = dataclasses.replace(Lease.starting(session.id, session.project_id, *ttls), name=session.name)

        async def add(transaction: AsyncConnection) -> None:
            if not (await transaction.execute(_HELD_ON, {"session": session.id})).first():
                await transaction.execute(delete(tool_leases).where(_columns.session_id == session.id))
                await transaction.execute(insert(tool_leases), self._row(lease))

        await self._database.record("lease", add, lock=_binding(session.id), order=_binding(session.id))
        return await self.find(session) or lease

    async def touch(self, lease: Lease, url: str) -> Lease:
        """Notes a use. If the session or the lease has ended meanwhile, that changes nothing."""
        used = dataclasses.replace(lease, url=url, last_used_at=now())
        row = self._row(used) | {
            "session": lease.session_id,
            "granted": lease.created_at,
            "used": used.last_used_at,
        }
        await self._database.record(
            "lease", lambda transaction: transaction.execute(_TOUCH, row), order=_binding(lease.session_id)
        )
        return used

    async def drop(self, session_id: str) -> None:
        # A drop that is written late must spare a lease that was granted after it.
        which = (_columns.session_id == session_id, _columns.created_at <= now())
        await self._database.record("lease", delete(tool_leases).where(*which), order=_binding(session_id))

    async def of_project(self, project_id: str) -> list[Lease]:
        granted = select(tool_leases).where(
            _columns.project_id == project_id, _columns.session_id.in_(select(sessions.c.id)), _IS_HELD
        )
        return [self._lease(row) for row in await self._database.rows(granted.order_by(_columns.created_at))]

    async def sweep(self) -> None:
        async with self._database.transaction(lock=None) as transaction:
            await transaction.execute(delete(tool_leases).where(~_IS_HELD))

    def _row(self, lease: Lease) -> dict[str, Any]:
        url = lease.url and self._keyring.seal(lease.url.encode(errors="replace"), _binding(lease.session_id))
        return vars(lease) | {"url": url or None, "lapses_at": lease.lapses_at}

    def _lease(self, row: Row[Any]) -> Lease:
        values = row._asdict()
        del values["lapses_at"]
        values["url"] = row.url and self._keyring.unseal(row.url, _binding(row.session_id)).decode()
        return Lease(**values)


def _binding(session_id: str) -> str:
    return f"leases/{session_id}"
