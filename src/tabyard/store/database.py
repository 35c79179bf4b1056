"""Opens the database, brings its schema up to date, and hands out connections."""

import asyncio
import contextlib
import os
import subprocess
import sys
from collections.abc import AsyncIterator, Iterator, Mapping
from pathlib import Path
from typing import Any

from sqlalchemy import Column, Executable, MetaData, Row, String, Table, insert, inspect, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DBAPIError, IntegrityError, SQLAlchemyError
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.core.errors import INVALID_REQUEST, STORE_UNAVAILABLE, SetupError, TabyardError
from tabyard.store.engines import LOCATION_VARIABLE, LOCK_SECONDS, WRITER_LOCK, is_outage, make_engine
from tabyard.store.tables import metadata

_VERSIONS = Path(__file__).parent / "migrations" / "versions"
_MIGRATION_SECONDS = 3600
_VERSION = Table("alembic_version", MetaData(), Column("version_num", String(32), primary_key=True))


class Database:
    def __init__(self, location: Path | str) -> None:
        self.is_shared = not isinstance(location, Path)
        """Other processes use it too."""
        self._location = location
        self._engine = make_engine(location)
        # SQLite takes one writer. Queueing here is fair, where its own busy handler sleeps and retries.
        self._writer = asyncio.Lock()

    @classmethod
    @contextlib.asynccontextmanager
    async def open(cls, location: Path | str) -> AsyncIterator["Database"]:
        """`location` is an SQLite file, or a PostgreSQL URL."""
        database = cls(location)
        try:
            await database._migrate()
            yield database
        finally:
            await database._engine.dispose()

    async def rows(self, query: Executable) -> list[Row[Any]]:
        with _as_refusal():
            async with self._engine.connect() as connection:
                return list(await connection.execute(query))

    async def row(self, query: Executable) -> Row[Any] | None:
        return next(iter(await self.rows(query)), None)

    @contextlib.asynccontextmanager
    async def snapshot(self) -> AsyncIterator[AsyncConnection]:
        """For several reads that must see the same moment."""
        async with self._begun(
            "BEGIN ISOLATION LEVEL REPEATABLE READ" if self.is_shared else "BEGIN"
        ) as connection:
            yield connection

    @contextlib.asynccontextmanager
    async def transaction(self, *, alone: bool = True) -> AsyncIterator[AsyncConnection]:
        """All writes go through this. Keep it short, and await nothing but the database inside.

        It runs while no other that is `alone` does, in any process. A busy one that locks its own rows
        turns that off.
        """
        async with contextlib.AsyncExitStack() as stack:
            if alone or not self.is_shared:
                with _as_refusal():
                    async with asyncio.timeout(LOCK_SECONDS):
                        await stack.enter_async_context(self._writer)
            connection = await stack.enter_async_context(
                self._begun("BEGIN" if self.is_shared else "BEGIN IMMEDIATE")
            )
            if alone and self.is_shared:
                await connection.exec_driver_sql(WRITER_LOCK)
            yield connection

    @contextlib.asynccontextmanager
    async def _begun(self, begin: str) -> AsyncIterator[AsyncConnection]:
        with _as_refusal():
            async with self._engine.connect() as connection:
                try:
                    await connection.exec_driver_sql(begin)
                    yield connection
                    await connection.exec_driver_sql("COMMIT")
                except BaseException:
                    # A cancelled statement invalidates its connection, which rolls back as it closes.
                    if not connection.invalidated:
                        with contextlib.suppress(SQLAlchemyError, OSError):
                            await connection.exec_driver_sql("ROLLBACK")
                    raise

    async def _migrate(self) -> None:
        name = "The database" if self.is_shared else str(self._location)
        known = known_revisions()
        try:
            current = await self._version() or await self._create(known[-1])
        except Exception as error:
            cause = getattr(error, "orig", error)
            raise SetupError(f"{name} cannot be opened: {str(cause) or type(cause).__name__}") from None
        if current == known[-1]:
            return
        if current not in known:
            raise SetupError(f"{name} was written by a newer Tabyard. Upgrade Tabyard to open it.")
        # A child process keeps Alembic's modules out of the server's memory.
        done = await asyncio.to_thread(
            subprocess.run,
            [sys.executable, "-P", "-m", "tabyard.store.migrations.upgrade"],
            env=os.environ | {LOCATION_VARIABLE: str(self._location)},
            capture_output=True,
            text=True,
            timeout=_MIGRATION_SECONDS,
        )
        if done.returncode:
            raise SetupError(f"{name} could not be upgraded and is unchanged: {done.stderr[-2000:]}")

    async def _version(self) -> str | None:
        async with self._engine.connect() as connection:
            return await _version(connection)

    async def _create(self, latest: str) -> str:
        """A new database gets the declared tables at once, which a test holds equal to the migrations'."""
        async with self.transaction() as transaction:
            if made_meanwhile := await _version(transaction):
                return made_meanwhile
            for tables in (metadata, _VERSION.metadata):
                await transaction.run_sync(tables.create_all, checkfirst=False)
            await transaction.execute(insert(_VERSION).values(version_num=latest))
        return latest


def known_revisions() -> list[str]:
    return sorted(script.name.partition("_")[0] for script in _VERSIONS.glob("[0-9]*.py"))


async def _version(connection: AsyncConnection) -> str | None:
    if await connection.run_sync(lambda plain: inspect(plain).has_table(_VERSION.name)):
        return str(await connection.scalar(select(_VERSION)))
    return None


async def upsert(
    transaction: AsyncConnection, table: Table, values: Mapping[str, Any], **changes: Any
) -> None:
    """Insert a row, or make `changes` to the one that has its primary key."""
    dialect_insert = postgresql.insert if transaction.dialect.name == "postgresql" else sqlite.insert
    statement: Any = dialect_insert(table).values(values)
    await transaction.execute(
        statement.on_conflict_do_update(index_elements=list(table.primary_key), set_=changes)
    )


@contextlib.contextmanager
def _as_refusal() -> Iterator[None]:
    try:
        yield
    except (TabyardError, IntegrityError):
        raise
    except Exception as error:
        if is_outage(error):
            message = "The database cannot be reached, or has no room. Try again."
            raise STORE_UNAVAILABLE(message, retry_after=2) from error
        if isinstance(error, DBAPIError) and str(getattr(error.orig, "sqlstate", "")).startswith("22"):
            raise INVALID_REQUEST("A value holds a character or a number that cannot be stored.") from None
        raise
