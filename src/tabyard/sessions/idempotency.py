"""Remembers what a request was answered, so that sending it again under the same key does nothing new."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, delete, insert, select
from sqlalchemy.exc import IntegrityError

from tabyard.core.errors import OUTCOME_UNKNOWN, STORE_UNAVAILABLE, ErrorCode
from tabyard.core.ids import now
from tabyard.core.settings import Settings
from tabyard.core.tasks import Tasks
from tabyard.sessions.locks import DistributedLocks
from tabyard.store.database import Database, upsert
from tabyard.store.keyring import Keyring
from tabyard.store.tables.idempotency import idempotency_keys
from tabyard.store.write_queue import briefly

IDEMPOTENCY_KEY_REUSED = ErrorCode(
    "idempotency_key_reused", 409, "The Idempotency-Key was first sent with a different request."
)
_MARK = b"begun"
_CUT_OFF = (
    "The first call with this Idempotency-Key was cut off before its answer was stored, so it may have had "
    "its effect. Look before repeating it with a new key."
)
_CLOSE_SECONDS = 5
_columns = idempotency_keys.c


class Answer(NamedTuple):
    body: bytes
    session_id: str | None = None
    """The session that it tells of, with which it is erased."""


@dataclass(frozen=True)
class _Call:
    project_id: str
    key_digest: str
    request_digest: str

    @property
    def binding(self) -> str:
        return f"idempotency/{self.project_id}/{self.key_digest}"

    @property
    def primary_key(self) -> dict[str, Any]:
        return {"project_id": self.project_id, "key_digest": self.key_digest}

    @property
    def row(self) -> ColumnElement[bool]:
        return (_columns.project_id == self.project_id) & (_columns.key_digest == self.key_digest)


class Idempotency:
    def __init__(self, database: Database, keyring: Keyring, settings: Settings) -> None:
        self._database = database
        self._keyring = keyring
        self._lifetime = timedelta(seconds=settings.idempotency_seconds)
        self._locks = DistributedLocks(database)
        self._tasks = Tasks()
        # Calls that are running, or whose answers are not yet written.
        self._answers: dict[_Call, asyncio.Future[bytes | Exception]] = {}

    async def once(
        self,
        project_id: str,
        key: str,
        request: Mapping[str, object],
        act: Callable[[], Awaitable[Answer]],
        *,
        unrepeatable: bool = False,
    ) -> bytes:
        """What `act` returns, or returned the first time. If it raises, the key stays unused.

        It goes on if the caller leaves. An `unrepeatable` act is marked in the database before it begins,
        so after a crash the key is answered `outcome_unknown`.
        """
        # Marked keys are kept apart, since release 0.1.0 would take a mark for an answer.
        label = "marked idempotency key" if unrepeatable else "idempotency key"
        call = _Call(
            project_id,
            self._keyring.sign(label, project_id, key),
            self._keyring.sign("idempotent request", key, json.dumps(request, sort_keys=True)),
        )
        if call not in self._answers:
            self._answers[call] = asyncio.Future()
            self._tasks.spawn(self._see_through(call, act, unrepeatable))
        answer = await asyncio.shield(self._answers[call])
        if isinstance(answer, Exception):
            raise answer
        return answer

    async def sweep(self) -> None:
        expired = delete(idempotency_keys).where(_columns.created_at <= now() - self._lifetime)
        async with self._database.transaction(lock=None) as transaction:
            await transaction.execute(expired)

    async def close(self) -> None:
        await self._tasks.drain(timeout=_CLOSE_SECONDS)

    async def _see_through(self, call: _Call, act: Callable[[], Awaitable[Answer]], marked: bool) -> None:
        answer = self._answers[call]
        try:
            async with self._locks.take(call.binding):
                if (first := await self._first_answer(call)) is None:
                    await self._act_and_record(call, act, marked)
                else:
                    answer.set_result(first)
        except Exception as error:
            if not answer.done():
                answer.set_result(error)
        finally:
            if self._answers.get(call) is answer:
                del self._answers[call]
            if not answer.done():
                answer.set_result(OUTCOME_UNKNOWN(_CUT_OFF))

    async def _act_and_record(self, call: _Call, act: Callable[[], Awaitable[Answer]], marked: bool) -> None:
        """Answers promptly, but returns once the row is right: until then, repeats wait for the lock."""
        mark, queue = self._values(call, Answer(_MARK)), self._database.queue
        try:
            if marked:
                await self._mark(call, mark)
            result = await act()
        except Exception as error:
            self._answers.pop(call).set_result(error)
            if marked:
                await asyncio.wait([queue.add("unused idempotency key", partial(self._unmark, call, mark))])
            return
        written = queue.add("idempotency answer", partial(self._store, call, result))
        await briefly(written)
        self._answers[call].set_result(result.body)
        await asyncio.wait([written])

    async def _first_answer(self, call: _Call) -> bytes | None:
        query = select(idempotency_keys).where(call.row, _columns.created_at > now() - self._lifetime)
        if (first := await self._database.row(query)) is None:
            return None
        if first.request_digest != call.request_digest:
            message = "This Idempotency-Key was first sent with another body. Use a new key."
            raise IDEMPOTENCY_KEY_REUSED(message, param="Idempotency-Key")
        if (answer := self._keyring.unseal(first.answer, call.binding)) == _MARK:
            raise OUTCOME_UNKNOWN(_CUT_OFF)
        return answer

    async def _mark(self, call: _Call, mark: dict[str, Any]) -> None:
        expired = _columns.created_at <= now() - self._lifetime
        try:
            async with self._database.transaction(lock=None) as transaction:
                await transaction.execute(delete(idempotency_keys).where(call.row, expired))
                await transaction.execute(insert(idempotency_keys).values(call.primary_key | mark))
        except IntegrityError:  # The lock lapsed in an outage, and another gateway has the call.
            raise STORE_UNAVAILABLE("Another call has this Idempotency-Key. Try again.") from None

    async def _unmark(self, call: _Call, mark: dict[str, Any]) -> None:
        ours = _columns.answer == mark["answer"]  # No two sealed values are alike.
        async with self._database.transaction(lock=None) as transaction:
            await transaction.execute(delete(idempotency_keys).where(call.row, ours))

    async def _store(self, call: _Call, answer: Answer) -> None:
        values = self._values(call, answer)
        async with self._database.transaction(lock=None) as transaction:
            await upsert(transaction, idempotency_keys, call.primary_key | values, **values)

    def _values(self, call: _Call, answer: Answer) -> dict[str, Any]:
        return {
            "request_digest": call.request_digest,
            "answer": self._keyring.seal(answer.body, call.binding),
            "session_id": answer.session_id,
            "created_at": now(),
        }
