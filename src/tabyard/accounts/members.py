"""The people of an organisation."""

from tabyard.accounts.service import Accounts
from tabyard.core.settings import Settings
from tabyard.store.database import Database
from tabyard.store.keyring import Keyring


class Members:
    def __init__(self, database: Database, keyring: Keyring, accounts: Accounts, settings: Settings) -> None:
        self._database = database

    async def sweep(self) -> None: ...
