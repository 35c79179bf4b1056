"""What was used and what it cost, and the budgets that cap it."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from typing import Annotated, Literal

from fastapi import Query, Response
from pydantic import BaseModel

from tabyard.api.bodies import Body
from tabyard.console import charts, formats
from tabyard.console.guard import project_router
from tabyard.console.visits import AtAdminDesk, AtDesk, Desk
from tabyard.core.ids import now
from tabyard.usage.budgets import BudgetAction, BudgetScope
from tabyard.usage.export import as_csv
from tabyard.usage.meters import Meter
from tabyard.usage.reports import Selection, UsageRow

router = project_router()
_ROWS_SHOWN = 50
_DAY = timedelta(days=1)


class Choices(BaseModel):
    period: Literal["month", "previous", "7d", "30d", "90d"] = "month"
    within: Literal["project", "organisation"] = "project"
    chart: Literal["cost", "awake", "quick", "traffic"] | None = None
    by: Literal["day", "project", "key", "session"] = "key"

    def selection(self, desk: Desk) -> Selection:
        until = now().date()
        if self.period == "previous":
            until = until.replace(day=1) - _DAY
        days = int(self.period[:-1]) if self.period.endswith("d") else until.day
        project_id = desk.caller.project_id if self.within == "project" else None
        return Selection(desk.caller.organisation_id, until - (days - 1) * _DAY, until, project_id)


class NewBudget(Body):
    scope: BudgetScope
    subject_id: str
    amount: Decimal
    action: BudgetAction


@dataclass(frozen=True)
class Measure:
    label: str
    of: Callable[[UsageRow], float]
    write: Callable[[float], str]
    units: Sequence[float]


Chosen = Annotated[Choices, Query()]


@router.get("/usage")
async def usage_page(desk: AtDesk, chosen: Chosen) -> Response:
    usage, selection = desk.services.usage, chosen.selection(desk)
    prices = await usage.prices()
    measures = _measures(desk.services.settings.currency)
    charted = chosen.chart or ("cost" if any(prices.values()) else "awake")
    measure = measures[charted]
    days = {
        selection.since + each * _DAY: 0.0 for each in range((selection.until - selection.since).days + 1)
    }
    days |= {
        date.fromisoformat(row.group): measure.of(row) for row in await usage.reports.rows(selection, "day")
    }
    (total,) = await usage.reports.rows(selection, "total")
    rows = await usage.reports.rows(selection, chosen.by)
    keys = await desk.services.accounts.keys.of_project(desk.caller) if desk.member.is_admin else []
    return await desk.page(
        "usage.html",
        "usage",
        chosen=chosen.model_dump(),
        selection=selection,
        priced=any(prices.values()),
        measures=measures,
        charted=charted,
        chart=charts.daily(days, measure.write, measure.units) if any(days.values()) else None,
        total=total,
        rows=(rows[::-1] if chosen.by == "day" else rows)[:_ROWS_SHOWN],
        row_count=len(rows),
        keys=[key for key in keys if not (key.parent_id or key.revoked_at)],
    )


@router.get("/usage.csv")
async def export_usage(desk: AtDesk, chosen: Chosen) -> Response:
    selection = chosen.selection(desk)
    rows = await desk.services.usage.reports.rows(selection, chosen.by)
    name = f"usage-by-{chosen.by}-{selection.since}-to-{selection.until}.csv"
    headers = {"content-disposition": f'attachment; filename="{name}"'}
    return Response(await asyncio.to_thread(as_csv, rows, chosen.by), headers=headers, media_type="text/csv")


@router.post("/budgets")
async def set_budget(desk: AtAdminDesk) -> Response:
    scope, _, subject_id = desk.visit.form.get("scope", "").partition(":")
    asked = desk.visit.read(NewBudget, scope=scope, subject_id=subject_id)
    await desk.services.usage.budgets.set(
        desk.caller, asked.scope, asked.subject_id, asked.amount, asked.action
    )
    return desk.go("usage", "The budget is set.")


@router.post("/budgets/{budget_id}/remove")
async def remove_budget(budget_id: str, desk: AtAdminDesk) -> Response:
    await desk.services.usage.budgets.remove(desk.caller, budget_id)
    return desk.go("usage", "The budget is removed.")


def _measures(currency: str) -> dict[str, Measure]:
    def money(amount: float) -> str:
        return formats.money(Decimal(str(amount)), currency)

    def metered(meter: Meter) -> Callable[[UsageRow], float]:
        return lambda row: row.quantities[meter]

    return {
        "cost": Measure("Cost", lambda row: float(row.cost), money, (0.0001,)),
        "awake": Measure(
            "Browser time", metered(Meter.AWAKE_MS), formats.duration, (1000, 60_000, 3_600_000)
        ),
        "quick": Measure("Quick actions", metered(Meter.QUICK_ACTIONS), formats.number, (1,)),
        "traffic": Measure("Traffic", metered(Meter.EGRESS_BYTES), formats.size, (1, 2**10, 2**20, 2**30)),
    }
