"""Upgrades a database in one transaction. A variable names it, since its URL may hold a password."""

import asyncio
import os
from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection

from tabyard.store.engines import LOCATION_VARIABLE, begin_alone, make_engine


def configure(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config


async def upgrade(location: str) -> None:
    engine = make_engine(location if "://" in location else Path(location), patient=True)
    try:
        async with engine.begin() as connection:
            # Of several processes that start at once, the later ones wait here and then find nothing to do.
            await begin_alone(connection, check_references=False)
            await connection.run_sync(lambda plain: command.upgrade(configure(plain), "head"))
            await connection.exec_driver_sql("COMMIT")
    finally:
        await engine.dispose()


if __name__ == "__main__":
    asyncio.run(upgrade(os.environ[LOCATION_VARIABLE]))
