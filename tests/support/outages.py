"""Holds a database's locks from outside the server."""

import contextlib
import sqlite3

import asyncpg


@contextlib.contextmanager
def sqlite_locked(server):
    """Reads go on, and every write waits."""
    with contextlib.closing(sqlite3.connect(server.data_dir / "tabyard.db", timeout=30)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield


@contextlib.asynccontextmanager
async def postgres_holding(url, statement):
    """Keeps open a transaction that has run `statement`."""
    connection = await asyncpg.connect(url)
    try:
        await connection.execute(f"BEGIN; {statement}")
        yield
    finally:
        await connection.close()
