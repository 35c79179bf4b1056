"""The table of handoffs, in which a person takes over a session."""

from sqlalchemy import Column, ForeignKey, LargeBinary, String, Table

from tabyard.store.tables.columns import Moment, metadata

# A session's latest handoff.
handoffs = Table(
    "handoffs",
    metadata,
    Column("session_id", ForeignKey("sessions.id", ondelete="CASCADE"), primary_key=True),
    Column("id", String, nullable=False),
    Column("reason", LargeBinary, nullable=False),  # Sealed.
    Column("outcome", String),  # "done" or "cancelled". With none, it is pending until it expires.
    Column("created_at", Moment, nullable=False),
    Column("expires_at", Moment, nullable=False, index=True),
)
