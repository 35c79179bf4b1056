"""Stores, serves and expires recordings."""

from tabyard.core.settings import Settings
from tabyard.store.blobs import Blobs
from tabyard.store.database import Database
from tabyard.store.keyring import Keyring


class Recordings:
    def __init__(self, database: Database, blobs: Blobs, keyring: Keyring, settings: Settings) -> None:
        self._database = database

    async def sweep(self) -> None: ...
