"""Stores the operator's prices, and when each applied."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal

from sqlalchemy import insert, select
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.core.ids import now
from tabyard.store.tables.usage import prices
from tabyard.usage.meters import Meter, written

MILLISECOND = timedelta(milliseconds=1)
_HISTORY = select(prices).order_by(prices.c.id)


@dataclass(frozen=True)
class PriceHistory:
    changes: list[tuple[datetime, Meter, str]]
    """Oldest first."""

    @classmethod
    async def read(cls, connection: AsyncConnection) -> "PriceHistory":
        rows = await connection.execute(_HISTORY)
        return cls([(row.since, Meter(row.meter), row.price) for row in rows])

    def at(self, meter: Meter, moment: datetime) -> str:
        held = (price for since, each, price in reversed(self.changes) if each is meter and since <= moment)
        return next(held, "0")

    def awake(self, start: datetime, milliseconds: int) -> Iterator[tuple[date, str, int]]:
        """Cuts a period at each midnight and each change of price. The parts add up to the whole."""
        done = 0
        while done < milliseconds:
            moment = start + done * MILLISECOND
            midnight = datetime.combine(moment.date() + timedelta(days=1), time(), moment.tzinfo)
            cut = min([midnight, *(since for since, _, _ in self.changes if since > moment)])
            part = min(-((moment - cut) // MILLISECOND), milliseconds - done)
            yield moment.date(), self.at(Meter.AWAKE_MS, moment), part
            done += part


async def change_prices(transaction: AsyncConnection, changes: Mapping[Meter, Decimal]) -> None:
    for meter, price in changes.items():
        await transaction.execute(insert(prices).values(meter=meter, price=written(price), since=now()))
