"""Sums the ledger, together with the time of sessions that are still awake."""

import heapq
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from decimal import Decimal
from fractions import Fraction
from typing import Any, Literal

from sqlalchemy import ColumnElement, Table, func, literal, select
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.core.ids import now
from tabyard.core.states import State
from tabyard.store.database import Database
from tabyard.store.tables.accounts import keys, projects
from tabyard.store.tables.sessions import sessions
from tabyard.store.tables.usage import ledger, session_ledger
from tabyard.usage.meters import ERASED_SESSIONS, SMALLEST_AMOUNT, Meter, cost, money
from tabyard.usage.prices import MILLISECOND, PriceHistory

Grouping = Literal["total", "day", "project", "key", "session"]
MAX_SESSION_ROWS = 10_000
OTHER = "other"
"""By session, the group of what no listed session used: quick actions, lone tool calls and older sessions."""
NOT_SESSIONS = {OTHER: "Quick actions and other use", ERASED_SESSIONS: "Erased sessions"}
_Entries = Counter[tuple[str, Meter, str]]
"""Quantities by group, meter and price."""
_COLUMNS = {"day": "day", "project": "project_id", "key": "key_id", "session": "session_id"}
_NAMED = {"project": projects, "key": keys, "session": sessions}


@dataclass(frozen=True)
class Selection:
    organisation_id: str
    since: date
    until: date
    """Inclusive. Days are in UTC."""
    project_id: str | None = None
    key_id: str | None = None
    session_ids: Collection[str] | None = None

    @classmethod
    def this_month(cls, organisation_id: str, **narrowed: Any) -> "Selection":
        today = now().date()
        return cls(organisation_id, today.replace(day=1), today, **narrowed)

    def conditions(self, table: Table, session_id: str) -> list[ColumnElement[bool]]:
        wanted = {
            "organisation_id": self.organisation_id,
            "project_id": self.project_id,
            "key_id": self.key_id,
        }
        if self.session_ids is None:
            return [table.c[name] == value for name, value in wanted.items() if value]
        # An expression fits no index. SQLite would pick the organisation's, and read its whole history.
        owned = [table.c[name].concat("") == value for name, value in wanted.items() if value]
        return [*owned, table.c[session_id].in_(self.session_ids)]


@dataclass
class UsageRow:
    group: str
    name: str = ""
    quantities: dict[Meter, int] = field(default_factory=lambda: dict.fromkeys(Meter, 0))
    exact: dict[Meter, Fraction] = field(default_factory=lambda: dict.fromkeys(Meter, Fraction(0)))
    rounding: Decimal = Decimal(0)
    """Its share of what rounding each row would add to their sum, or take from it."""

    @property
    def costs(self) -> dict[Meter, Decimal]:
        return {meter: money(amount) for meter, amount in self.exact.items()}

    @property
    def exact_cost(self) -> Fraction:
        return sum(self.exact.values(), Fraction(0))

    @property
    def cost(self) -> Decimal:
        return money(self.exact_cost) + self.rounding


@dataclass(frozen=True)
class Report:
    rows: list[UsageRow]
    """Days in order, and anything else with the dearest first. They add up to the total exactly."""
    total: UsageRow


@dataclass(frozen=True)
class ProviderUse:
    kind: str
    sessions: int
    awake_ms: int


