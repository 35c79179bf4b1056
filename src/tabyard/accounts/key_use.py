"""Notes when each key was last used. A request writes nothing: a job stores the times now and then."""

import asyncio
import contextlib
from datetime import datetime

from sqlalchemy import bindparam, update

from tabyard.accounts.callers import Caller
from tabyard.core.errors import TabyardError
from tabyard.core.ids import now
from tabyard.store.database import GLOBAL_LOCK, Database
from tabyard.store.tables.accounts import keys

_CLOSE_SECONDS = 1
_AT = bindparam("at", type_=keys.c.last_used_at.type)
_STORE = (
    update(keys)
    .where(keys.c.id == bindparam("key_id"), keys.c.last_used_at.is_(None) | (keys.c.last_used_at < _AT))
    .values(last_used_at=_AT)
)


class KeyUse:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._unstored: dict[str, datetime] = {}

    def note(self, caller: Caller) -> None:
        self._unstored[caller.key_id] = self._unstored[caller.root_id or caller.key_id] = now()

    def latest(self, key_id: str, stored: datetime | None) -> datetime | None:
        return max(filter(None, (stored, self._unstored.get(key_id))), default=None)

    async def store(self) -> None:
        if not (uses := dict(self._unstored)):
            return
        # The lock keeps it from deadlocking with a revocation, which also changes several keys.
        async with self._database.transaction(lock=GLOBAL_LOCK) as transaction:
            await transaction.execute(_STORE, [{"key_id": key_id, "at": at} for key_id, at in uses.items()])
        self._unstored = {key_id: at for key_id, at in self._unstored.items() if at != uses.get(key_id)}

    async def close(self) -> None:
        """The last few times are not worth waiting for a database that is away."""
        with contextlib.suppress(TabyardError, TimeoutError):
            await asyncio.wait_for(self.store(), _CLOSE_SECONDS)
