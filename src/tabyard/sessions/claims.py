"""One holder at a time for a name, among every process that shares the database."""

import asyncio
import contextlib
import secrets
from collections.abc import AsyncIterator

from sqlalchemy import delete, update
from sqlalchemy.dialects.postgresql import insert

from tabyard.core.errors import TabyardError
from tabyard.core.tasks import Tasks
from tabyard.sessions.turns import SESSION_BUSY, WAIT_SECONDS, Turns
from tabyard.store.database import Database
from tabyard.store.tables.cluster import claims
from tabyard.store.tables.columns import database_time

_LEASE_SECONDS = 10
_POLL_SECONDS = 0.05


class Claims:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._turns = Turns()

    @contextlib.asynccontextmanager
    async def take(self, name: str) -> AsyncIterator[None]:
        async with (
            self._turns.take(name),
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
