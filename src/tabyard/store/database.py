"""Opens the database, brings its schema up to date, and hands out connections."""

import asyncio
import contextlib
import subprocess
import sys
from collections.abc import AsyncIterator, Mapping
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Executable, Row, Table, event, text
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import OperationalError
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine

from tabyard.core.errors import SetupError

_VERSIONS = Path(__file__).parent / "migrations" / "versions"
_LOCK_SECONDS = 30


class Database:
    def __init__(self, engine: AsyncEngine) -> None:
        self._engine = engine
        # SQLite takes one writer. Queueing here is fair, where its own busy handler sleeps and retries.
        self._writer = asyncio.Lock()

    @classmethod
    @contextlib.asynccontextmanager
    async def open(cls, path: Path) -> AsyncIterator["Database"]:
        engine = create_async_engine(
            URL.create("sqlite+aiosqlite", database=str(path)),
            isolation_level="AUTOCOMMIT",
            connect_args={"timeout": _LOCK_SECONDS},
            pool_reset_on_return=None,
            hide_parameters=True,
        )
        event.listen(engine.sync_engine, "connect", _configure_sqlite)
        try:
            database = cls(engine)
            await database._migrate(path)
            yield database
        finally:
            await engine.dispose()

    async def rows(self, query: Executable) -> list[Row[Any]]:
        async with self._engine.connect() as connection:
            return list(await connection.execute(query))

    @contextlib.asynccontextmanager
    async def snapshot(self) -> AsyncIterator[AsyncConnection]:
        """For several reads that must see the same moment."""
        async with self._begun("BEGIN") as connection:
            yield connection

    async def row(self, query: Executable) -> Row[Any] | None:
        return next(iter(await self.rows(query)), None)

    @contextlib.asynccontextmanager
    async def transaction(self) -> AsyncIterator[AsyncConnection]:
        """All writes go through this. Keep it short, and await nothing but the database inside."""
        async with asyncio.timeout(_LOCK_SECONDS):
            await self._writer.acquire()
        try:
            async with self._begun("BEGIN IMMEDIATE") as connection:
                yield connection
        finally:
            self._writer.release()

    @contextlib.asynccontextmanager
    async def _begun(self, begin: str) -> AsyncIterator[AsyncConnection]:
        async with self._engine.connect() as connection:
            try:
                await connection.exec_driver_sql(begin)
                yield connection
                await connection.exec_driver_sql("COMMIT")
            except BaseException:
                # A cancelled statement invalidates its connection, which rolls back as it closes.
                if not connection.invalidated:
                    with contextlib.suppress(OperationalError):
                        await connection.exec_driver_sql("ROLLBACK")
                raise

    async def _migrate(self, path: Path) -> None:
        known = sorted(script.name.partition("_")[0] for script in _VERSIONS.glob("[0-9]*.py"))
        current = None
        if await self.row(text("SELECT 1 FROM sqlite_master WHERE name = 'alembic_version'")):
            found = await self.row(text("SELECT version_num FROM alembic_version"))
            current = found[0] if found else None
        if current == known[-1]:
            return
        if current is not None and current not in known:
            raise SetupError(f"{path} was written by a newer Tabyard. Upgrade Tabyard to open it.")
        # A child process keeps Alembic's modules out of the server's memory.
        command = [sys.executable, "-m", "tabyard.store.migrations.upgrade", str(path)]
        done = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True)
        if done.returncode:
            raise SetupError(f"{path} could not be upgraded and is unchanged: {done.stderr[-2000:]}")


async def upsert(
    transaction: AsyncConnection, table: Table, values: Mapping[str, Any], **changes: Any
) -> None:
    """Insert a row, or make `changes` to the one that has its primary key."""
    statement = sqlite.insert(table).values(values)
    await transaction.execute(statement.on_conflict_do_update(list(table.primary_key), set_=changes))


def _configure_sqlite(connection: Any, _record: object) -> None:
    cursor = connection.cursor()
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
        cursor.execute(f"PRAGMA {pragma}")
    cursor.close()
