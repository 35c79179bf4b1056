"""The sealed, write-only store."""

from tabyard.accounts.audit import Audit
from tabyard.core.settings import Settings
from tabyard.store.database import Database
from tabyard.store.keyring import Keyring


class Credentials:
    def __init__(self, database: Database, keyring: Keyring, audit: Audit, settings: Settings) -> None:
        self._database = database
