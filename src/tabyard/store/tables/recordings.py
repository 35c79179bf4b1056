"""Saved recordings."""

from sqlalchemy import Column, ForeignKey, Integer, String, Table

from tabyard.store.tables.columns import Moment, metadata

# One for each browser that a recorded session has had. A session that is erased leaves it to the sweep.
recording_periods = Table(
    "recording_periods",
    metadata,
    Column("id", String, primary_key=True),
    Column("project_id", ForeignKey("projects.id"), nullable=False),
    Column("session_id", String, nullable=False, index=True),
    Column("started_at", Moment, nullable=False),
    Column("saved_at", Moment, index=True),  # Null while segments may still come.
)

recording_segments = Table(
    "recording_segments",
    metadata,
    Column("period_id", ForeignKey("recording_periods.id"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("blob_key", String, nullable=False),
    Column("events", Integer, nullable=False),
)
