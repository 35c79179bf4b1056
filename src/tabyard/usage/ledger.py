"""Writes charges, each in the transaction that records its cause or else through the write queue."""

from collections.abc import Mapping
from datetime import date, datetime
from functools import partial

from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.core.ids import now
from tabyard.store.database import Database, increment
from tabyard.store.tables.usage import ledger, session_ledger
from tabyard.usage.meters import Account, Meter
from tabyard.usage.prices import PriceHistory


class Ledger:
    def __init__(self, database: Database) -> None:
        self._database = database

    def require_room(self) -> None:
        """Call it before work that `charge_now` will follow."""
        self._database.queue.require_room()

    async def charge_now(self, account: Account, meter: Meter, quantity: int) -> None:
        """For work that leaves no other record. In an outage it is written later, at the price of now."""
        if quantity:
            write = partial(charge, account=account, quantities={meter: quantity}, at=now())
            await self._database.record("charge", write)


async def charge(
    transaction: AsyncConnection,
    account: Account,
    quantities: Mapping[Meter, int],
    at: datetime | None = None,
) -> None:
    if any(quantities.values()):
        history, moment = await PriceHistory.read(transaction), at or now()
        for meter, quantity in quantities.items():
            await _add(transaction, account, moment.date(), meter, history.at(meter, moment), quantity)


async def charge_awake(
    transaction: AsyncConnection, account: Account, start: datetime, milliseconds: int
) -> None:
    for day, price, part in (await PriceHistory.read(transaction)).awake(start, milliseconds):
        await _add(transaction, account, day, Meter.AWAKE_MS, price, part)


async def _add(
    transaction: AsyncConnection, account: Account, day: date, meter: Meter, price: str, quantity: int
) -> None:
    entry = vars(account) | {"day": day, "meter": meter, "price": price, "quantity": quantity}
    for table in (ledger, session_ledger) if account.session_id else (ledger,):
        values = {name: entry[name] for name in table.columns.keys()}  # noqa: SIM118
        if quantity:
            await increment(transaction, table.c.quantity, values)
