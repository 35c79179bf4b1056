"""Upgrades the SQLite file named on the command line, in one transaction."""

import sys
from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import URL, Connection, create_engine


def configure(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config


def upgrade(path: str) -> None:
    engine = create_engine(URL.create("sqlite", database=path), connect_args={"isolation_level": None})
    with engine.begin() as connection:
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        command.upgrade(configure(connection), "head")


if __name__ == "__main__":
    upgrade(sys.argv[1])
