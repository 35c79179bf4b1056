from sqlalchemy import Boolean, Column, ForeignKey, Integer, LargeBinary, String, Table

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

# Written before its blob and deleted after it, so that no blob is ever without a row.
tool_results = Table(
    "tool_results",
    metadata,
    Column("handle", String, primary_key=True),
    Column("project_id", ForeignKey("projects.id"), nullable=False),
    Column("expires_at", Moment, nullable=False, index=True),
)
