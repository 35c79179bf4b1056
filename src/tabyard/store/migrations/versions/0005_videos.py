"""Sessions may have videos."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "video_periods",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("project_id", sa.String(), nullable=False),
        sa.Column("session_id", sa.String(), nullable=False),
        sa.Column("started_at", sa.DateTime(), nullable=False),
        sa.Column("saved_at", sa.DateTime(), nullable=False),
        sa.Column("finished", sa.Boolean(), nullable=False),
        sa.Column("cut", sa.String()),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("duration_ms", sa.Integer(), nullable=False),
        sa.Column("width", sa.Integer()),
        sa.Column("height", sa.Integer()),
        sa.Column("codec_config", sa.LargeBinary()),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name="fk_video_periods_project_id"),
        sa.PrimaryKeyConstraint("id", name="pk_video_periods"),
    )
    op.create_index("ix_video_periods_session_id", "video_periods", ["session_id"])
    op.create_index("ix_video_periods_saved_at", "video_periods", ["saved_at"])
    op.create_table(
        "video_segments",
        sa.Column("period_id", sa.String(), nullable=False),
        sa.Column("start_ms", sa.Integer(), nullable=False),
        sa.Column("duration_ms", sa.Integer(), nullable=False),
        sa.Column("frames", sa.LargeBinary(), nullable=False),
        sa.Column("blob_key", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["period_id"], ["video_periods.id"], name="fk_video_segments_period_id"),
        sa.PrimaryKeyConstraint("period_id", "start_ms", name="pk_video_segments"),
    )
