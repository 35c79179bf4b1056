"""The database's tables, one module per subject."""

from tabyard.store.tables import accounts, files, keyring, profiles, sessions
from tabyard.store.tables.columns import metadata

__all__ = ["accounts", "files", "keyring", "metadata", "profiles", "sessions"]
