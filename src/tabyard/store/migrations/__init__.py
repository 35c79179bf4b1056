"""Alembic migrations. A revision is the number that starts its file name."""
