"""Profiles keep earlier versions, and the changes of the sessions that share them."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    for name in ("change_number", "saved_number", "replaced_number"):
        op.add_column("profiles", sa.Column(name, sa.BigInteger(), nullable=False, server_default="0"))
    for name in ("warnings", "left_out_origins"):
        op.add_column("profiles", sa.Column(name, sa.JSON()))
    op.create_table(
        "profile_versions",
        sa.Column(
            "profile_id", sa.String(), sa.ForeignKey("profiles.id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("number", sa.Integer(), primary_key=True),
        sa.Column("saved_at", sa.DateTime(), nullable=False),
        sa.Column("source_session_id", sa.String()),
        sa.Column("size_bytes", sa.Integer(), nullable=False),
        sa.Column("counts", sa.JSON()),
        sa.Column("saved", sa.JSON()),
        sa.Column("sealed_state", sa.LargeBinary()),
    )
    op.create_table(
        "profile_changes",
        sa.Column(
            "profile_id", sa.String(), sa.ForeignKey("profiles.id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("digest", sa.String(), primary_key=True),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("made_at_ms", sa.BigInteger(), nullable=False),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
    )
    op.create_index("ix_profile_changes_profile_id_number", "profile_changes", ["profile_id", "number"])
