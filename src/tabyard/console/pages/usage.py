"""The dashboard's page for usage, costs and budgets."""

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
from tabyard.console.requests import AdminInProject, InProject, ProjectRequest
from tabyard.core.ids import now
from tabyard.usage.budgets import BudgetAction, BudgetScope
from tabyard.usage.export import as_csv
from tabyard.usage.meters import Meter
from tabyard.usage.reports import NOT_SESSIONS, Selection, UsageRow

router = project_router()
_ROWS_SHOWN = 50
_DAY = timedelta(days=1)


class Choices(BaseModel):
    period: Literal["month", "previous", "7d", "30d", "90d"] = "month"
    within: Literal["project", "organisation"] = "project"
    chart: Literal["cost", "awake", "quick", "traffic"] | None = None
    by: Literal["day", "project", "key", "session"] = "key"

    def selection(self, request: ProjectRequest) -> Selection:
        until = now().date()
        if self.period == "previous":
            until = until.replace(day=1) - _DAY
        days = int(self.period[:-1]) if self.period.endswith("d") else until.day
        project_id = request.caller.project_id if self.within == "project" else None
        return Selection(request.caller.organisation_id, until - (days - 1) * _DAY, until, project_id)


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
async def usage_page(request: InProject, chosen: Chosen) -> Response:
    usage, selection = request.services.usage, chosen.selection(request)
    prices = await usage.prices()
    measures = _measures(request.services.settings.currency)
    charted = chosen.chart or ("cost" if any(prices.values()) else "awake")
    measure = measures[charted]
    days = {
        selection.since + each * _DAY: 0.0 for each in range((selection.until - selection.since).days + 1)
    }
    daily = await usage.reports.report(selection, "day")
    days |= {date.fromisoformat(row.group): measure.of(row) for row in daily.rows}
    report = await usage.reports.report(selection, chosen.by)
    rows = report.rows[::-1] if chosen.by == "day" else report.rows
    shown = rows[:_ROWS_SHOWN] + [row for row in rows[_ROWS_SHOWN:] if row.group in NOT_SESSIONS]
    issued = request.services.accounts.keys
    keys = await issued.of_project(request.caller) if request.member.is_admin else []
    key_ids = [key.id for key in keys if not (key.parent_id or key.revoked_at)]
    return await request.page(
        "usage.html",
        "usage",
        chosen=chosen.model_dump(),
        selection=selection,
        priced=any(prices.values()),
        measures=measures,
        charted=charted,
        chart=charts.daily(days, measure.write, measure.units) if any(days.values()) else None,
        total=report.total,
        rows=shown,
        not_sessions=NOT_SESSIONS,
        row_count=len(rows),
        key_ids=key_ids,
        key_names=await issued.names(selection.organisation_id, {*key_ids, *(row.group for row in shown)}),
    )


@router.get("/usage.csv")
async def export_usage(request: InProject, chosen: Chosen) -> Response:
    selection = chosen.selection(request)
    rows = (await request.services.usage.reports.report(selection, chosen.by)).rows
    name = f"usage-by-{chosen.by}-{selection.since}-to-{selection.until}.csv"
    headers = {"content-disposition": f'attachment; filename="{name}"'}
    return Response(await asyncio.to_thread(as_csv, rows, chosen.by), headers=headers, media_type="text/csv")


@router.post("/budgets")
async def set_budget(request: AdminInProject) -> Response:
    scope, _, subject_id = request.dashboard.form.get("scope", "").partition(":")
    asked = request.dashboard.read(NewBudget, scope=scope, subject_id=subject_id)
    budget = await request.services.usage.budgets.set(
        request.caller, asked.scope, asked.subject_id, asked.amount, asked.action
    )
    return request.go("usage", " ".join(("The budget is set.", *budget.warnings)))


@router.post("/budgets/{budget_id}/remove")
async def remove_budget(budget_id: str, request: AdminInProject) -> Response:
    await request.services.usage.budgets.remove(request.caller, budget_id)
    return request.go("usage", "The budget is removed.")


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
