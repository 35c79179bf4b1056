"""Alembic's entry point. `upgrade.configure` supplies the connection."""

from alembic import context

from tabyard.store.tables import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    render_as_batch=True,
    transactional_ddl=True,
)
with context.begin_transaction():
    context.run_migrations()
