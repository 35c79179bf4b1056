import asyncio

import pytest
from alembic import command
from sqlalchemy import insert, select, text

from tabyard.core.errors import SetupError
from tabyard.core.ids import now
from tabyard.store.database import GLOBAL_LOCK, Database
from tabyard.store.migrations.upgrade import configure, upgrade
from tabyard.store.tables.accounts import organisations


def organisation(name):
    return insert(organisations).values(id=name, name=name, created_at=now())


async def test_migrations_build_exactly_the_declared_tables(database_location):
    await upgrade(str(database_location))
    async with Database.open(database_location) as database, database.snapshot() as connection:
        await connection.run_sync(
            lambda plain: command.check(configure(plain))
        )  # Raises, naming each difference.


async def test_a_cancelled_transaction_leaves_nothing_and_blocks_nobody(database):
    written = asyncio.Event()

    async def write_and_hang():
        async with database.transaction(lock=GLOBAL_LOCK) as transaction:
            await transaction.execute(organisation("lost"))
            written.set()
            await asyncio.Event().wait()

    task = asyncio.create_task(write_and_hang())
    await written.wait()
    task.cancel()
    async with database.transaction(lock=GLOBAL_LOCK) as transaction:
        await transaction.execute(organisation("kept"))
    assert [row.name for row in await database.rows(select(organisations))] == ["kept"]


async def test_a_database_from_a_newer_release_is_refused(database, database_location):
    async with database.transaction(lock=GLOBAL_LOCK) as transaction:
        await transaction.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(SetupError, match="newer Tabyard"):
        async with Database.open(database_location):
            pass


async def test_transactions_of_two_processes_take_turns(database, database_location):
    async def add_next(store):
        async with store.transaction(lock=GLOBAL_LOCK) as transaction:
            count = len(list(await transaction.execute(select(organisations))))
            await transaction.execute(organisation(str(count)))

    async with Database.open(database_location) as other:
        await asyncio.gather(*(add_next(store) for store in (database, other) * 10))
    assert len(await database.rows(select(organisations))) == 20
