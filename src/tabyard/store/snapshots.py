"""Takes a consistent snapshot of an installation: its rows, and the blobs that they refer to."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.core.errors import SetupError
from tabyard.core.settings import Settings
from tabyard.store.blobs import Blobs
from tabyard.store.keyring import Keyring
from tabyard.store.rows import PlainTable, Rows, connected, installed, tables_at
from tabyard.store.tables.files import files, loose_blobs
from tabyard.store.tables.sessions import sessions

PAUSE_SECONDS = 5
"""How long a running server's writes may be held up. Well under the time for which they wait."""
# These describe processes, and no process comes along.
_LEFT_BEHIND = ("nodes", "claims", "rate_windows")


@dataclass(frozen=True)
class Contents:
    revision: str
    tables: dict[str, int]
    """How many rows each has."""
    blobs: list[str]


class Source(Protocol):
    """What an installation can be made from."""

    contents: Contents

    def rows(self, table: str) -> AsyncIterator[Rows]: ...

    def blob(self, key: str) -> AsyncIterator[bytes]: ...


@dataclass
class Snapshot:
    contents: Contents
    is_exact: bool
    """No blob that the rows refer to can have been deleted before the blobs were listed."""
    _connection: AsyncConnection
    _tables: dict[str, PlainTable]
    _blobs: Blobs

    def rows(self, table: str) -> AsyncIterator[Rows]:
        return self._tables[table].read(self._connection)

    def blob(self, key: str) -> AsyncIterator[bytes]:
        return self._blobs.get_sealed(key)


def sealed_blobs(settings: Settings) -> Blobs:
    """The blob store, with no key to open anything in it."""
    return Blobs(settings, Keyring({}, b""))


@contextlib.asynccontextmanager
async def take_snapshot(settings: Settings, *, stopped: bool) -> AsyncIterator[Snapshot]:
    """Takes a snapshot of the rows and the blobs.

    `stopped` promises that no server uses this storage meanwhile.
    """
    location, blobs = settings.database, sealed_blobs(settings)

    async def list_blobs() -> set[str]:
        return {key async for key in blobs.keys()}  # noqa: SIM118

    async with installed(location) as (connection, revision):
        async with contextlib.nullcontext() if stopped else _releases_held(location):
            await connection.exec_driver_sql(
                "BEGIN" if isinstance(location, Path) else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
            )
            unreferenced = set(
                await connection.scalars(select(loose_blobs.c.key))
            )  # This read fixes the moment.
            listing = asyncio.create_task(list_blobs())
            in_time, _ = await asyncio.wait([listing], timeout=PAUSE_SECONDS)
        keys = await listing
        if not keys and await _refers_to_blobs(connection):
            place = settings.blob_url or settings.data_dir / "blobs"
            raise SetupError(f"The database refers to blobs, and {place} has none. Check --blob-url.")
        tables = await tables_at(connection, revision)
        counts = {
            name: await table.count(connection) for name, table in tables.items() if name not in _LEFT_BEHIND
        }
        contents = Contents(revision, counts, sorted(keys - unreferenced))
        yield Snapshot(contents, stopped or bool(in_time), connection, tables, blobs)


@contextlib.asynccontextmanager
async def _releases_held(location: Path | str) -> AsyncIterator[None]:
    """A blob is deleted only after a row in `loose_blobs` has released it, so this keeps those in use."""
    async with connected(location) as connection:
        for statement in (
            ("BEGIN IMMEDIATE",)
            if isinstance(location, Path)
            else (
                "BEGIN",
                f"SET LOCAL lock_timeout = '{PAUSE_SECONDS}s'",
                f"SET LOCAL idle_in_transaction_session_timeout = '{2 * PAUSE_SECONDS}s'",
                "LOCK TABLE loose_blobs IN SHARE MODE",
            )
        ):
            await connection.exec_driver_sql(statement)
        yield
        await connection.exec_driver_sql("ROLLBACK")  # This fails if the lock was lost.


async def _refers_to_blobs(connection: AsyncConnection) -> bool:
    counts = [await connection.scalar(select(func.count(each))) for each in (files.c.id, sessions.c.saved)]
    return any(counts)
