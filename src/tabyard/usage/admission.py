"""Decides whether an organisation may have more browsers awake."""

import structlog
from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.core.errors import ErrorCode
from tabyard.core.settings import MB, Settings
from tabyard.core.states import State
from tabyard.store.tables.accounts import organisations
from tabyard.store.tables.sessions import sessions
from tabyard.usage.budgets import exceeded
from tabyard.usage.meters import Account, written

log = structlog.get_logger()

TOO_MANY_SESSIONS = ErrorCode(
    "too_many_sessions", 429, "The organisation has as many sessions awake as it may.", retryable=True
)
PLAN_CAP_REACHED = ErrorCode(
    "plan_cap_reached", 403, "One more browser would pass a cap of the organisation's plan."
)
BUDGET_EXCEEDED = ErrorCode("budget_exceeded", 402, "A budget that blocks is used up for this month.")
COUNTED = (State.STARTING, State.RESUMING, State.AWAKE)
_RETRY_SECONDS = 5


class Admission:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._each = {
            "instances": 1,
            "vcpus": settings.session_vcpus,
            "memory_bytes": settings.session_memory_mb * MB,
        }

    async def check(self, transaction: AsyncConnection, account: Account, more: int) -> list[str]:
        """Raises, or answers the warnings. Racing requests queue on the organisation's row."""
        own = select(organisations.c.limits).where(organisations.c.id == account.organisation_id)
        limits = (await transaction.execute(own.with_for_update(key_share=True))).scalar_one()
        warnings = await self._check_budgets(transaction, account)
        awake = select(func.count()).where(
            sessions.c.organisation_id == account.organisation_id,
            sessions.c.state.in_(COUNTED),
            sessions.c.provider_kind.is_(None),
        )
        wanted = (await transaction.execute(awake)).scalar_one() + more
        for cap, each in self._each.items():
            if cap in limits and wanted * each > limits[cap]:
                raise PLAN_CAP_REACHED(
                    f"This organisation's plan caps {cap} at {limits[cap]}, and a browser counts for {each}. "
                    "Release one, or put one to sleep.",
                    param=cap,
                )
        if wanted > (most := limits.get("max_sessions", self._settings.max_sessions)):
            raise TOO_MANY_SESSIONS(
                f"This organisation may have {most} sessions awake. Release one first.",
                retry_after=_RETRY_SECONDS,
            )
        return warnings

    async def _check_budgets(self, transaction: AsyncConnection, account: Account) -> list[str]:
        warnings = []
        for budget in await exceeded(transaction, account):
            amount = f"{written(budget.amount)} {self._settings.currency}"
            message = (
                f"The {budget.scope} {budget.subject} has used up its budget of {amount} for this month."
            )
            if budget.action == "block":
                raise BUDGET_EXCEEDED(message, param=budget.scope)
            log.warning("budget used up", budget=budget.id, scope=budget.scope, subject=budget.subject_id)
            warnings.append(message)
        return warnings
