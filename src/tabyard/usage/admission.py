"""Decides whether an organisation may have more browsers awake."""

import structlog
from sqlalchemy import String, bindparam, exists, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.core.errors import ErrorCode
from tabyard.core.settings import MB, Settings
from tabyard.core.states import State
from tabyard.store.tables.accounts import organisations
from tabyard.store.tables.sessions import sessions
from tabyard.store.tables.usage import budgets
from tabyard.usage.budgets import Budget, exceeded
from tabyard.usage.meters import Account

log = structlog.get_logger()

TOO_MANY_SESSIONS = ErrorCode(
    "too_many_sessions", 429, "The organisation has as many sessions awake as it may.", retryable=True
)
PLAN_CAP_REACHED = ErrorCode(
    "plan_cap_reached", 403, "One more browser would pass a cap of the organisation's plan."
)
BUDGET_EXCEEDED = ErrorCode(
    "budget_exceeded", 402, "A budget that blocks or stops is used up for this month."
)
COUNTED = (State.STARTING, State.RESUMING, State.AWAKE)
_RETRY_SECONDS = 5
_ORGANISATION = bindparam("organisation", type_=String)
_LIMITS = (
    select(organisations.c.limits).where(organisations.c.id == _ORGANISATION).with_for_update(key_share=True)
)
_AWAKE = select(func.count(), exists().where(budgets.c.organisation_id == _ORGANISATION)).where(
    sessions.c.organisation_id == _ORGANISATION,
    sessions.c.state.in_(COUNTED),
    sessions.c.provider_kind.is_(None),
)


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
        own = {"organisation": account.organisation_id}
        limits = (await transaction.execute(_LIMITS, own)).scalar_one()
        # A statement of its own, so that it sees what was committed while the first waited for the row.
        awake, has_budgets = (await transaction.execute(_AWAKE, own)).one()
        warnings = self._check_budgets(await exceeded(transaction, account)) if has_budgets else []
        wanted = awake + more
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

    async def check_at_provider(self, transaction: AsyncConnection, account: Account) -> None:
        """The provider bills the session and has limits of its own, so only a `stop` budget refuses it."""
        self._check_budgets([each for each in await exceeded(transaction, account) if each.action == "stop"])

    def _check_budgets(self, used_up: list[Budget]) -> list[str]:
        warnings = []
        for budget in used_up:
            message = budget.used_up(self._settings.currency)
            if budget.action != "warn":
                raise BUDGET_EXCEEDED(message, param=budget.scope)
            log.warning("budget used up", budget=budget.id, scope=budget.scope, subject=budget.subject_id)
            warnings.append(message)
        return warnings
