"""Runs in the database. Every change is conditional on the run being unended, so the first ending stands."""

import json
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Row, insert, select, update
from sqlalchemy.exc import IntegrityError

from tabyard.core.ids import now
from tabyard.runs.model import BROWSER_OWNED, Ending, Run, RunEndReason, RunStatus, RunUsage, Step
from tabyard.store.database import Database
from tabyard.store.keyring import Keyring
from tabyard.store.tables.accounts import keys
from tabyard.store.tables.runs import run_steps, runs

LEASE = timedelta(seconds=30)
_FORMAT = 1
_columns = runs.c
_UNENDED = _columns.lease_until.is_not(None)


class RunRecords:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._database = database
        self._keyring = keyring

    async def add(self, run: Run) -> None:
        """The run owns its browser from here on."""
        values = {name: value for name, value in vars(run).items() if name in _columns} | {
            "task": self._seal(f"{run.id}/task", task=run.task),
            "owned_browser_id": run.browser_id,
            "lease_until": now() + LEASE,
        }
        try:
            async with self._database.transaction() as transaction:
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
        counted = counted.values(step_count=_columns.step_count + 1)
        async with self._database.transaction() as transaction:
            if number := await transaction.scalar(counted.returning(_columns.step_count)):
                content = self._seal(f"{run_id}/steps/{number}", summary=summary, detail=detail)
                step = {"run_id": run_id, "number": number, "kind": kind, "content": content}
                await transaction.execute(insert(run_steps).values(**step, created_at=now()))

    async def add_usage(self, run_id: str, usage: RunUsage) -> None:
        """Also for a run that has just ended, since the tokens were spent."""
        totals = {name: _columns[name] + amount for name, amount in vars(usage).items()}
        async with self._database.transaction() as transaction:
            await transaction.execute(update(runs).where(_columns.id == run_id).values(totals))

    async def set_status(self, run_id: str, status: RunStatus) -> None:
        await self._change([run_id], status=status)

    async def end(self, run_id: str, ending: Ending) -> bool:
        """False if it had ended already."""
        return await self._change(
            [run_id],
            status=ending.reason.status,
            end_reason=ending.reason,
            outcome=self._seal(f"{run_id}/outcome", result=ending.result, error=ending.error),
            owned_browser_id=None,
            lease_until=None,
            ended_at=now(),
        )

    async def renew(self, run_ids: Collection[str]) -> None:
        await self._change(run_ids, lease_until=now() + LEASE)

    async def permitted(self, run_ids: Collection[str]) -> set[str]:
        """Those that have not ended, and whose key still works."""
        working = keys.c.revoked_at.is_(None) & (keys.c.expires_at.is_(None) | (keys.c.expires_at > now()))
        query = select(_columns.id).join(keys, keys.c.id == _columns.key_id)
        rows = await self._database.rows(query.where(_columns.id.in_(run_ids), _UNENDED, working))
        return {row.id for row in rows}

    async def unended(self, lapsed_by: datetime | None = None) -> set[str]:
        wanted = _columns.lease_until < lapsed_by if lapsed_by else _UNENDED
        return {row.id for row in await self._database.rows(select(_columns.id).where(wanted))}

    async def _change(self, run_ids: Collection[str], **values: Any) -> bool:
        change = update(runs).where(_columns.id.in_(run_ids), _UNENDED).values(values)
        async with self._database.transaction() as transaction:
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
        return Run(
            id=row.id,
            project_id=row.project_id,
            key_id=row.key_id,
            status=RunStatus(row.status),
            task=self._unseal(f"{row.id}/task", row.task)["task"],
            browser_id=row.browser_id,
            profile_id=row.profile_id,
            credential_ids=row.credential_ids,
            continue_from=row.continue_from,
            created_at=row.created_at,
            end_reason=row.end_reason and RunEndReason(row.end_reason),
            step_count=row.step_count,
            usage=RunUsage(row.input_tokens, row.output_tokens, row.requests),
            ended_at=row.ended_at,
            **(self._unseal(f"{row.id}/outcome", row.outcome) if row.outcome else {}),
        )
