"""A person takes over a session from its agent."""

from tabyard.core.settings import Settings
from tabyard.sessions.service import Sessions
from tabyard.store.database import Database
from tabyard.store.keyring import Keyring


class Handoffs:
    def __init__(self, database: Database, keyring: Keyring, sessions: Sessions, settings: Settings) -> None:
        self._database = database
