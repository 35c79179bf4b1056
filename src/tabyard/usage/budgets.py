"""Sets and checks monthly limits on what an organisation, a project or a key spends."""

from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from typing import Any, Literal

from sqlalchemy import ColumnElement, Row, delete, insert, select
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.accounts.audit import Audit
from tabyard.accounts.callers import FORBIDDEN, Caller, Scope
from tabyard.core.errors import INVALID_REQUEST, NOT_FOUND
from tabyard.core.ids import new_id, now
from tabyard.core.states import State
from tabyard.store.database import GLOBAL_LOCK, Database
from tabyard.store.tables.accounts import keys, organisations, projects
from tabyard.store.tables.sessions import sessions
from tabyard.store.tables.usage import budgets
from tabyard.usage.meters import Account, Meter, check_amount, written
from tabyard.usage.prices import PriceHistory
from tabyard.usage.reports import Selection, add_up

BudgetScope = Literal["organisation", "project", "key"]
BudgetAction = Literal["warn", "block", "stop"]
_STOPS = budgets.c.action == "stop"
_ANY_STOPS = select(budgets.c.id).where(_STOPS).limit(1)
_SUBJECTS = {"organisation": organisations, "project": projects, "key": keys}
_UNPRICED = "Every price is zero, so a budget can never be used up. Prices are set by the operator."


@dataclass(frozen=True)
class Budget:
    id: str
    scope: BudgetScope
    subject_id: str
    subject: str
    action: BudgetAction
    amount: Decimal
    spent: Decimal
    """This calendar month in UTC, with the sessions that are still running."""
    exceeded: bool
    set_by_operator: bool
    warnings: tuple[str, ...] = ()

    def used_up(self, currency: str) -> str:
        amount = f"{written(self.amount)} {currency}"
        return f"The {self.scope} {self.subject} has used up its budget of {amount} for this month."


class Budgets:
    def __init__(self, database: Database, audit: Audit) -> None:
        self._database = database
        self._audit = audit

    async def of(self, caller: Caller) -> list[Budget]:
        """The organisation's all, for those who govern it. Otherwise those that bear on the project."""
        async with self._database.snapshot() as connection:
            return await _with_warnings(connection, await _standing(connection, _visible_to(caller)))

    async def set(
        self,
        caller: Caller,
        scope: BudgetScope,
        subject_id: str | None,
        amount: Decimal,
        action: BudgetAction,
    ) -> Budget:
        """A subject has one budget of each action, and this replaces it."""
        check_amount(amount, "amount")
        async with self._database.transaction(lock=GLOBAL_LOCK) as transaction:
            subject_id = await _subject(transaction, caller, scope, subject_id)
            same = (budgets.c.subject_id == subject_id) & (budgets.c.action == action)
            earlier = (await transaction.execute(delete(budgets).where(same).returning(budgets))).first()
            _check_may_change(caller, scope, earlier)
            await transaction.execute(
                insert(budgets).values(
                    id=earlier.id if earlier else new_id("bud"),
                    organisation_id=caller.organisation_id,
                    scope=scope,
                    subject_id=subject_id,
                    action=action,
                    amount=written(amount),
                    set_by_operator=caller.operator,
                )
            )
            (budget,) = await _with_warnings(transaction, await _standing(transaction, same))
        await self._audit.record(caller, "budget.set", f"{_named(budget)}: {action} at {written(amount)}")
        return budget

    async def remove(self, caller: Caller, budget_id: str) -> Budget:
        same = (budgets.c.id == budget_id) & _visible_to(caller)
        async with self._database.transaction(lock=GLOBAL_LOCK) as transaction:
            if not (found := await _standing(transaction, same)):
                raise NOT_FOUND("There is no such budget.")
            _check_may_change(caller, found[0].scope, found[0])
            await transaction.execute(delete(budgets).where(same))
        await self._audit.record(caller, "budget.removed", f"{_named(found[0])}: {found[0].action}")
        return found[0]

    async def sessions_to_stop(self, among: ColumnElement[bool]) -> dict[str, Budget]:
        """The IDs of the awake sessions that are under a used-up `stop` budget, each with that budget."""
        if not await self._database.row(_ANY_STOPS):
            return {}
        payers = (sessions.c.organisation_id, sessions.c.project_id, sessions.c.key_id)
        covered = (budgets.c.organisation_id == sessions.c.organisation_id) & budgets.c.subject_id.in_(payers)
        query = select(budgets.c.id, sessions.c.id.label("session_id")).join_from(budgets, sessions, covered)
        rows = await self._database.rows(query.where(_STOPS, sessions.c.state == State.AWAKE, among))
        if not rows:
            return {}
        async with self._database.snapshot() as connection:
            found = await _standing(connection, budgets.c.id.in_({row.id for row in rows}))
        used_up = {budget.id: budget for budget in found if budget.exceeded}
        return {row.session_id: used_up[row.id] for row in rows if row.id in used_up}


