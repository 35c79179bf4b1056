"""One process at a time notes a provider's browser in its timeline."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("rentals", sa.Column("listener", sa.String()))
    op.add_column("rentals", sa.Column("listener_until", sa.DateTime()))
