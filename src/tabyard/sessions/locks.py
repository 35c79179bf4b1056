"""Locks by name: within this process, and among all that share the database."""

import asyncio
import contextlib
import secrets
from collections.abc import AsyncIterator
from weakref import WeakValueDictionary

from sqlalchemy import delete, update
from sqlalchemy.dialects.postgresql import insert

from tabyard.core.errors import ErrorCode, TabyardError
from tabyard.core.tasks import Tasks
from tabyard.store.database import Database
from tabyard.store.tables.cluster import claims
from tabyard.store.tables.columns import database_time

SESSION_BUSY = ErrorCode("session_busy", 409, "Another change to the session is under way.", retryable=True)
WAIT_SECONDS = 150  # Longer than a save and a start together.
_LEASE_SECONDS = 10
_POLL_SECONDS = 0.05


class Locks:
    """Within this process. A lock exists only while someone holds or wants it."""

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def is_taken(self, name: str) -> bool:
        lock = self._locks.get(name)
        return lock is not None and lock.locked()

    @contextlib.asynccontextmanager
    async def take(self, name: str) -> AsyncIterator[None]:
        lock = self._locks.setdefault(name, asyncio.Lock())
        try:
            async with asyncio.timeout(WAIT_SECONDS):
                await lock.acquire()
        except TimeoutError:
            raise SESSION_BUSY(f"An earlier call has not finished in {WAIT_SECONDS} s.") from None
        try:
            yield
        finally:
            lock.release()


class DistributedLocks:
    """On PostgreSQL, each is also a row with a lease, which lapses if its holder dies."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._local = Locks()

    @contextlib.asynccontextmanager
    async def take(self, name: str) -> AsyncIterator[None]:
        async with (
            self._local.take(name),
            self._lease(name) if self._database.is_shared else contextlib.nullcontext(),
        ):
            yield

    @contextlib.asynccontextmanager
    async def _lease(self, name: str) -> AsyncIterator[None]:
        held = {"holder": secrets.token_hex(16), "lease_until": database_time(_LEASE_SECONDS)}
        ours = (claims.c.name == name) & (claims.c.holder == held["holder"])
        lapsed = claims.c.lease_until < database_time()
        claim = (
            insert(claims)
            .values(name=name, **held)
            .on_conflict_do_update(index_elements=["name"], set_=held, where=lapsed)
        )

        async def renew() -> None:
            await asyncio.sleep(_LEASE_SECONDS / 4)
            await self._database.rows(update(claims).where(ours).values(held).returning(claims.c.name))

        renewing = Tasks()
        try:
            async with asyncio.timeout(WAIT_SECONDS):
                while not await self._database.rows(claim.returning(claims.c.name)):  # noqa: ASYNC110
                    await asyncio.sleep(_POLL_SECONDS)
        except TimeoutError:
            raise SESSION_BUSY(f"An earlier call has not finished in {WAIT_SECONDS} s.") from None
        try:
            renewing.repeat(renew, 0)
            yield
        finally:
            await renewing.cancel()
            with contextlib.suppress(TabyardError):  # It lapses by itself.
                await self._database.rows(delete(claims).where(ours).returning(claims.c.name))
