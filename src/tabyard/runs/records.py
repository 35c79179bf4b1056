"""Reads and writes runs' rows. A change applies only to an unended run, so the first ending stands."""

import json
from collections.abc import Collection
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from sqlalchemy import Row, insert, select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.accounts.keys import working
from tabyard.core.ids import now
from tabyard.runs.model import BROWSER_OWNED, Ending, Run, RunEndReason, RunRequest, RunStatus, RunUsage, Step
from tabyard.runs.usernames import named_in
from tabyard.store.database import Database
from tabyard.store.keyring import Keyring
from tabyard.store.tables.accounts import keys
from tabyard.store.tables.runs import run_steps, runs
from tabyard.usage.admission import BUDGET_EXCEEDED
from tabyard.usage.budgets import exceeded
from tabyard.usage.ledger import charge
from tabyard.usage.meters import Account, Meter, cost, money, written
from tabyard.usage.prices import PriceHistory

LEASE = timedelta(seconds=30)
_FORMAT = 1
_TOKENS = (Meter.INPUT_TOKENS, Meter.OUTPUT_TOKENS)
_columns = runs.c
_UNENDED = _columns.lease_until.is_not(None)


class RunRecords:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._database = database
        self._keyring = keyring

    async def add(self, run: Run) -> None:
        """The run owns its browser from here on."""
        options = {name: value for name, value in vars(run.request).items() if name != "task"}
        values = {name: value for name, value in vars(run).items() if name in _columns} | {
            "task": self._seal(f"{run.id}/task", task=run.task),
            "request": self._seal(f"{run.id}/request", options=options, usernames=run.usernames),
            "token_cost": written(run.token_cost),
            "owned_browser_id": run.browser_id,
            "lease_until": now() + LEASE,
        }
        try:
            async with self._database.transaction(lock=None) as transaction:
                await transaction.execute(insert(runs), values)
        except IntegrityError:
            raise BROWSER_OWNED(f"Another run has just taken browser {run.browser_id}.") from None

    async def get(self, run_id: str) -> Run | None:
        row = await self._database.row(select(runs).where(_columns.id == run_id))
        return self._run(row) if row else None

    async def page(
        self, project_id: str, status: RunStatus | None, after: Run | None, limit: int
    ) -> list[Run]:
        query = select(runs).where(_columns.project_id == project_id)
        if status:
            query = query.where(_columns.status == status)
        if after:
            tied = (_columns.created_at == after.created_at) & (_columns.id < after.id)
            query = query.where((_columns.created_at < after.created_at) | tied)
        query = query.order_by(_columns.created_at.desc(), _columns.id.desc()).limit(limit)
        return [self._run(row) for row in await self._database.rows(query)]

    async def owner_of(self, session_id: str) -> str | None:
        row = await self._database.row(select(_columns.id).where(_columns.owned_browser_id == session_id))
        return row.id if row else None

    async def steps(self, run_id: str, after: int) -> list[Step]:
        query = select(run_steps).where(run_steps.c.run_id == run_id, run_steps.c.number > after)
        steps = []
        for row in await self._database.rows(query.order_by(run_steps.c.number)):
            content = self._unseal(f"{run_id}/steps/{row.number}", row.content)
            steps.append(Step(row.number, row.kind, content["summary"], content["detail"], row.created_at))
        return steps

    async def add_step(self, run_id: str, kind: str, summary: str, detail: dict[str, Any]) -> None:
        counted = update(runs).where(_columns.id == run_id, _UNENDED)
        counted, moment = counted.values(step_count=_columns.step_count + 1), now()

        async def add(transaction: AsyncConnection) -> None:
            if number := await transaction.scalar(counted.returning(_columns.step_count)):
                content = self._seal(f"{run_id}/steps/{number}", summary=summary, detail=detail)
                step = {"run_id": run_id, "number": number, "kind": kind, "content": content}
                await transaction.execute(insert(run_steps).values(**step, created_at=moment))

        await self._database.record("run step", add, order=run_id)

    async def add_usage(self, run_id: str, account: Account, usage: RunUsage) -> None:
        """Adds to a run's usage, and charges its tokens.

        This holds also for a run that has just ended, since the tokens were spent.
        """
        own, moment = update(runs).where(_columns.id == run_id), now()
        totals = {name: _columns[name] + amount for name, amount in vars(usage).items()}
        tokens = dict(zip(_TOKENS, (usage.input_tokens, usage.output_tokens), strict=True))

        async def add(transaction: AsyncConnection) -> None:
            so_far = await transaction.scalar(own.values(totals).returning(_columns.token_cost))
            prices = await PriceHistory.read(transaction)
            if more := sum(cost(meter, count, prices.at(meter, moment)) for meter, count in tokens.items()):
                await transaction.execute(own.values(token_cost=written(Decimal(so_far or 0) + money(more))))
            await charge(transaction, account, tokens, moment)

        await self._database.record("run usage", add, order=run_id)

    async def require_budget(self, account: Account) -> None:
        """Tokens that have a price may not be spent past a budget."""
        async with self._database.snapshot() as connection:
            prices = await PriceHistory.read(connection)
            are_priced = any(Decimal(prices.at(meter, now())) for meter in _TOKENS)
            for budget in await exceeded(connection, account) if are_priced else ():
                if budget.action != "warn":
                    message = f"The {budget.scope} {budget.subject} has used up its budget for this month."
                    raise BUDGET_EXCEEDED(message, param=budget.scope)

    async def set_warnings(self, run_id: str, warnings: list[str]) -> None:
        change = update(runs).where(_columns.id == run_id, _UNENDED).values(warnings=warnings)
        await self._database.record("run warnings", change, order=run_id)

    async def set_status(self, run_id: str, status: RunStatus) -> None:
        change = update(runs).where(_columns.id == run_id, _UNENDED).values(status=status)
        await self._database.record("run status", change, order=run_id)

    async def end(self, run_id: str, ending: Ending) -> bool:
        """Ends a run. False if it had ended already."""
        return await self._change(
            [run_id],
            status=ending.reason.status,
            end_reason=ending.reason,
            task_done=ending.task_done,
            outcome=self._seal(f"{run_id}/outcome", result=ending.result, error=ending.error),
            owned_browser_id=None,
            lease_until=None,
            ended_at=now(),
        )

    async def renew(self, run_ids: Collection[str]) -> None:
        await self._change(run_ids, lease_until=now() + LEASE)

    async def permitted(self, run_ids: Collection[str]) -> set[str]:
        """Those that have not ended, and whose key still works."""
        query = select(_columns.id).join(keys, keys.c.id == _columns.key_id)
        rows = await self._database.rows(query.where(_columns.id.in_(run_ids), _UNENDED, working()))
        return {row.id for row in rows}

    async def unended(self, lapsed_by: datetime | None = None) -> set[str]:
        wanted = _columns.lease_until < lapsed_by if lapsed_by else _UNENDED
        return {row.id for row in await self._database.rows(select(_columns.id).where(wanted))}

    async def _change(self, run_ids: Collection[str], **values: Any) -> bool:
        change = update(runs).where(_columns.id.in_(run_ids), _UNENDED).values(values)
        async with self._database.transaction(lock=None) as transaction:
            return bool((await transaction.execute(change)).rowcount)

    def _seal(self, binding: str, **content: Any) -> bytes:
        # A page or a model may write half a character, which no answer could carry.
        plain = json.dumps({"version": _FORMAT, **content}, ensure_ascii=False).encode(errors="replace")
        return self._keyring.seal(plain, f"runs/{binding}")

    def _unseal(self, binding: str, sealed: bytes) -> dict[str, Any]:
        content: dict[str, Any] = json.loads(self._keyring.unseal(sealed, f"runs/{binding}"))
        if content.pop("version") != _FORMAT:
            raise ValueError(f"runs/{binding} was written by a newer Tabyard.")
        return content

    def _run(self, row: Row[Any]) -> Run:
        task = self._unseal(f"{row.id}/task", row.task)["task"]
        if row.request:
            asked = self._unseal(f"{row.id}/request", row.request)
        else:  # Release 0.1.0 kept only this much of it.
            options = {name: getattr(row, name) for name in ("profile_id", "credential_ids", "continue_from")}
            asked = {"options": options, "usernames": named_in(task)}
        return Run(
            id=row.id,
            project_id=row.project_id,
            key_id=row.key_id,
            status=RunStatus(row.status),
            task=task,
            browser_id=row.browser_id,
            profile_id=row.profile_id,
            credential_ids=row.credential_ids,
            continue_from=row.continue_from,
            created_at=row.created_at,
            request=RunRequest(task, **asked["options"]),
            usernames=asked["usernames"],
            task_done=row.task_done,
            warnings=row.warnings or [],
            token_cost=Decimal(row.token_cost or 0),
            end_reason=row.end_reason and RunEndReason(row.end_reason),
            step_count=row.step_count,
            usage=RunUsage(row.input_tokens, row.output_tokens, row.requests),
            ended_at=row.ended_at,
            **(self._unseal(f"{row.id}/outcome", row.outcome) if row.outcome else {}),
        )
