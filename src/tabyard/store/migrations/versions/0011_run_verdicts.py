"""A run keeps whether its task was done, what it was asked, its warnings and what its tokens cost."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("runs", sa.Column("request", sa.LargeBinary()))
    op.add_column("runs", sa.Column("task_done", sa.Boolean()))
    op.add_column("runs", sa.Column("warnings", sa.JSON()))
    op.add_column("runs", sa.Column("token_cost", sa.String()))
