"""Sessions and projects can be erased or expire, sessions note what was lost, and metadata has an index."""

import hashlib
import json

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

_BATCH = 5000


def upgrade() -> None:
    op.add_column("projects", sa.Column("erased_at", sa.DateTime()))
    op.add_column("projects", sa.Column("emptied_at", sa.DateTime()))
    op.add_column("sessions", sa.Column("losses", sa.JSON(), nullable=False, server_default="[]"))
    op.add_column("sessions", sa.Column("indexed_metadata", sa.String(), nullable=False, server_default="{}"))
    op.add_column("idempotency_keys", sa.Column("session_id", sa.String()))
    op.add_column("tool_results", sa.Column("session_id", sa.String()))
    op.add_column("tool_results", sa.Column("size", sa.BigInteger(), nullable=False, server_default="0"))
    op.create_table(
        "erased_sessions",
        sa.Column("digest", sa.String(), primary_key=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("erased_at", sa.DateTime(), nullable=False),
    )
    _index_metadata(
        op.create_table(
            "session_metadata",
            sa.Column(
                "session_id", sa.String(), sa.ForeignKey("sessions.id", ondelete="CASCADE"), primary_key=True
            ),
            sa.Column("digest", sa.String(), primary_key=True),
            sa.Column("ended", sa.Boolean(), nullable=False),
            sa.Column("created_at", sa.DateTime(), nullable=False),
        )
    )
    op.create_index(
        "ix_session_metadata_digest", "session_metadata", ["digest", "ended", "created_at", "session_id"]
    )
    unindexed = sa.text("NULLIF(CAST(metadata AS TEXT) = indexed_metadata, false) IS NULL")
    op.create_index(
        "ix_sessions_unindexed",
        "sessions",
        ["project_id"],
        sqlite_where=unindexed,
        postgresql_where=unindexed,
    )
    for table, *columns in (
        ("audit_log", "at"),
        ("erased_sessions", "erased_at"),
        ("idempotency_keys", "session_id"),
        ("ledger", "key_id", "day"),
        ("runs", "browser_id"),
        ("runs", "continue_from"),
        ("runs", "ended_at"),
        ("runs", "key_id"),
        ("session_ledger", "key_id", "day"),
        ("sessions", "ended_at"),
        ("sessions", "key_id"),
        ("tool_results", "project_id", "expires_at"),
        ("tool_results", "session_id"),
    ):
        op.create_index(f"ix_{table}_{'_'.join(columns)}", table, columns)


def _index_metadata(index: sa.Table) -> None:
    names = ("id", "project_id", "metadata", "indexed_metadata", "ended_at")
    sessions = sa.table("sessions", *map(sa.column, names), sa.column("created_at", sa.DateTime()))
    text = sa.cast(sessions.c.metadata, sa.Text)
    page = sa.select(sessions, text.label("text")).where(text != "{}").order_by(sessions.c.id).limit(_BATCH)
    connection, last = op.get_bind(), ""
    while rows := connection.execute(page.where(sessions.c.id > last)).all():
        entries = [
            {
                "session_id": row.id,
                "digest": hashlib.sha256(json.dumps([row.project_id, *pair]).encode()).hexdigest()[:32],
                "ended": row.ended_at is not None,
                "created_at": row.created_at,
            }
            for row in rows
            for pair in _readable(row.text).items()
        ]
        op.bulk_insert(index, entries)
        last = rows[-1].id
    op.execute(sa.update(sessions).where(text != "{}").values(indexed_metadata=text))


def _readable(text: str) -> dict[str, str]:
    """A damaged row must not stop the upgrade."""
    try:
        return dict(json.loads(text))
    except (ValueError, TypeError):
        return {}
