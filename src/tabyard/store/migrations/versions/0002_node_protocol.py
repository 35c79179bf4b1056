"""Nodes state the version of the protocol that they speak."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("nodes", sa.Column("protocol", sa.Integer()))
