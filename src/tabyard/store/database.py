"""Opens the database, brings its schema up to date, and hands out connections."""

import asyncio
import contextlib
import functools
import os
import ssl
import subprocess
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from sqlalchemy import Column, Executable, Insert, MetaData, Row, String, Table, func, insert, inspect, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DBAPIError, IntegrityError, SQLAlchemyError
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.core.errors import INVALID_REQUEST, STORE_UNAVAILABLE, SetupError, TabyardError
from tabyard.store.engines import (
    LOCATION_VARIABLE,
    LOCK_SECONDS,
    TAKE_GLOBAL_LOCK,
    is_outage,
    make_engine,
    take_lock,
)
from tabyard.store.postgres_url import CERTIFICATE_ADVICE
from tabyard.store.tables import metadata
from tabyard.store.write_queue import WriteQueue, briefly

GLOBAL_LOCK = "global"
_VERSIONS = Path(__file__).parent / "migrations" / "versions"
_MIGRATION_SECONDS = 3600
_QUEUE_CONNECTIONS = 5  # A third of the pool, so that writes that are stuck leave room for reads.
_VERSION = Table("alembic_version", MetaData(), Column("version_num", String(32), primary_key=True))


class Database:
    def __init__(self, location: Path | str) -> None:
        self.is_shared = not isinstance(location, Path)
        """Other processes use it too."""
        self.queue = WriteQueue()
        self._queue_connections = asyncio.Semaphore(_QUEUE_CONNECTIONS)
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
            await database.queue.flush()
            await database._engine.dispose()

    async def rows(self, query: Executable, **parameters: object) -> list[Row[Any]]:
        """Building a query costs as much as running it, so a frequent one is a constant with `parameters`."""
        with _as_refusal():
            async with self._engine.connect() as connection:
                return list(await connection.execute(query, parameters))

    async def row(self, query: Executable, **parameters: object) -> Row[Any] | None:
        return next(iter(await self.rows(query, **parameters)), None)

    @contextlib.asynccontextmanager
    async def snapshot(self) -> AsyncIterator[AsyncConnection]:
        """For several reads that must see the same moment."""
        async with self._begun(
            "BEGIN ISOLATION LEVEL REPEATABLE READ" if self.is_shared else "BEGIN"
        ) as connection:
            yield connection

    @contextlib.asynccontextmanager
    async def transaction(self, *, lock: str | None) -> AsyncIterator[AsyncConnection]:
        """All writes go through this. Keep it short, and await nothing but the database inside.

        Transactions that name the same `lock` run one at a time, in any process. Pass None if row locks
        and constraints are enough. One that reads and then writes names what it read, such as a key's
        leases. `GLOBAL_LOCK` is for rare changes, such as those to accounts. SQLite has one writer anyway.
        """
        async with contextlib.AsyncExitStack() as stack:
            if lock == GLOBAL_LOCK or not self.is_shared:
                with _as_refusal():
                    async with asyncio.timeout(LOCK_SECONDS):
                        await stack.enter_async_context(self._writer)
            connection = await stack.enter_async_context(
                self._begun("BEGIN" if self.is_shared else "BEGIN IMMEDIATE")
            )
            if lock and self.is_shared:
                await connection.exec_driver_sql(TAKE_GLOBAL_LOCK if lock == GLOBAL_LOCK else take_lock(lock))
            yield connection

    async def record(
        self,
        what: str,
        statements: Executable | Callable[[AsyncConnection], Awaitable[object]],
        *,
        lock: str | None = None,
        order: str | None = None,
    ) -> None:
        """Queues a transaction that records finished work. It never fails, and commits at most once."""
        last_id: int | None = None

        async def write() -> None:
            nonlocal last_id
            async with self._queue_connections, self.transaction(lock=lock) as transaction:
                if last_id and await _was_committed(transaction, last_id):
                    return
                await (statements(transaction) if callable(statements) else transaction.execute(statements))
                if self.is_shared:  # The answer to its COMMIT may be lost.
                    last_id = await transaction.scalar(select(func.txid_current()))

        await briefly(self.queue.add(what, write, order=order))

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
            advice = CERTIFICATE_ADVICE if isinstance(cause, ssl.SSLCertVerificationError) else ""
            raise SetupError(
                f"{name} cannot be opened: {str(cause) or type(cause).__name__}{advice}"
            ) from None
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
        async with self.transaction(lock=GLOBAL_LOCK) as transaction:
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


async def _was_committed(connection: AsyncConnection, transaction_id: int) -> bool:
    status = (await connection.exec_driver_sql(f"SELECT txid_status({transaction_id:d})")).scalar_one()
    if status == "in progress":
        raise STORE_UNAVAILABLE("An earlier attempt at a write has not ended.")
    return bool(status == "committed")


async def upsert(
    transaction: AsyncConnection, table: Table, values: Mapping[str, Any], **changes: Any
) -> None:
    """Insert a row, or make `changes` to the one that has its primary key."""
    await transaction.execute(upsert_statement(transaction, table, values, **changes))


async def increment(transaction: AsyncConnection, column: Column[int], values: Mapping[str, Any]) -> None:
    """Insert a row, or add its value in `column` to the one that has its primary key."""
    await transaction.execute(_incrementing(transaction.dialect.name, column), values)


@functools.cache
def _incrementing(dialect: str, column: Column[int]) -> Insert:
    statement = _dialect_insert(dialect, column.table)
    added = {column.name: column + statement.excluded[column.name]}
    return statement.on_conflict_do_update(index_elements=list(column.table.primary_key), set_=added)


def _dialect_insert(dialect: str, table: Table) -> postgresql.Insert | sqlite.Insert:
    return postgresql.insert(table) if dialect == "postgresql" else sqlite.insert(table)


def upsert_statement(
    transaction: AsyncConnection, table: Table, values: Mapping[str, Any], **changes: Any
) -> Insert:
    statement = _dialect_insert(transaction.dialect.name, table).values(values)
    return statement.on_conflict_do_update(index_elements=list(table.primary_key), set_=changes)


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
