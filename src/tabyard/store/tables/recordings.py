"""The tables of recordings: their live periods, their segments and their assets."""

from sqlalchemy import Boolean, Column, ForeignKey, Integer, String, Table

from tabyard.store.tables.columns import Moment, metadata

# One for each browser that a recorded session has had. A start that fails leaves it to the sweep.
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

# A blob holds all the assets of a few seconds, one a line.
recording_assets = Table(
    "recording_assets",
    metadata,
    Column("period_id", ForeignKey("recording_periods.id"), primary_key=True),
    Column("digest", String, primary_key=True),  # Keyed, so that it tells nobody which file this is.
    Column("blob_key", String, nullable=False, index=True),
    Column("line", Integer, nullable=False),
    Column("borrowed", Boolean, nullable=False),  # An earlier period wrote the blob.
)
