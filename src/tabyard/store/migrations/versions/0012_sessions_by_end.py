"""A project's ended sessions can be listed in the order of their ends."""

from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.create_index("ix_sessions_by_end", "sessions", ["project_id", "end_reason", "ended_at", "id"])
