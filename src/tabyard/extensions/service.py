"""Stores a project's extensions, and finds those that a session asks for."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime

from sqlalchemy import delete, func, insert, select

from tabyard.accounts.audit import Audit
from tabyard.accounts.callers import Caller
from tabyard.core.errors import CONFLICT, NOT_FOUND
from tabyard.core.ids import new_id, now
from tabyard.core.settings import MB
from tabyard.store.blobs import Blobs
from tabyard.store.database import Database
from tabyard.store.extension_archives import checked_name
from tabyard.store.tables.extensions import extensions
from tabyard.store.unreferenced import UnreferencedBlobs

ALL = "all_ext"
MAX_PER_PROJECT = 100


@dataclass(frozen=True)
class Extension:
    id: str
    project_id: str
    name: str
    blob_key: str
    created_at: datetime
    updated_at: datetime


class Extensions:
    def __init__(self, database: Database, blobs: Blobs, audit: Audit) -> None:
        self._audit = audit
        self._database = database
        self._blobs = blobs
        self._unreferenced = UnreferencedBlobs(database, blobs)

    async def of(self, project_id: str) -> list[Extension]:
        query = (
            select(extensions).where(extensions.c.project_id == project_id).order_by(extensions.c.created_at)
        )
        return [Extension(**row._mapping) for row in await self._database.rows(query)]

    async def get(self, project_id: str, extension_id: str, param: str | None = None) -> Extension:
        return _among(await self.of(project_id), extension_id, param)

    async def chosen(self, project_id: str, asked: Sequence[str]) -> tuple[str, ...]:
        """The IDs that a request's `extensionIds` stand for just now."""
        known = await self.of(project_id) if asked else []
        named = [_among(known, each, "extensionIds").id for each in asked if each != ALL]
        return tuple(dict.fromkeys([each.id for each in known] if ALL in asked else named))

    def read(self, extension: Extension) -> AsyncGenerator[bytes]:
        return self._blobs.get(extension.blob_key)

    async def store(self, caller: Caller, archive: bytes, replaced: Extension | None = None) -> Extension:
        project_id = caller.project_id

        async def chunks() -> AsyncIterator[bytes]:
            for start in range(0, len(archive), MB):
                yield archive[start : start + MB]

        name, key = await asyncio.to_thread(checked_name, archive), f"extensions/{project_id}/{new_id('zip')}"
        extension = Extension(new_id("ext"), project_id, name, key, now(), now())
        extension = (
            replace(extension, id=replaced.id, created_at=replaced.created_at) if replaced else extension
        )
        await self._unreferenced.announce(key)
        try:
            await self._blobs.put(key, chunks())
            async with self._database.transaction(lock=f"extensions/{project_id}") as transaction:
                earlier = (
                    delete(extensions).where(extensions.c.id == extension.id).returning(extensions.c.blob_key)
                )
                released = list(await transaction.scalars(earlier))
                if replaced and not released:
                    raise NOT_FOUND("The extension was deleted meanwhile.")
                others = select(func.count()).where(extensions.c.project_id == project_id)
                if (await transaction.scalar(others) or 0) >= MAX_PER_PROJECT:
                    raise CONFLICT(f"A project can have {MAX_PER_PROJECT} extensions. Delete one first.")
                await self._unreferenced.claim(transaction, key)
                await self._unreferenced.release(transaction, released)
                await transaction.execute(insert(extensions).values(asdict(extension)))
        finally:
            await self._unreferenced.discard(key)
        await self._unreferenced.delete(released)
        await self._record(caller, "replaced" if replaced else "uploaded", extension)
        return extension

    async def delete(self, caller: Caller, doomed: Sequence[Extension]) -> None:
        gone = delete(extensions).where(extensions.c.id.in_([each.id for each in doomed]))
        async with self._database.transaction(lock=None) as transaction:
            released = list(await transaction.scalars(gone.returning(extensions.c.blob_key)))
            await self._unreferenced.release(transaction, released)
        await self._unreferenced.delete(released)
        for extension in doomed:
            await self._record(caller, "deleted", extension)

    async def _record(self, caller: Caller, done: str, extension: Extension) -> None:
        await self._audit.record(caller, f"extension.{done}", f"{extension.name} ({extension.id})")


def _among(known: list[Extension], extension_id: str, param: str | None) -> Extension:
    for each in known:
        if each.id == extension_id:
            return each
    raise NOT_FOUND(f"This project has no extension {extension_id[:64]}.", param=param)
