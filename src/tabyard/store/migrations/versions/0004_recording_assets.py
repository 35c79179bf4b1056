"""Recordings keep images and fonts, and a project can record by default."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("projects", sa.Column("record", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.create_table(
        "recording_assets",
        sa.Column("period_id", sa.String(), nullable=False),
        sa.Column("digest", sa.String(), nullable=False),
        sa.Column("blob_key", sa.String(), nullable=False),
        sa.Column("line", sa.Integer(), nullable=False),
        sa.Column("borrowed", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["period_id"], ["recording_periods.id"], name="fk_recording_assets_period_id"
        ),
        sa.PrimaryKeyConstraint("period_id", "digest", name="pk_recording_assets"),
    )
    op.create_index("ix_recording_assets_blob_key", "recording_assets", ["blob_key"], unique=False)