class Reports:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def report(self, selection: Selection, by: Grouping) -> Report:
        async with self._database.snapshot() as connection:
            moment = now()
            entries = await _entries(connection, selection, by, moment)
            listed = _regrouped(entries, "")
            whole = await _entries(connection, selection, "total", moment) if by == "session" else listed
        rows, (total,) = _rows(entries, by), _rows(whole, "total")
        if by in _NAMED:
            rows.sort(key=lambda row: (-row.exact_cost, -row.quantities[Meter.AWAKE_MS], row.group))
            named = select(_NAMED[by].c.id, _NAMED[by].c.name).where(
                _NAMED[by].c.id.in_([row.group for row in rows])
            )
            names = {row.id: row.name for row in await self._database.rows(named)} | NOT_SESSIONS
            for row in rows:
                row.name = names.get(row.group) or ""
        rows += [
            replace(rest, name=NOT_SESSIONS[OTHER])
            for rest in _rows(_regrouped(whole - listed, OTHER), "session")
        ]
        share_rounding(rows, total.cost)
        return Report(rows, total)

    async def on_providers(self, project_id: str) -> list[ProviderUse]:
        """This month's sessions on each kind of provider, which bills them itself."""
        moment = now()
        month = moment.replace(day=1, hour=0, minute=0, second=0, microsecond=0)
        kind = sessions.c.provider_kind
        where = (sessions.c.project_id == project_id, sessions.c.created_at >= month, kind.is_not(None))
        sums = (
            select(kind, func.count(), func.sum(sessions.c.awake_ms))
            .where(*where)
            .group_by(kind)
            .order_by(kind)
        )
        running: Counter[str] = Counter()
        async with self._database.snapshot() as connection:
            for row in await connection.execute(
                select(kind, sessions.c.awake_since).where(*where, sessions.c.state == State.AWAKE)
            ):
                running[row.provider_kind] += (moment - row.awake_since) // MILLISECOND
            rows = map(tuple, await connection.execute(sums))
            return [
                ProviderUse(str(name), count, int(awake_ms) + running[str(name)])
                for name, count, awake_ms in rows
            ]

    async def session_costs(self, organisation_id: str, session_ids: Collection[str]) -> dict[str, Decimal]:
        async with self._database.snapshot() as connection:
            rows = await add_up(
                connection, Selection(organisation_id, date.min, date.max, session_ids=session_ids), "session"
            )
        return dict.fromkeys(session_ids, Decimal(0)) | {row.group: row.cost for row in rows}


async def add_up(connection: AsyncConnection, selection: Selection, by: Grouping) -> list[UsageRow]:
    return _rows(await _entries(connection, selection, by, now()), by)


def share_rounding(rows: Collection[UsageRow], total: Decimal) -> None:
    """Rounds the other way those rows that were nearest to it, until the costs add up to `total`."""
    steps = int((total - sum(row.cost for row in rows)) / SMALLEST_AMOUNT)
    direction = 1 if steps > 0 else -1
    for row in heapq.nlargest(
        abs(steps), rows, lambda row: direction * (row.exact_cost - Fraction(row.cost))
    ):
        row.rounding = direction * SMALLEST_AMOUNT


async def _entries(
    connection: AsyncConnection, selection: Selection, by: Grouping, moment: datetime
) -> _Entries:
    table = session_ledger if by == "session" or selection.session_ids is not None else ledger
    where = [
        *selection.conditions(table, "session_id"),
        table.c.day.between(selection.since, selection.until),
    ]
    if by == "session" and selection.session_ids is None:
        latest = select(table.c.session_id).where(*where).group_by(table.c.session_id)
        where.append(
            table.c.session_id.in_(latest.order_by(func.max(table.c.day).desc()).limit(MAX_SESSION_ROWS))
        )
    grouped = [table.c.meter, table.c.price, *([table.c[_COLUMNS[by]]] if by in _COLUMNS else [])]
    group = grouped[2] if by in _COLUMNS else literal("")
    sums = (
        select(group, table.c.meter, table.c.price, func.sum(table.c.quantity))
        .where(*where)
        .group_by(*grouped)
    )
    entries = await _running(connection, selection, by, moment)
    for name, meter, price, quantity in map(tuple, await connection.execute(sums)):
        entries[str(name), Meter(meter), price] += int(quantity)
    return entries


def _regrouped(entries: _Entries, group: str) -> _Entries:
    merged: _Entries = Counter()
    for (_, meter, price), quantity in entries.items():
        merged[group, meter, price] += quantity
    return merged


def _rows(entries: _Entries, by: Grouping) -> list[UsageRow]:
    rows: dict[str, UsageRow] = {"": UsageRow("")} if by == "total" else {}
    for (name, meter, price), quantity in sorted(entries.items()):
        row = rows.setdefault(name, UsageRow(name))
        row.quantities[meter] += quantity
        row.exact[meter] += cost(meter, quantity, price)
    return list(rows.values())


async def _running(
    connection: AsyncConnection, selection: Selection, by: Grouping, moment: datetime
) -> _Entries:
    awake = select(
        sessions.c.id.label("session_id"), sessions.c.project_id, sessions.c.key_id, sessions.c.awake_since
    ).where(*selection.conditions(sessions, "id"), sessions.c.state == State.AWAKE, sessions.c.billed_by_time)
    history = await PriceHistory.read(connection)
    entries: _Entries = Counter()
    for row in await connection.execute(awake):
        for day, price, part in history.awake(row.awake_since, (moment - row.awake_since) // MILLISECOND):
            if selection.since <= day <= selection.until:
                group = (row._asdict() | {"day": day}).get(_COLUMNS.get(by, ""), "")
                entries[str(group), Meter.AWAKE_MS, price] += part
    return entries
