"""Exports and imports whole tables as JSON, in a form that depends on neither the engine nor the release."""

import asyncio
import base64
import contextlib
import json
from collections.abc import AsyncIterator, Callable
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.core.errors import SetupError
from tabyard.store.database import known_revisions
from tabyard.store.engines import make_engine
from tabyard.store.tables import metadata

Rows = list[dict[str, Any]]
_Convert = Callable[[Any], Any]

BATCH = 500
VERSION_TABLE = "alembic_version"
# A JSON column travels as its text, which keeps JSON's null apart from SQL's.
_FORMS: dict[type[Any], tuple[_Convert, _Convert]] = {
    sa.JSON: (str, lambda text: sa.JSON.NULL if text == "null" else json.loads(text)),
    sa.DateTime: (datetime.isoformat, datetime.fromisoformat),
    sa.Date: (date.isoformat, date.fromisoformat),
    sa.LargeBinary: (lambda value: base64.b64encode(value).decode(), base64.b64decode),
    sa.Float: (float, float),
    sa.Numeric: (str, Decimal),
}


class PlainTable:
    """A table without the defaults and conversions that the server's code gives it."""

    def __init__(self, table: sa.Table) -> None:
        types = {column.name: _plain_type(column.type) for column in table.columns}
        self.name = table.name
        self.serial = table.autoincrement_column
        self._table = sa.table(table.name, *(sa.column(name, kind) for name, kind in types.items()))
        self._key = [self._table.c[column.name] for column in table.primary_key]
        self._forms = {
            name: form for name, kind in types.items() for base, form in _FORMS.items() if type(kind) is base
        }

    async def count(self, connection: AsyncConnection) -> int:
        return await connection.scalar(sa.select(sa.func.count()).select_from(self._table)) or 0

    async def read(self, connection: AsyncConnection) -> AsyncIterator[Rows]:
        columns = [
            sa.cast(column, sa.Text).label(column.name) if isinstance(column.type, sa.JSON) else column
            for column in self._table.c
        ]
        page = first = sa.select(*columns).order_by(*self._key).limit(BATCH)
        while rows := (await connection.execute(page)).mappings().all():
            yield [self._converted(dict(row), 0) for row in rows]
            last = (sa.literal(rows[-1][column.name], column.type) for column in self._key)
            page = first.where(sa.tuple_(*self._key) > sa.tuple_(*last))

    async def write(self, connection: AsyncConnection, rows: Rows) -> None:
        await connection.execute(sa.insert(self._table), [self._converted(row, 1) for row in rows])

    def _converted(self, row: dict[str, Any], direction: int) -> dict[str, Any]:
        return row | {
            name: form[direction](row[name]) for name, form in self._forms.items() if row[name] is not None
        }


def _plain_type(kind: sa.types.TypeEngine[Any]) -> sa.types.TypeEngine[Any]:
    if isinstance(kind, sa.TypeDecorator):
        kind = kind.impl_instance
    if isinstance(kind, sa.JSON):
        return sa.JSON(none_as_null=True)
    return next((base() for base in _FORMS if isinstance(kind, base)), kind)


async def tables_at(connection: AsyncConnection, revision: str) -> dict[str, PlainTable]:
    """Reads the tables' definitions from the database.

    Only the database itself knows the tables of an earlier release.
    """
    schema = metadata
    if revision != known_revisions()[-1]:
        schema = sa.MetaData()
        await connection.run_sync(schema.reflect)
    return {name: PlainTable(table) for name, table in schema.tables.items() if name != VERSION_TABLE}


async def table_names(connection: AsyncConnection) -> set[str]:
    return set(await connection.run_sync(lambda plain: sa.inspect(plain).get_table_names()))


def describe(location: Path | str) -> str:
    """Names a database for a message. It is never the URL, which may hold a password."""
    return str(location) if isinstance(location, Path) else "The PostgreSQL database"


@contextlib.asynccontextmanager
async def connected(location: Path | str) -> AsyncIterator[AsyncConnection]:
    """A connection that upgrades nothing. Whatever it has not committed is rolled back."""
    engine = make_engine(location, patient=True)
    try:
        try:
            connection = await engine.connect()
        except Exception as error:
            cause = getattr(error, "orig", error)
            raise SetupError(
                f"{describe(location)} cannot be opened: {str(cause) or type(cause).__name__}"
            ) from None
        try:
            yield connection
        except sa.exc.DBAPIError as error:
            cause = str(error.orig).partition("\n")[0]  # Later lines quote values.
            raise SetupError(f"{describe(location)} failed: {cause}") from None
        finally:
            await connection.invalidate()
            await connection.close()
    finally:
        await engine.dispose()


@contextlib.asynccontextmanager
async def installed(location: Path | str) -> AsyncIterator[tuple[AsyncConnection, str]]:
    """A connection to an installation that exists already, and the revision of its schema."""
    if isinstance(location, Path) and not await asyncio.to_thread(location.is_file):
        raise SetupError(f"There is no installation in {location.parent}. Check --data-dir.")
    async with connected(location) as connection:
        if VERSION_TABLE not in await table_names(connection):
            raise SetupError(f"{describe(location)} holds no installation.")
        revision = await connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
        if revision not in known_revisions():
            raise SetupError(f"{describe(location)} was written by a newer Tabyard. Upgrade Tabyard first.")
        yield connection, revision
