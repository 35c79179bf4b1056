"""Keys say who made them and when they were last used. A key's or a member's links can be withdrawn."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("keys", sa.Column("created_by", sa.String()))
    op.add_column("keys", sa.Column("last_used_at", sa.DateTime()))
    op.add_column("keys", sa.Column("links_withdrawn_at", sa.DateTime()))
    op.add_column("keys", sa.Column("shares_links", sa.Boolean(), nullable=False, server_default=sa.true()))
    op.add_column("members", sa.Column("link_holder", sa.String()))
    op.execute("UPDATE keys SET created_by = parent_id WHERE parent_id IS NOT NULL")
    # The audit log knows who made the others. Its subject is "NAME (ID)".
    database = op.get_bind()
    entries = database.execute(sa.text("SELECT actor, subject FROM audit_log WHERE action = 'key.created'"))
    for actor, subject in entries.all():
        made = {"actor": actor, "id": subject.rpartition("(")[2].removesuffix(")")}
        database.execute(sa.text("UPDATE keys SET created_by = :actor WHERE id = :id"), made)
    op.create_index("ix_keys_created_by", "keys", ["created_by"])
