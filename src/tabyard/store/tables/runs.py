"""The tables of runs and their steps."""

from sqlalchemy import JSON, Boolean, Column, ForeignKey, Index, Integer, LargeBinary, String, Table

from tabyard.store.tables.columns import Moment, metadata

runs = Table(
    "runs",
    metadata,
    Column("id", String, primary_key=True),
    Column("project_id", ForeignKey("projects.id"), nullable=False),
    Column("key_id", ForeignKey("keys.id"), nullable=False, index=True),
    Column("status", String, nullable=False),
    Column("browser_id", String, nullable=False, index=True),
    Column("owned_browser_id", String, unique=True),  # Null once it ends, so a browser has one owner.
    Column("profile_id", String),
    Column("credential_ids", JSON, nullable=False),
    Column("continue_from", String, index=True),
    Column("task", LargeBinary, nullable=False),  # Sealed.
    Column("outcome", LargeBinary),  # Sealed: the result, or the error.
    Column("end_reason", String),
    Column("step_count", Integer, nullable=False, default=0),
    Column("input_tokens", Integer, nullable=False, default=0),
    Column("output_tokens", Integer, nullable=False, default=0),
    Column("requests", Integer, nullable=False, default=0),
    Column("lease_until", Moment, index=True),  # Renewed by the process that runs it. Null once it ends.
    Column("created_at", Moment, nullable=False),
    Column("ended_at", Moment, index=True),
    Column("request", LargeBinary),  # Sealed: its options, and its logins' usernames.
    Column("task_done", Boolean),
    Column("warnings", JSON),
    Column("token_cost", String),  # A decimal, as text.
    Index(None, "project_id", "created_at"),
)

run_steps = Table(
    "run_steps",
    metadata,
    Column("run_id", ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("kind", String, nullable=False),
    Column("content", LargeBinary, nullable=False),  # Sealed: the summary and the detail.
    Column("created_at", Moment, nullable=False),
)
