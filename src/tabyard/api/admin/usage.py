"""Routes for usage, budgets and prices. Money is a decimal in a string."""

import asyncio
from datetime import date
from decimal import Decimal
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, ConfigDict, PlainSerializer

from tabyard.api.auth import Admin, Operator, Reader
from tabyard.api.bodies import Body
from tabyard.api.services import Served, Services
from tabyard.core.errors import INVALID_REQUEST
from tabyard.core.ids import now
from tabyard.usage.budgets import BudgetAction, BudgetScope
from tabyard.usage.export import as_csv
from tabyard.usage.meters import PRICED_BY, Meter, written
from tabyard.usage.reports import Grouping, Selection, UsageRow

router = APIRouter(prefix="/v1/admin", tags=["Usage"])

Money = Annotated[Decimal, PlainSerializer(written, return_type=str)]


class UsageLine(BaseModel):
    group: str
    name: str
    awake_seconds: float
    quick_actions: int
    managed_proxy_bytes: int
    egress_bytes: int
    credits: int
    input_tokens: int
    output_tokens: int
    cost: Money

    @classmethod
    def of(cls, row: UsageRow) -> "UsageLine":
        shown = {"group": row.group, "name": row.name, "cost": row.cost}
        return cls.model_validate(
            {**row.quantities, **shown, "awake_seconds": row.quantities[Meter.AWAKE_MS] / 1000}
        )


class UsageReport(BaseModel):
    since: date
    until: date
    currency: str
    data: list[UsageLine]
    total: UsageLine


class NewBudget(Body):
    scope: BudgetScope = "project"
    subject_id: str | None = None
    """By default, the organisation or project that the request acts in."""
    amount: Decimal
    action: BudgetAction = "block"
    """`stop` blocks, and also hibernates the sessions that are awake, or ends those at a provider."""


class BudgetAnswer(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: str
    scope: BudgetScope
    subject_id: str
    subject: str
    action: BudgetAction
    amount: Money
    spent: Money
    exceeded: bool
    set_by_operator: bool
    warnings: list[str]
    """Why it can never be used up."""


class BudgetList(BaseModel):
    currency: str
    data: list[BudgetAnswer]


class PriceChanges(Body):
    session_hour: Decimal | None = None
    thousand_quick_actions: Decimal | None = None
    managed_proxy_gib: Decimal | None = None
    egress_gib: Decimal | None = None
    credit: Decimal | None = None
    million_input_tokens: Decimal | None = None
    million_output_tokens: Decimal | None = None


class Prices(BaseModel):
    currency: str
    session_hour: Money
    thousand_quick_actions: Money
    managed_proxy_gib: Money
    egress_gib: Money
    credit: Money
    million_input_tokens: Money
    million_output_tokens: Money


@router.get("/usage", response_model=UsageReport, responses={200: {"content": {"text/csv": {}}}})
async def get_usage(
    caller: Reader,
    services: Served,
    by: Grouping = "day",
    scope: Annotated[
        Literal["project", "organisation"], Query(description="An organisation's needs an operator.")
    ] = "project",
    since: Annotated[date | None, Query(description="By default, the first of the month of `until`.")] = None,
    until: Annotated[date | None, Query(description="Inclusive, in UTC. By default, today.")] = None,
    format: Literal["json", "csv"] = "json",
) -> UsageReport | Response:
    """What was used and what it cost, with the sessions that are still running."""
    if scope == "organisation":
        caller.require_operator()
    until = until or now().date()
    if (since := since or until.replace(day=1)) > until:
        raise INVALID_REQUEST("since must not be after until.", param="since")
    selection = Selection(
        caller.organisation_id, since, until, caller.project_id if scope == "project" else None
    )
    report = await services.usage.reports.report(selection, by)
    if format == "csv":
        return Response(await asyncio.to_thread(as_csv, report.rows, by), media_type="text/csv")
    return UsageReport(
        since=since,
        until=until,
        currency=services.settings.currency,
        data=list(map(UsageLine.of, report.rows)),
        total=UsageLine.of(report.total),
    )


@router.get("/budgets")
async def list_budgets(caller: Reader, services: Served) -> BudgetList:
    """Those that bear on the project, or for an operator all of the organisation's."""
    found = await services.usage.budgets.of(caller)
    return BudgetList(currency=services.settings.currency, data=list(map(BudgetAnswer.model_validate, found)))


@router.put("/budgets")
async def set_budget(body: NewBudget, caller: Admin, services: Served) -> BudgetAnswer:
    """Make a monthly budget, or replace the subject's budget that has this action."""
    budget = await services.usage.budgets.set(caller, body.scope, body.subject_id, body.amount, body.action)
    return BudgetAnswer.model_validate(budget)


@router.delete("/budgets/{budget_id}")
async def remove_budget(budget_id: str, caller: Admin, services: Served) -> BudgetAnswer:
    return BudgetAnswer.model_validate(await services.usage.budgets.remove(caller, budget_id))


@router.get("/prices")
async def get_prices(_caller: Reader, services: Served) -> Prices:
    return await _prices(services)


@router.patch("/prices")
async def change_prices(body: PriceChanges, caller: Operator, services: Served) -> Prices:
    """They hold for every organisation, from now on."""
    sent = body.model_dump(exclude_none=True)
    await services.usage.set_prices(
        caller, {meter: sent[name] for meter, (name, _) in PRICED_BY.items() if name in sent}
    )
    return await _prices(services)


async def _prices(services: Services) -> Prices:
    named = {PRICED_BY[meter][0]: price for meter, price in (await services.usage.prices()).items()}
    return Prices(currency=services.settings.currency, **named)