def _bearing_on(account: Account) -> ColumnElement[bool]:
    return budgets.c.subject_id.in_([account.organisation_id, account.project_id, account.key_id])


async def exceeded(connection: AsyncConnection, account: Account) -> list[Budget]:
    return [budget for budget in await _standing(connection, _bearing_on(account)) if budget.exceeded]


async def _with_warnings(connection: AsyncConnection, found: list[Budget]) -> list[Budget]:
    if found:
        history = await PriceHistory.read(connection)
        if not any(Decimal(history.at(meter, now())) for meter in Meter):
            return [each if each.exceeded else replace(each, warnings=(_UNPRICED,)) for each in found]
    return found


def _named(budget: Budget) -> str:
    """Several keys may have one name."""
    return f"{budget.scope} {budget.subject}" + (f" ({budget.subject_id})" if budget.scope == "key" else "")


async def _standing(connection: AsyncConnection, condition: ColumnElement[bool]) -> list[Budget]:
    found = []
    for row in await connection.execute(
        select(budgets).where(condition).order_by(budgets.c.scope, budgets.c.id)
    ):
        narrowed = {} if row.scope == "organisation" else {f"{row.scope}_id": row.subject_id}
        (total,) = await add_up(connection, Selection.this_month(row.organisation_id, **narrowed), "total")
        table = _SUBJECTS[row.scope]
        name = await connection.scalar(select(table.c.name).where(table.c.id == row.subject_id))
        used_up = total.exact_cost >= Fraction(row.amount)
        found.append(
            Budget(
                row.id,
                row.scope,
                row.subject_id,
                str(name),
                row.action,
                Decimal(row.amount),
                total.cost,
                used_up,
                row.set_by_operator,
            )
        )
    return found


def _visible_to(caller: Caller) -> ColumnElement[bool]:
    own = budgets.c.organisation_id == caller.organisation_id
    if caller.governs_organisation:
        return own
    own_keys = select(keys.c.id).where(keys.c.project_id == caller.project_id)
    subject = budgets.c.subject_id
    return own & (subject.in_([caller.organisation_id, caller.project_id]) | subject.in_(own_keys))


def _check_may_change(caller: Caller, scope: BudgetScope, earlier: Row[Any] | Budget | None) -> None:
    caller.require(Scope.ADMIN)
    if earlier and earlier.set_by_operator and not caller.operator:
        raise FORBIDDEN("The server's operator set this budget, and only an operator may change it.")
    if scope == "organisation" and not caller.governs_organisation:
        raise FORBIDDEN("A key with the admin scope governs its own project, not its organisation.")


async def _subject(
    transaction: AsyncConnection, caller: Caller, scope: BudgetScope, given: str | None
) -> str:
    within = (projects.c.organisation_id == caller.organisation_id) & projects.c.erased_at.is_(None)
    if not caller.governs_organisation:
        within &= projects.c.id == caller.project_id
    if scope == "key" and not given:
        raise INVALID_REQUEST("subject_id is required for a key's budget.", param="subject_id")
    query = {
        "organisation": select(projects.c.organisation_id).where(
            projects.c.organisation_id == (given or caller.organisation_id)
        ),
        "project": select(projects.c.id).where(projects.c.id == (given or caller.project_id)),
        "key": select(keys.c.id).join(projects).where(keys.c.id == given, keys.c.parent_id.is_(None)),
    }[scope]
    if found := await transaction.scalar(query.where(within).limit(1)):
        return str(found)
    hint = " A child key spends its parent's budget." if scope == "key" else ""
    raise NOT_FOUND(f"There is no such {scope} here.{hint}", param="subject_id")
