"""The table of the installation's own keys, which the master key wraps."""

from sqlalchemy import Column, Integer, LargeBinary, String, Table

from tabyard.store.tables.columns import Moment, metadata

# The installation's own keys, each wrapped by the master key.
keyring = Table(
    "keyring",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("purpose", String, nullable=False),
    Column("wrapped", LargeBinary, nullable=False),
    Column("created_at", Moment, nullable=False),
)
