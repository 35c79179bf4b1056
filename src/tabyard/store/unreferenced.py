"""Tracks the blobs that no row refers to, and deletes them without ever listing the blob store.

A blob is recorded as unreferenced before it is written, and claimed by the transaction that first refers to
it. The transaction that drops the last reference records it again. So a crash at any point leaves a record.
"""

import contextlib
from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import delete, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.core.errors import CONFLICT, TabyardError
from tabyard.core.ids import now
from tabyard.core.jobs import attempt
from tabyard.store.blobs import Blobs
from tabyard.store.database import Database, upsert
from tabyard.store.tables.files import loose_blobs

WRITE_TIME = timedelta(hours=1)
"""How long a blob may take to be written and claimed."""
_SWEEP_BATCH = 5000


class UnreferencedBlobs:
    def __init__(self, database: Database, blobs: Blobs) -> None:
        self._database = database
        self._blobs = blobs

    async def announce(self, key: str) -> None:
        due = now() + WRITE_TIME
        async with self._database.transaction(lock=None) as transaction:
            await upsert(transaction, loose_blobs, {"key": key, "delete_after": due}, delete_after=due)

    async def claim(self, transaction: AsyncConnection, key: str) -> None:
        in_time = delete(loose_blobs).where(loose_blobs.c.key == key, loose_blobs.c.delete_after > now())
        if not (await transaction.execute(in_time)).rowcount:
            raise CONFLICT("The data took over an hour to arrive, and was discarded. Send it again.")

    async def release(self, transaction: AsyncConnection, keys: Sequence[str]) -> None:
        if keys:
            await transaction.execute(
                insert(loose_blobs), [{"key": key, "delete_after": now()} for key in keys]
            )

    async def discard(self, key: str) -> None:
        """Delete an announced blob now, unless it has been claimed."""
        with contextlib.suppress(TabyardError):  # It is left to the sweep.
            # A write, so that it waits for a claim that is being committed, and forestalls any other.
            expire = update(loose_blobs).where(loose_blobs.c.key == key).values(delete_after=now())
            if await self._database.row(select(loose_blobs).where(loose_blobs.c.key == key)):
                async with self._database.transaction(lock=None) as transaction:
                    unclaimed = (await transaction.execute(expire)).rowcount
                await self.delete([key] if unclaimed else [])

    async def sweep(self) -> None:
        due = select(loose_blobs.c.key).where(loose_blobs.c.delete_after <= now()).limit(_SWEEP_BATCH)
        await self.delete([row.key for row in await self._database.rows(due)])

    async def delete(self, keys: Sequence[str]) -> bool:
        """Delete blobs that have been released. False if some could not be, and are left to the sweep."""
        deleted = [key for key in keys if await attempt(key, self._blobs.delete(key))]
        for start in range(0, len(deleted), _SWEEP_BATCH):
            gone = loose_blobs.c.key.in_(deleted[start : start + _SWEEP_BATCH])
            with contextlib.suppress(TabyardError):
                async with self._database.transaction(lock=None) as transaction:
                    await transaction.execute(delete(loose_blobs).where(gone))
        return len(deleted) == len(keys)
