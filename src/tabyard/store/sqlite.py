"""An aiosqlite connection that goes to its thread once for a statement.

SQLAlchemy would go there five times: to make a cursor, execute, fetch, close and roll back. Each trip costs
more than most statements do.
"""

import contextlib
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import aiosqlite

_PRAGMAS = ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON")


class Connection(aiosqlite.Connection):
    def __init__(self, path: Path, timeout: float) -> None:
        super().__init__(lambda: _connect(path, timeout), iter_chunk_size=64)
        self._thread.daemon = True  # Or one that was left open would keep the process from ending.

    def cursor(self) -> "_Cursor":  # type: ignore[override]
        return _Cursor(self)

    async def rollback(self) -> None:
        if self.in_transaction:
            await super().rollback()

    async def with_cursor(self, use: Callable[[sqlite3.Cursor], None]) -> None:
        def run(connection: sqlite3.Connection) -> None:
            with contextlib.closing(connection.cursor()) as cursor:
                use(cursor)

        await self._execute(run, self._conn)  # type: ignore[no-untyped-call]


class _Cursor:
    """Holds the whole result of its last statement."""

    def __init__(self, connection: Connection) -> None:
        self.description: Any = None
        self.rowcount = -1
        self.lastrowid: int | None = None
        self._rows: list[Any] = []
        self._connection = connection

    async def __aenter__(self) -> Self:
        return self

    async def execute(self, statement: str, values: Any = ()) -> None:
        await self._connection.with_cursor(lambda cursor: self._keep(cursor.execute(statement, values)))

    async def executemany(self, statement: str, values: Any) -> None:
        await self._connection.with_cursor(lambda cursor: self._keep(cursor.executemany(statement, values)))

    async def fetchall(self) -> list[Any]:
        return self._rows

    async def close(self) -> None:
        self._rows = []

    def _keep(self, cursor: sqlite3.Cursor) -> None:
        self._rows = cursor.fetchall()  # With RETURNING, the count is only known after this.
        self.description, self.rowcount, self.lastrowid = (
            cursor.description,
            cursor.rowcount,
            cursor.lastrowid,
        )


def _connect(path: Path, timeout: float) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=timeout, check_same_thread=False)
    for pragma in _PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
    return connection
