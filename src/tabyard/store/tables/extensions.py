"""The table of projects' Chrome extensions."""

from sqlalchemy import Column, ForeignKey, String, Table

from tabyard.store.tables.columns import Moment, metadata

extensions = Table(
    "extensions",
    metadata,
    Column("id", String, primary_key=True),
    Column("project_id", ForeignKey("projects.id"), nullable=False, index=True),
    Column("name", String, nullable=False),
    Column("blob_key", String, nullable=False),
    Column("created_at", Moment, nullable=False),
    Column("updated_at", Moment, nullable=False),
)
