"""The tables of sessions, with their counts, metadata, events, contacted hosts and slots."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    String,
    Table,
    text,
)

from tabyard.store.tables.columns import Moment, Serial, metadata

ONLY_NODE = "local"
"""The ID of the one node of an installation on SQLite."""
_FREE = text("session_id IS NULL")
_PROVIDED = text("provider_kind IS NOT NULL")
_NAMED = text("name IS NOT NULL AND ended_at IS NULL")
# The two differ. PostgreSQL would expect a plain != to hold for most rows, and pass over its index.
UNINDEXED = text("NULLIF(CAST(metadata AS TEXT) = indexed_metadata, false) IS NULL")

sessions = Table(
    "sessions",
    metadata,
    Column("id", String, primary_key=True),
    Column("organisation_id", ForeignKey("organisations.id"), nullable=False),
    Column("project_id", ForeignKey("projects.id"), nullable=False),
    Column("key_id", ForeignKey("keys.id"), nullable=False, index=True),
    Column("face", String, nullable=False),
    Column("name", String),
    Column("state", String, nullable=False),
    Column("version", Integer, nullable=False),  # Counts changes, so that each can be conditional.
    Column("spec", JSON, nullable=False),
    Column("sealed_proxy", LargeBinary),  # The one part of the spec that holds a secret.
    Column("provider_kind", String),
    Column("sealed_provider", LargeBinary),
    Column("options", JSON, nullable=False),
    Column("metadata", JSON, nullable=False),
    Column("indexed_metadata", String, nullable=False, server_default="{}"),
    Column("user_agent", String),
    Column("link_salt", String, nullable=False),
    Column("node_id", String),
    Column("awake_ms", BigInteger, nullable=False),  # Earlier periods; the current one began at awake_since.
    Column("billed_by_time", Boolean, nullable=False),
    Column("egress_bytes", BigInteger, nullable=False),
    Column("proxy_bytes", BigInteger, nullable=False),
    Column("awake_since", Moment),
    Column("asleep_since", Moment),
    Column("time_left_ms", BigInteger),
    Column("last_active_at", Moment, nullable=False),
    Column("seen_at", Moment),
    Column("saved", JSON(none_as_null=True)),
    Column("warnings", JSON, nullable=False),
    Column("losses", JSON, nullable=False, server_default="[]"),
    Column("recovered_at", Moment),
    Column("profile", JSON(none_as_null=True)),
    Column("profile_sync", String),
    Column("deadline", Moment, index=True),
    Column("end_reason", String),
    Column("end_detail", String),
    Column("created_at", Moment, nullable=False),
    Column("ended_at", Moment, index=True),
    Index(None, "project_id", "created_at", sqlite_where=_PROVIDED, postgresql_where=_PROVIDED),
    Index(None, "project_id", "state", "created_at", "id"),
    Index(None, "project_id", "end_reason", "created_at", "id"),
    Index("ix_sessions_by_end", "project_id", "end_reason", "ended_at", "id"),
    Index(None, "organisation_id", "state"),
    Index(None, "project_id", "name", unique=True, sqlite_where=_NAMED, postgresql_where=_NAMED),
    Index("ix_sessions_unindexed", "project_id", sqlite_where=UNINDEXED, postgresql_where=UNINDEXED),
)

# One row for each key and value of a session's metadata, as a digest of both and the project.
session_metadata = Table(
    "session_metadata",
    metadata,
    Column("session_id", ForeignKey("sessions.id", ondelete="CASCADE"), primary_key=True),
    Column("digest", String, primary_key=True),
    Column("ended", Boolean, nullable=False),
    Column("created_at", Moment, nullable=False),
    Index("ix_session_metadata_digest", "digest", "ended", "created_at", "session_id"),
)

# Where an erased session stood in its project's list, for the cursors that still name it.
erased_sessions = Table(
    "erased_sessions",
    metadata,
    Column("digest", String, primary_key=True),
    Column("created_at", Moment, nullable=False),
    Column("erased_at", Moment, nullable=False, index=True),
)

# How many of a project's listed sessions are hibernated, released and failed.
session_tallies = Table(
    "session_tallies",
    metadata,
    Column("project_id", ForeignKey("projects.id"), primary_key=True),
    Column("standing", String, primary_key=True),
    Column("sessions", BigInteger, nullable=False),
)

session_events = Table(
    "session_events",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("session_id", ForeignKey("sessions.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("at", Moment, nullable=False),
    Column("state", String, nullable=False),
    Column("reason", String, nullable=False),
)

# The hosts that a session contacted, or was refused.
session_hosts = Table(
    "session_hosts",
    metadata,
    Column("session_id", ForeignKey("sessions.id", ondelete="CASCADE"), primary_key=True),
    Column("sealed", LargeBinary, nullable=False),
)

# One row for each browser that a node can hold. A session claims one before its browser starts.
slots = Table(
    "slots",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("node_id", String, nullable=False, index=True),
    Column("session_id", ForeignKey("sessions.id"), unique=True),
    Index("ix_slots_free", "node_id", sqlite_where=_FREE, postgresql_where=_FREE),
)
