"""Remembers what a request was answered, so that sending it again under the same key does nothing new."""

import json
from collections.abc import Awaitable, Callable, Mapping
from datetime import timedelta

from sqlalchemy import delete, insert, select

from tabyard.core.errors import ErrorCode
from tabyard.core.ids import now
from tabyard.core.settings import Settings
from tabyard.sessions.claims import Claims
from tabyard.store.database import Database
from tabyard.store.keyring import Keyring
from tabyard.store.tables.idempotency import idempotency_keys

IDEMPOTENCY_KEY_REUSED = ErrorCode(
    "idempotency_key_reused", 409, "The Idempotency-Key was first sent with a different request."
)


class Idempotency:
    def __init__(self, database: Database, keyring: Keyring, settings: Settings) -> None:
        self._database = database
        self._keyring = keyring
        self._lifetime = timedelta(seconds=settings.idempotency_seconds)
        self._claims = Claims(database)

    async def once(
        self, project_id: str, key: str, request: Mapping[str, object], act: Callable[[], Awaitable[bytes]]
    ) -> bytes:
        """What `act` returns, or returned the first time. If it raises, the key stays unused."""
        key_digest = self._keyring.sign("idempotency key", project_id, key)
        request_digest = self._keyring.sign("idempotent request", key, json.dumps(request, sort_keys=True))
        binding = f"idempotency/{project_id}/{key_digest}"
        columns = idempotency_keys.c
        async with self._claims.take(binding):
            cutoff = now() - self._lifetime
            same_key = (columns.project_id == project_id, columns.key_digest == key_digest)
            if first := await self._database.row(
                select(idempotency_keys).where(*same_key, columns.created_at > cutoff)
            ):
                if first.request_digest != request_digest:
                    message = "This Idempotency-Key was first sent with another body. Use a new key."
                    raise IDEMPOTENCY_KEY_REUSED(message, param="Idempotency-Key")
                return self._keyring.unseal(first.answer, binding)
            answer = await act()
            remember = insert(idempotency_keys).values(
                project_id=project_id,
                key_digest=key_digest,
                request_digest=request_digest,
                answer=self._keyring.seal(answer, binding),
                created_at=now(),
            )
            async with self._database.transaction() as transaction:
                await transaction.execute(delete(idempotency_keys).where(columns.created_at <= cutoff))
                await transaction.execute(remember)
            return answer
