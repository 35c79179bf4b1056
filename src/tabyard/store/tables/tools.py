"""The tables that the agent tools keep between calls."""

from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Index, Integer, LargeBinary, String, Table

from tabyard.store.tables.columns import Moment, metadata

# The agent tools' hold on a session. It takes its place under the cap before the session exists.
tool_leases = Table(
    "tool_leases",
    metadata,
    Column("session_id", String, primary_key=True),
    Column("project_id", ForeignKey("projects.id"), nullable=False, index=True),
    Column("key_id", ForeignKey("keys.id"), index=True),  # Whose cap it counts against, if anyone's.
    Column("name", String),
    Column("owned", Boolean, nullable=False),
    Column("url", LargeBinary),  # Sealed.
    Column("activity_seconds", Integer, nullable=False),
    Column("created_at", Moment, nullable=False),
    Column("last_used_at", Moment, nullable=False),
    Column("expires_at", Moment, nullable=False),
    Column("lapses_at", Moment, nullable=False, index=True),
)

tool_results = Table(
    "tool_results",
    metadata,
    Column("handle", String, primary_key=True),
    Column("project_id", ForeignKey("projects.id"), nullable=False),
    Column("session_id", String, index=True),  # It is erased with this session.
    Column("size", BigInteger, nullable=False, server_default="0"),
    Column("expires_at", Moment, nullable=False, index=True),
    Index(None, "project_id", "expires_at"),
)
