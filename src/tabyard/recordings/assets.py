"""Stores the images, fonts and style sheets of recordings, once for each session.

A period borrows a file that an earlier one wrote, and a blob goes with the last period that uses it.
"""

from collections import defaultdict
from collections.abc import AsyncGenerator, Mapping
from datetime import timedelta

from sqlalchemy import ColumnElement, delete, insert, select
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.core.ids import now
from tabyard.recordings.lines import Span, read_array, write_lines
from tabyard.store.blobs import Blobs
from tabyard.store.database import Database
from tabyard.store.keyring import Keyring
from tabyard.store.tables.recordings import recording_assets as assets
from tabyard.store.tables.recordings import recording_periods as periods
from tabyard.store.unreferenced import WRITE_TIME, UnreferencedBlobs


class Assets:
    def __init__(self, database: Database, blobs: Blobs, keyring: Keyring, retention: timedelta) -> None:
        self._database = database
        self._blobs = blobs
        self._unreferenced = UnreferencedBlobs(database, blobs)
        self._keyring = keyring
        self._retention = retention

    async def add(self, period_id: str, lines: Mapping[str, bytes]) -> None:
        """`lines` are JSON objects by their hashes, which the period has not stored yet."""
        (period,) = await self._database.rows(select(periods).where(periods.c.id == period_id))
        new = {self._keyring.sign("asset", period.session_id, hash_): line for hash_, line in lines.items()}
        # Only the period that wrote it lends, so no blob lives for ever. It must be safe from a sweep.
        lendable = (
            select(assets)
            .join(periods)
            .where(
                periods.c.session_id == period.session_id,
                periods.c.project_id == period.project_id,
                periods.c.saved_at > now() - self._retention + WRITE_TIME,
                ~assets.c.borrowed,
                assets.c.digest.in_(new),
            )
        )
        rows = [
            row._asdict() | {"period_id": period_id, "borrowed": True}
            for row in await self._database.rows(lendable)
            if new.pop(row.digest, None)
        ]
        key = await write_lines(self._blobs, self._unreferenced, b"\n".join(new.values())) if new else None
        own = {"period_id": period_id, "blob_key": key, "borrowed": False}
        rows += [own | {"digest": digest, "line": line} for line, digest in enumerate(new)]
        async with self._database.transaction(lock=None) as transaction:
            if key:
                await self._unreferenced.claim(transaction, key)
            await transaction.execute(insert(assets), rows)

    async def read(self, which_periods: ColumnElement[bool]) -> AsyncGenerator[bytes]:
        """Streams them as one JSON array."""
        query = select(assets.c.blob_key, assets.c.line).distinct().join(periods).where(which_periods)
        lines = defaultdict(list)
        for row in await self._database.rows(query):
            lines[row.blob_key].append(row.line)
        async for chunk in read_array(self._blobs, (Span(*each) for each in lines.items())):
            yield chunk

    async def drop(self, transaction: AsyncConnection, period_id: str) -> list[str]:
        """Answers the blobs that no other period uses. Two of these transactions must not overlap."""
        dropped = delete(assets).where(assets.c.period_id == period_id).returning(assets.c.blob_key)
        keys = set(await transaction.scalars(dropped))
        used = await transaction.scalars(select(assets.c.blob_key).where(assets.c.blob_key.in_(keys)))
        return list(keys.difference(used))
