"""The tables of timelines. Events are small and frequent, so they are sealed rows and not blobs."""

from sqlalchemy import JSON, BigInteger, Column, ForeignKey, Integer, LargeBinary, String, Table

from tabyard.store.tables.columns import Moment, metadata

timelines = Table(
    "timelines",
    metadata,
    Column("session_id", ForeignKey("sessions.id", ondelete="CASCADE"), primary_key=True),
    Column("writes", BigInteger, nullable=False),  # Numbers its segments, whichever machine writes them.
    Column("written_bytes", BigInteger, nullable=False),
    Column("dropped", JSON, nullable=False),  # By tier, how many of the oldest events made room.
    Column("ended_at", Moment, index=True),
)

# One write has a row for each tier of which it holds events.
timeline_segments = Table(
    "timeline_segments",
    metadata,
    Column("session_id", ForeignKey("timelines.session_id", ondelete="CASCADE"), primary_key=True),
    Column("number", BigInteger, primary_key=True),
    Column("tier", String, primary_key=True),
    Column("events", Integer, nullable=False),
    Column("size", Integer, nullable=False),  # Unpacked, which is what a reader pays.
    Column("sealed", LargeBinary, nullable=False),
)
