"""The table of stored credentials."""

from sqlalchemy import Column, ForeignKey, LargeBinary, String, Table, UniqueConstraint

from tabyard.store.tables.columns import Moment, metadata

credentials = Table(
    "credentials",
    metadata,
    Column("id", String, primary_key=True),
    Column("project_id", ForeignKey("projects.id"), nullable=False),
    Column("kind", String, nullable=False),
    Column("namespace", String, nullable=False),
    Column("origin", String, nullable=False),
    Column("label", String),
    Column("sealed_value", LargeBinary, nullable=False),
    Column("created_at", Moment, nullable=False),
    Column("updated_at", Moment, nullable=False),
    UniqueConstraint("project_id", "namespace", "origin"),
)
