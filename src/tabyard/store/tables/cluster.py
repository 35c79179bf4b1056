"""The tables that only a cluster of several processes needs."""

from sqlalchemy import Boolean, Column, Integer, String, Table

from tabyard.store.tables.columns import Moment, metadata

# A node has a new ID each time that it joins. Once its row is gone, its sessions are lost.
nodes = Table(
    "nodes",
    metadata,
    Column("id", String, primary_key=True),
    Column("url", String),
    Column("kinds", String, nullable=False),
    Column("warm", Integer, nullable=False),
    Column("has_room", Boolean, nullable=False),
    Column("draining", Boolean, nullable=False),
    Column("lease_until", Moment, nullable=False),  # On the database's clock.
    Column("protocol", Integer),
)

claims = Table(
    "claims",
    metadata,
    Column("name", String, primary_key=True),
    Column("holder", String, nullable=False),
    Column("lease_until", Moment, nullable=False),
)

rate_windows = Table(
    "rate_windows",
    metadata,
    Column("key_id", String, primary_key=True),
    Column("ends_at", Moment, nullable=False),
    Column("requests", Integer, nullable=False),
)
