"""The tables of stored files, and of blobs that no row refers to."""

from sqlalchemy import BigInteger, Column, ForeignKey, String, Table, UniqueConstraint

from tabyard.store.tables.columns import Moment, metadata

files = Table(
    "files",
    metadata,
    Column("id", String, primary_key=True),
    Column("project_id", ForeignKey("projects.id"), nullable=False),
    Column("shelf", String, nullable=False),  # A session's ID, "project" or "links".
    Column("path", String, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("modified_at", Moment, nullable=False),
    Column("expires_at", Moment, index=True),
    UniqueConstraint("shelf", "project_id", "path"),
)

# Blobs that nothing refers to: not yet, while they are written, or no longer.
loose_blobs = Table(
    "loose_blobs",
    metadata,
    Column("key", String, primary_key=True),
    Column("delete_after", Moment, nullable=False, index=True),
)
