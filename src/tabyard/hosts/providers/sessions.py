"""Records each browser that a provider was asked for, and keeps trying to release it until it has ended.

A record holds its own copy of the key, so that a browser can be released after its key has been removed.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import structlog
from sqlalchemy import ColumnElement, Row, bindparam, delete, insert, select, update

from tabyard.core.ids import new_uuid, now
from tabyard.core.jobs import readable
from tabyard.core.providers import ProviderAccount
from tabyard.core.spec import Message
from tabyard.core.states import EndReason
from tabyard.hosts.providers.adapter import Adapter, Remote
from tabyard.hosts.providers.api import ProviderError
from tabyard.hosts.providers.catalog import Adapters
from tabyard.store.database import Database
from tabyard.store.keyring import Keyring
from tabyard.store.tables.providers import rentals

log = structlog.get_logger()

_SEARCH_TIME = timedelta(minutes=10)
"""How long after an unanswered create its browser may still turn up."""
_LONGEST_PAUSE_SECONDS = 300
_BATCH = 100
_DUE = (
    select(rentals.c.label)
    .where(rentals.c.due_at <= bindparam("at"))
    .order_by(rentals.c.due_at)
    .limit(_BATCH)
)


class _Secrets(Message):
    format: int = 1
    account: ProviderAccount
    remote: Remote | None = None


@dataclass(frozen=True)
class ProviderSession:
    label: str
    session_id: str
    account: ProviderAccount
    remote: Remote | None = None
    """None until the provider has answered the create."""
    wanted: bool = True
    attempts: int = 0
    created_at: datetime = datetime.min


class ProviderSessions:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._database = database
        self._keyring = keyring

    async def begin(self, session_id: str, account: ProviderAccount, seconds: float) -> ProviderSession:
        session = ProviderSession(new_uuid(), session_id, account, created_at=now())
        row = {name: value for name, value in vars(session).items() if name in rentals.c}
        async with self._database.transaction(lock=None) as transaction:
            await transaction.execute(
                insert(rentals).values(
                    row | {"sealed": self._sealed(session), "attachments": 0, "due_at": _in(seconds)}
                )
            )
        return session

    async def answered(self, session: ProviderSession, seconds: float) -> None:
        await self._change(
            rentals.c.label == session.label, sealed=self._sealed(session), due_at=_in(seconds)
        )

    async def of(self, session_id: str) -> ProviderSession | None:
        row = await self._database.row(
            select(rentals).where(rentals.c.session_id == session_id, rentals.c.wanted)
        )
        return row and self._session(row)

    async def give_up(self, session: ProviderSession, seconds: float) -> None:
        await self._change(
            rentals.c.label == session.label,
            wanted=False,
            due_at=_in(seconds),
            attempts=rentals.c.attempts + 1,
        )

    async def hasten(self, session_id: str) -> None:
        await self._change((rentals.c.session_id == session_id) & rentals.c.wanted, due_at=now())

    async def count_attachment(self, session: ProviderSession) -> int:
        """How many there were before this one."""
        rows = await self._change(rentals.c.label == session.label, attachments=rentals.c.attachments + 1)
        return int(rows[0].attachments) - 1 if rows else 0

    async def claim_listening(self, session_id: str, name: str, seconds: float) -> bool:
        is_free = rentals.c.listener.is_(None) | (rentals.c.listener_until < now())
        which = (rentals.c.session_id == session_id) & (is_free | (rentals.c.listener == name))
        return bool(await self._change(which, listener=name, listener_until=_in(seconds)))

    async def stop_listening(self, session_id: str, name: str) -> None:
        await self._change((rentals.c.session_id == session_id) & (rentals.c.listener == name), listener=None)

    async def claim_due(self, seconds: float) -> list[ProviderSession]:
        """Claims the sessions that are due for a check or a release.

        Each goes to one caller, and is due again after `seconds`.
        """
        if not (labels := [row.label for row in await self._database.rows(_DUE, at=now())]):
            return []
        is_due = rentals.c.due_at <= now()
        claimed = await self._change(rentals.c.label.in_(labels) & is_due, due_at=_in(seconds))
        return list(readable({row.label: row for row in claimed}, self._session))

    async def forget(self, session: ProviderSession) -> None:
        async with self._database.transaction(lock=None) as transaction:
            await transaction.execute(delete(rentals).where(rentals.c.label == session.label))

    async def _change(self, which: ColumnElement[bool], **changes: object) -> list[Row[Any]]:
        async with self._database.transaction(lock=None) as transaction:
            return list(
                await transaction.execute(update(rentals).where(which).values(changes).returning(rentals))
            )

    def _sealed(self, session: ProviderSession) -> bytes:
        secrets = _Secrets(account=session.account, remote=session.remote)
        return self._keyring.seal(secrets.model_dump_json().encode(), f"rentals/{session.label}")

    def _session(self, row: Row[Any]) -> ProviderSession:
        kept = _Secrets.model_validate_json(self._keyring.unseal(row.sealed, f"rentals/{row.label}"))
        return ProviderSession(
            row.label, row.session_id, kept.account, kept.remote, row.wanted, row.attempts, row.created_at
        )


def _in(seconds: float) -> datetime:
    return now() + timedelta(seconds=seconds)


async def ending_of(adapter: Adapter, remote_id: str) -> EndReason | None:
    try:
        return await adapter.ending(remote_id)
    except ProviderError as error:
        if error.is_gone:
            return EndReason.USER_REQUESTED
        raise


async def release(session: ProviderSession, sessions: ProviderSessions, adapters: Adapters) -> None:
    """Releases a browser at its provider.

    This is one attempt. The next is booked first, so that neither a failure nor a crash loses it.
    """
    await sessions.give_up(session, min(2 ** min(session.attempts, 10), _LONGEST_PAUSE_SECONDS))
    try:
        async with adapters.use(session.account) as adapter:
            found = [session.remote.id] if session.remote else await adapter.find(session.label)
            for remote_id in found:
                await _release_remote(adapter, remote_id)
            if session.remote is None or session.remote.proxy_id:
                await _tidy(adapter, session)
            if not found and now() - session.created_at < _SEARCH_TIME:
                return
    except ProviderError as error:
        log.warning("provider's browser not yet released", session=session.session_id, reason=error.message)
        return
    await sessions.forget(session)


async def _release_remote(adapter: Adapter, remote_id: str) -> None:
    try:
        await adapter.release(remote_id)
    except ProviderError as error:
        # Some refuse to release what has already ended.
        if not (error.is_gone or (error.is_definite and await ending_of(adapter, remote_id))):
            raise


async def _tidy(adapter: Adapter, session: ProviderSession) -> None:
    try:
        await adapter.tidy(session.label, session.remote.proxy_id if session.remote else None)
    except ProviderError as error:
        if not error.is_gone:
            raise
