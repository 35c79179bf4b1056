"""The durable record of each browser that a provider was asked for.

It holds its own copy of the key, so that a browser can be released after its key has been removed.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Row, delete, insert, select, update

from tabyard.core.ids import new_uuid, now
from tabyard.core.providers import ProviderAccount
from tabyard.core.spec import Message
from tabyard.hosts.providers.adapter import Remote
from tabyard.store.database import Database
from tabyard.store.keyring import Keyring
from tabyard.store.tables.providers import rentals

_BATCH = 100


class _Secrets(Message):
    format: int = 1
    account: ProviderAccount
    remote: Remote | None = None


@dataclass(frozen=True)
class Rental:
    label: str
    session_id: str
    account: ProviderAccount
    remote: Remote | None = None
    """None until the provider has answered the create."""
    wanted: bool = True
    attempts: int = 0
    created_at: datetime = datetime.min


class Rentals:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._database = database
        self._keyring = keyring

    async def begin(self, session_id: str, account: ProviderAccount, seconds: float) -> Rental:
        rental = Rental(new_uuid(), session_id, account, created_at=now())
        row = {name: value for name, value in vars(rental).items() if name in rentals.c}
        async with self._database.transaction(alone=False) as transaction:
            await transaction.execute(
                insert(rentals).values(
                    row | {"sealed": self._sealed(rental), "attachments": 0, "due_at": _in(seconds)}
                )
            )
        return rental

    async def answered(self, rental: Rental, seconds: float) -> None:
        await self._change(rentals.c.label == rental.label, sealed=self._sealed(rental), due_at=_in(seconds))

    async def of(self, session_id: str) -> Rental | None:
        row = await self._database.row(
            select(rentals).where(rentals.c.session_id == session_id, rentals.c.wanted)
        )
        return row and self._rental(row)

    async def give_up(self, rental: Rental, seconds: float) -> None:
        await self._change(
            rentals.c.label == rental.label,
            wanted=False,
            due_at=_in(seconds),
            attempts=rentals.c.attempts + 1,
        )

    async def hasten(self, session_id: str) -> None:
        await self._change((rentals.c.session_id == session_id) & rentals.c.wanted, due_at=now())

    async def count_attachment(self, rental: Rental) -> int:
        """How many there were before this one."""
        rows = await self._change(rentals.c.label == rental.label, attachments=rentals.c.attachments + 1)
        return int(rows[0].attachments) - 1 if rows else 0

    async def claim_due(self, seconds: float) -> list[Rental]:
        """Each goes to one caller, and is due again after `seconds`."""
        is_due = rentals.c.due_at <= now()
        due = select(rentals.c.label).where(is_due).order_by(rentals.c.due_at).limit(_BATCH)
        if not (labels := [row.label for row in await self._database.rows(due)]):
            return []
        return list(
            map(self._rental, await self._change(rentals.c.label.in_(labels) & is_due, due_at=_in(seconds)))
        )

    async def forget(self, rental: Rental) -> None:
        async with self._database.transaction(alone=False) as transaction:
            await transaction.execute(delete(rentals).where(rentals.c.label == rental.label))

    async def _change(self, which: ColumnElement[bool], **changes: object) -> list[Row[Any]]:
        async with self._database.transaction(alone=False) as transaction:
            return list(
                await transaction.execute(update(rentals).where(which).values(changes).returning(rentals))
            )

    def _sealed(self, rental: Rental) -> bytes:
        secrets = _Secrets(account=rental.account, remote=rental.remote)
        return self._keyring.seal(secrets.model_dump_json().encode(), f"rentals/{rental.label}")

    def _rental(self, row: Row[Any]) -> Rental:
        kept = _Secrets.model_validate_json(self._keyring.unseal(row.sealed, f"rentals/{row.label}"))
        return Rental(
            row.label, row.session_id, kept.account, kept.remote, row.wanted, row.attempts, row.created_at
        )


def _in(seconds: float) -> datetime:
    return now() + timedelta(seconds=seconds)
