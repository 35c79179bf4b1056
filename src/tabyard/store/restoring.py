"""Fills empty storage from a backup or from another installation. The database's part is one transaction."""

import base64
import contextlib
from collections.abc import AsyncIterator

from alembic import command
from sqlalchemy import delete, func, select, text, update
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.core.errors import SetupError, TabyardError
from tabyard.core.settings import Settings
from tabyard.store.blobs import Blobs
from tabyard.store.engines import begin_alone
from tabyard.store.keyring import MASTER_KEY_FILE, master_key, opens
from tabyard.store.migrations.upgrade import configure
from tabyard.store.rows import VERSION_TABLE, PlainTable, connected, describe, table_names, tables_at
from tabyard.store.snapshots import Source, sealed_blobs
from tabyard.store.tables import metadata
from tabyard.store.tables.sessions import ONLY_NODE, sessions, slots

_FOREIGN_KEYS = text(
    "SELECT conrelid::regclass::text, quote_ident(conname), pg_get_constraintdef(oid) FROM pg_constraint "
    "WHERE contype = 'f' AND conrelid = to_regclass(quote_ident(:name))"
)


async def restore(source: Source, settings: Settings) -> None:
    await _check_master_key(source, settings)
    location, blobs = settings.database, sealed_blobs(settings)
    async with connected(location) as connection:
        await begin_alone(connection, check_references=False)
        if await table_names(connection) & {VERSION_TABLE, *metadata.tables}:
            raise SetupError(f"{describe(location)} holds an installation already. Give an empty target.")
        place = str(settings.blob_url or settings.data_dir / "blobs")
        async for _ in blobs.keys():
            raise SetupError(
                f"{place} is not empty. Give another, or empty it if an unfinished restore or move filled it."
            )
        await _load_rows(source, connection)
        await _load_blobs(source, blobs, place)
        try:
            await connection.exec_driver_sql("COMMIT")
        except (DBAPIError, OSError):
            raise SetupError(
                f"{describe(location)} did not confirm the last step. If it has tables, all is in place. "
                f"If not, empty {place} and try again."
            ) from None


async def _check_master_key(source: Source, settings: Settings) -> None:
    path = settings.data_dir / MASTER_KEY_FILE
    if not settings.master_key and not path.exists():
        raise SetupError(
            f"A backup does not hold its master key. Set TABYARD_MASTER_KEY, or put it in {path}."
        )
    master, origin = master_key(settings, may_create=False)
    async for rows in source.rows("keyring"):
        if not all(opens(master, row["purpose"], base64.b64decode(row["wrapped"])) for row in rows):
            raise SetupError(
                f"The master key in {origin} does not open this data. "
                "A backup needs the key that was in use when it was made."
            )


async def _load_rows(source: Source, connection: AsyncConnection) -> None:
    """Rows go into the schema that they came from, and the usual migrations bring them up to date."""
    revision = source.contents.revision
    await connection.run_sync(lambda plain: command.upgrade(configure(plain), revision))
    tables = await tables_at(connection, revision)
    if unknown := source.contents.tables.keys() - tables.keys():
        raise SetupError(f"The data has tables that this Tabyard lacks: {', '.join(sorted(unknown))}.")
    async with _references_checked_afterwards(connection, list(tables)):
        for name, expected in source.contents.tables.items():
            await _load_table(source, connection, tables[name], expected)
    await connection.run_sync(lambda plain: command.upgrade(configure(plain), "head"))
    await connection.execute(delete(slots).where(slots.c.session_id.is_(None)))
    # One machine settles this node's sessions as it starts. A cluster lacks it, and so does the same.
    for table in (slots, sessions):
        await connection.execute(update(table).where(table.c.node_id.is_not(None)).values(node_id=ONLY_NODE))


async def _load_table(source: Source, connection: AsyncConnection, table: PlainTable, expected: int) -> None:
    try:
        async for rows in source.rows(table.name):
            await table.write(connection, rows)
    except DBAPIError as error:
        cause = str(error.orig).partition("\n")[0]
        raise SetupError(f"The table {table.name} could not be filled: {cause}") from None
    if (found := await table.count(connection)) != expected:
        raise SetupError(f"The table {table.name} should have {expected} rows, and got {found}.")
    if table.serial is not None and connection.dialect.name == "postgresql":
        sequence = func.pg_get_serial_sequence(table.name, table.serial.name)
        await connection.execute(select(func.setval(sequence, func.max(table.serial))))


@contextlib.asynccontextmanager
async def _references_checked_afterwards(
    connection: AsyncConnection, tables: list[str]
) -> AsyncIterator[None]:
    """No order of tables would do, since a row may refer to a later one in its own."""
    if connection.dialect.name == "sqlite":
        yield
        if broken := (await connection.exec_driver_sql("PRAGMA foreign_key_check")).first():
            raise SetupError(f"A row of the table {broken.table} refers to one that {broken.parent} lacks.")
        return
    keys = [key for name in tables for key in await connection.execute(_FOREIGN_KEYS, {"name": name})]
    for table, name, _ in keys:
        await connection.exec_driver_sql(f"ALTER TABLE {table} DROP CONSTRAINT {name}")
    yield
    for table, name, definition in keys:
        await connection.exec_driver_sql(f"ALTER TABLE {table} ADD CONSTRAINT {name} {definition}")


async def _load_blobs(source: Source, blobs: Blobs, place: str) -> None:
    begun = []
    try:
        for key in source.contents.blobs:
            begun.append(key)
            await blobs.put_sealed(key, source.blob(key))
        if missing := set(begun) - {key async for key in blobs.keys()}:  # noqa: SIM118
            raise SetupError(f"{place} lacks {len(missing)} of the {len(begun)} blobs that were put there.")
    except BaseException as error:
        try:
            for key in begun:
                await blobs.delete(key)
        except TabyardError:
            raise SetupError(
                f"Copying the blobs failed. Empty {place} before you try again. {error}"
            ) from None
        raise
