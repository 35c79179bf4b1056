"""Writes charges. Each is part of the transaction that records its cause, so none is lost or made twice."""

from collections.abc import Mapping
from datetime import date, datetime

from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.core.ids import now
from tabyard.core.tasks import Tasks
from tabyard.store.database import Database, upsert
from tabyard.store.tables.usage import ledger, session_ledger
from tabyard.usage.meters import Account, Meter
from tabyard.usage.prices import PriceHistory


class Ledger:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._tasks = Tasks()

    async def charge_now(self, account: Account, meter: Meter, quantity: int) -> None:
        """For work that leaves no other record. Call it before the work is answered."""

        async def write() -> None:
            async with self._database.transaction(alone=False) as transaction:
                await charge(transaction, account, {meter: quantity})

        if quantity:
            await self._tasks.finish(write())


async def charge(transaction: AsyncConnection, account: Account, quantities: Mapping[Meter, int]) -> None:
    if any(quantities.values()):
        history, moment = await PriceHistory.read(transaction), now()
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
            await upsert(transaction, table, values, quantity=table.c.quantity + quantity)
