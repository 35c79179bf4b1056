"""The database's tables, one module per subject."""

from tabyard.store.tables import accounts, files, idempotency, keyring, profiles, sessions, tools
from tabyard.store.tables.columns import metadata

__all__ = ["accounts", "files", "idempotency", "keyring", "metadata", "profiles", "sessions", "tools"]
