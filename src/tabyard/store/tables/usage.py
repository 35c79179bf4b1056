"""The tables of charges, prices and budgets."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Date,
    ForeignKey,
    Index,
    Integer,
    String,
    Table,
    UniqueConstraint,
)

from tabyard.store.tables.columns import Moment, metadata


def _ledger_columns() -> list[Column[Any]]:
    return [
        Column("day", Date, primary_key=True),
        Column("project_id", ForeignKey("projects.id"), primary_key=True),
        Column("key_id", ForeignKey("keys.id"), primary_key=True),
        Column("meter", String, primary_key=True),
        Column("price", String, primary_key=True),  # A decimal, as text, which SQLite keeps exactly.
        Column("organisation_id", ForeignKey("organisations.id"), nullable=False),
        Column("quantity", BigInteger, nullable=False),
    ]


ledger = Table(
    "ledger",
    metadata,
    *_ledger_columns(),
    Index(None, "organisation_id", "day"),
    Index(None, "key_id", "day"),
)

# The same entries by session. Budgets read the smaller table.
session_ledger = Table(
    "session_ledger",
    metadata,
    Column("session_id", String, primary_key=True),
    *_ledger_columns(),
    Index(None, "organisation_id", "day"),
    Index(None, "key_id", "day"),
)

prices = Table(
    "prices",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("meter", String, nullable=False),
    Column("price", String, nullable=False),
    Column("since", Moment, nullable=False),
)

budgets = Table(
    "budgets",
    metadata,
    Column("id", String, primary_key=True),
    Column("organisation_id", ForeignKey("organisations.id"), nullable=False, index=True),
    Column("scope", String, nullable=False),
    Column("subject_id", String, nullable=False),
    Column("action", String, nullable=False),
    Column("amount", String, nullable=False),
    Column("set_by_operator", Boolean, nullable=False),
    UniqueConstraint("subject_id", "action"),
)
