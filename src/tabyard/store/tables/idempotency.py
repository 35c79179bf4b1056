"""The table of idempotency keys."""

from sqlalchemy import Column, ForeignKey, LargeBinary, String, Table

from tabyard.store.tables.columns import Moment, metadata

idempotency_keys = Table(
    "idempotency_keys",
    metadata,
    Column("project_id", ForeignKey("projects.id"), primary_key=True),
    Column("key_digest", String, primary_key=True),
    Column("request_digest", String, nullable=False),
    Column("session_id", String, index=True),  # It is erased with this session.
    Column("answer", LargeBinary, nullable=False),  # Sealed.
    Column("created_at", Moment, nullable=False, index=True),
)
