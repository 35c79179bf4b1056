"""Starts, follows and cancels runs."""

from tabyard.core.settings import Settings
from tabyard.credentials.service import Credentials
from tabyard.profiles.service import Profiles
from tabyard.sessions.handoffs import Handoffs
from tabyard.sessions.service import Sessions
from tabyard.store.database import Database
from tabyard.store.keyring import Keyring
from tabyard.tools.service import Tools


class Runs:
    def __init__(
        self,
        database: Database,
        keyring: Keyring,
        sessions: Sessions,
        profiles: Profiles,
        credentials: Credentials,
        handoffs: Handoffs,
        tools: Tools,
        settings: Settings,
    ) -> None:
        self._database = database

    async def sweep(self) -> None: ...

    async def close(self) -> None: ...
