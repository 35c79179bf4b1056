"""Keeps long results for a while, sealed, for the project that asked for them."""

import asyncio
import json
from collections.abc import AsyncIterator
from datetime import datetime, timedelta

from sqlalchemy import delete, insert, select

from tabyard.core.ids import new_uuid, now
from tabyard.core.settings import Settings
from tabyard.store.blobs import Blobs
from tabyard.store.database import Database
from tabyard.store.tables.tools import tool_results
from tabyard.tools.answers import Data
from tabyard.tools.errors import RESULT_NOT_FOUND

_SWEEP_BATCH = 5000
_GRACE = timedelta(minutes=1)  # For a read that began just in time.
_columns = tool_results.c


class Results:
    def __init__(self, database: Database, blobs: Blobs, settings: Settings) -> None:
        self._database = database
        self._blobs = blobs
        self._lifetime = timedelta(seconds=settings.tool_result_seconds)

    async def keep(self, project_id: str, data: Data) -> tuple[str, datetime]:
        """The result's handle, and when that expires."""

        async def content() -> AsyncIterator[bytes]:
            yield await asyncio.to_thread(lambda: json.dumps(data).encode())

        handle, expires_at = f"res_{new_uuid()}", now() + self._lifetime
        async with self._database.transaction() as transaction:
            await transaction.execute(
                insert(tool_results).values(handle=handle, project_id=project_id, expires_at=expires_at)
            )
        await self._blobs.put(_key(project_id, handle), content())
        return handle, expires_at

    async def get(self, project_id: str, handle: str) -> Data:
        kept = (_columns.handle == handle, _columns.project_id == project_id, _columns.expires_at > now())
        if not await self._database.row(select(_columns.handle).where(*kept)):
            raise RESULT_NOT_FOUND("There is no such result, or it has expired.", param="handle")
        chunks = [chunk async for chunk in self._blobs.get(_key(project_id, handle))]
        data: Data = await asyncio.to_thread(lambda: json.loads(b"".join(chunks)))
        return data

    async def sweep(self) -> None:
        due = select(tool_results).where(_columns.expires_at <= now() - _GRACE).limit(_SWEEP_BATCH)
        if not (rows := await self._database.rows(due)):
            return
        for row in rows:
            await self._blobs.delete(_key(row.project_id, row.handle))
        async with self._database.transaction() as transaction:
            await transaction.execute(
                delete(tool_results).where(_columns.handle.in_([r.handle for r in rows]))
            )


def _key(project_id: str, handle: str) -> str:
    return f"results/{project_id}/{handle}"
