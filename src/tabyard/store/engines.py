"""Makes the database engine, and hides what differs between SQLite and PostgreSQL."""

import asyncio
import sqlite3
import zlib
from pathlib import Path
from typing import Any

from sqlalchemy import URL, exc
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine

from tabyard.store.postgres_url import connect_arguments
from tabyard.store.sqlite import Connection

LOCK_SECONDS = 30
LOCATION_VARIABLE = "TABYARD_DATABASE_TO_UPGRADE"
TAKE_GLOBAL_LOCK = "SELECT pg_advisory_xact_lock(7420)"
_STATEMENT_SECONDS = 20
# Lost connections, deadlocks and timeouts, lack of resources, and shutdowns.
_PASSING_STATES = ("08", "25", "40", "53", "55", "57", "58")
_PASSING_SQLITE_CODES = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_CANTOPEN,
)


def make_engine(location: Path | str, *, patient: bool = False) -> AsyncEngine:
    """Transactions are begun by hand. A `patient` engine is for long statements, such as migrations."""
    common: dict[str, Any] = {
        "isolation_level": "AUTOCOMMIT",
        "pool_reset_on_return": None,
        "hide_parameters": True,
    }
    if isinstance(location, Path):
        url = URL.create("sqlite+aiosqlite", database=str(location))
        return create_async_engine(url, async_creator=lambda: Connection(location, LOCK_SECONDS), **common)

    async def connect() -> Any:
        import asyncpg

        arguments = await asyncio.to_thread(connect_arguments, location)
        opened = await asyncpg.connect(**arguments, command_timeout=None if patient else _STATEMENT_SECONDS)
        if not patient:  # A machine that is cut off in mid-transaction must not keep its locks.
            await opened.execute("SET idle_in_transaction_session_timeout = '10s'")
        return opened

    return create_async_engine(
        "postgresql+asyncpg://",
        async_creator=connect,
        pool_size=5,
        max_overflow=10,
        pool_timeout=_STATEMENT_SECONDS,
        **common,
    )


def take_lock(name: str) -> str:
    """PostgreSQL keeps locks on two numbers apart from those on one, so no name meets the global lock."""
    return f"SELECT pg_advisory_xact_lock(7420, {zlib.crc32(name.encode()) >> 1})"


async def begin_alone(connection: AsyncConnection, *, check_references: bool = True) -> None:
    """Begin a transaction under the global lock. Only SQLite can put off checking references."""
    if connection.dialect.name == "postgresql":
        statements = ["BEGIN", TAKE_GLOBAL_LOCK]
    else:
        statements = (
            ["BEGIN IMMEDIATE"] if check_references else ["PRAGMA foreign_keys=OFF", "BEGIN IMMEDIATE"]
        )
    for statement in statements:
        await connection.exec_driver_sql(statement)


def is_outage(error: BaseException) -> bool:
    if isinstance(error, OSError | exc.TimeoutError):
        return True
    if isinstance(error, exc.DBAPIError) and error.connection_invalidated:
        return True
    cause = getattr(error, "orig", error)
    if (code := getattr(cause, "sqlite_errorcode", None)) is not None:
        return code & 0xFF in _PASSING_SQLITE_CODES
    return str(getattr(cause, "sqlstate", "")).startswith(_PASSING_STATES)
