"""Keeps long results for a while, sealed and within a quota, for the project that asked for them."""

import asyncio
import json
from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import BigInteger, ColumnElement, delete, func, insert, literal, select
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.core.ids import new_uuid, now
from tabyard.core.settings import MB, Settings
from tabyard.store.blobs import Blobs
from tabyard.store.database import Database
from tabyard.store.tables.tools import tool_results
from tabyard.store.unreferenced import UnreferencedBlobs
from tabyard.store.write_queue import BLOB_WAIT_SECONDS, briefly
from tabyard.tools.answers import Data
from tabyard.tools.errors import RESULT_NOT_FOUND

_SWEEP_BATCH = 5000
_GRACE = timedelta(minutes=1)  # For a read that began just in time.
_columns = tool_results.c


@dataclass(frozen=True)
class Kept:
    handle: str
    expires_at: datetime
    stored: bool | None
    """None while its write is still queued."""


class Results:
    def __init__(self, database: Database, blobs: Blobs, settings: Settings) -> None:
        self._database = database
        self._blobs = blobs
        self._unreferenced = UnreferencedBlobs(database, blobs)
        self._quota = settings.max_tool_results_mb * MB
        self._lifetime = timedelta(seconds=settings.tool_result_seconds)

    async def keep(self, project_id: str, session_id: str | None, data: Data) -> Kept:
        encoded = await asyncio.to_thread(lambda: json.dumps(data).encode())
        handle, expires_at = f"res_{new_uuid()}", now() + self._lifetime
        key, size = _key(project_id, handle), len(encoded)
        row = {"handle": handle, "project_id": project_id, "session_id": session_id, "expires_at": expires_at}

        async def content() -> AsyncIterator[bytes]:
            yield encoded

        async def write() -> None:
            if await self._database.row(select(_columns.handle).filter_by(handle=handle)):
                return  # An earlier attempt got through.
            await self._unreferenced.announce(key)
            await self._blobs.put(key, content())
            async with self._database.transaction(lock=f"results/{project_id}") as transaction:
                await self._unreferenced.claim(transaction, key)
                evicted = await self._make_room(transaction, project_id, size)
                await transaction.execute(insert(tool_results).values(**row, size=size))
            await self._unreferenced.delete(evicted)

        if size > self._quota or not await self._blobs.has_room(size):
            return Kept(handle, expires_at, stored=False)
        written = self._database.queue.add("tool result", write, size=size)
        return Kept(handle, expires_at, await briefly(written, BLOB_WAIT_SECONDS))

    async def get(self, project_id: str, handle: str) -> Data:
        kept = (_columns.handle == handle, _columns.project_id == project_id, _columns.expires_at > now())
        if not await self._database.row(select(_columns.handle).where(*kept)):
            message = "There is no such result. It may have expired, or made room for newer ones."
            raise RESULT_NOT_FOUND(message, param="handle")
        chunks = [chunk async for chunk in self._blobs.get(_key(project_id, handle))]
        data: Data = await asyncio.to_thread(lambda: json.loads(b"".join(chunks)))
        return data

    async def sweep(self) -> None:
        due = select(_columns.handle).where(_columns.expires_at <= now() - _GRACE).limit(_SWEEP_BATCH)
        while await self._database.row(due.limit(1)):
            async with self._database.transaction(lock=None) as transaction:
                keys = await drop_results(transaction, _columns.handle.in_(due))
                await self._unreferenced.release(transaction, keys)
            await self._unreferenced.delete(keys)

    async def _make_room(self, transaction: AsyncConnection, project_id: str, size: int) -> list[str]:
        """Drops the oldest results that would leave no room for `size` more bytes."""
        with_newer = func.sum(_columns.size).over(order_by=(_columns.expires_at.desc(), _columns.handle))
        own = select(_columns.handle, with_newer.label("total")).filter_by(project_id=project_id).subquery()
        too_old = select(own.c.handle).where(own.c.total > literal(self._quota - size, BigInteger))
        keys = await drop_results(transaction, _columns.handle.in_(too_old))
        await self._unreferenced.release(transaction, keys)
        return keys


async def drop_results(transaction: AsyncConnection, *which: ColumnElement[bool]) -> list[str]:
    """Answers their blobs, for the caller to release."""
    dropped = await transaction.execute(delete(tool_results).where(*which).returning(tool_results))
    return [_key(row.project_id, row.handle) for row in dropped]


def _key(project_id: str, handle: str) -> str:
    return f"results/{project_id}/{handle}"
