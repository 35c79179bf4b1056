"""The tables of videos: their periods and their segments."""

from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Integer, LargeBinary, String, Table

from tabyard.store.tables.columns import Moment, metadata

# One for each time that a session was awake. A start that fails leaves it to expire.
video_periods = Table(
    "video_periods",
    metadata,
    Column("id", String, primary_key=True),
    Column("project_id", ForeignKey("projects.id"), nullable=False),
    Column("session_id", String, nullable=False, index=True),
    Column("started_at", Moment, nullable=False),
    Column("saved_at", Moment, nullable=False, index=True),  # Of its latest write.
    Column("finished", Boolean, nullable=False),
    Column("cut", String),
    Column("size", BigInteger, nullable=False),  # What it adds to the MP4.
    Column("duration_ms", Integer, nullable=False),
    Column("width", Integer),
    Column("height", Integer),
    Column("codec_config", LargeBinary),
)

video_segments = Table(
    "video_segments",
    metadata,
    Column("period_id", ForeignKey("video_periods.id"), primary_key=True),
    Column("start_ms", Integer, primary_key=True),
    Column("duration_ms", Integer, nullable=False),
    Column("frames", LargeBinary, nullable=False),
    Column("blob_key", String, nullable=False),
)
