"""Gives the APIs and the dashboard one way in to usage reports, budgets and prices."""

from collections.abc import Mapping
from decimal import Decimal

from tabyard.accounts.audit import Audit
from tabyard.accounts.callers import Caller
from tabyard.core.ids import now
from tabyard.store.database import GLOBAL_LOCK, Database
from tabyard.usage.budgets import Budgets
from tabyard.usage.ledger import Ledger
from tabyard.usage.meters import PRICED_BY, Meter, check_amount, written
from tabyard.usage.prices import PriceHistory, change_prices
from tabyard.usage.reports import Reports


class Usage:
    def __init__(self, database: Database, audit: Audit) -> None:
        self.ledger = Ledger(database)
        self.reports = Reports(database)
        self.budgets = Budgets(database, audit)
        self._database = database
        self._audit = audit

    async def prices(self) -> dict[Meter, Decimal]:
        async with self._database.snapshot() as connection:
            history = await PriceHistory.read(connection)
        return {meter: Decimal(history.at(meter, now())) for meter in Meter}

    async def set_prices(self, caller: Caller, changes: Mapping[Meter, Decimal]) -> None:
        """Changes the prices. They hold from now on. What was used before keeps the price that it had."""
        caller.require_operator()
        for meter, price in changes.items():
            check_amount(price, PRICED_BY[meter][0])
        async with self._database.transaction(lock=GLOBAL_LOCK) as transaction:
            await change_prices(transaction, changes)
        for meter, price in changes.items():
            await self._audit.record(caller, "price.set", f"{PRICED_BY[meter][0]}: {written(price)}")
