"""Stops the awake sessions whose `stop` budget is used up, in the way that loses least."""

from datetime import datetime, timedelta

import structlog
from sqlalchemy import false

from tabyard.core.errors import NOT_FOUND, TabyardError
from tabyard.core.ids import now
from tabyard.core.jobs import attempt, postponed
from tabyard.core.settings import Role, Settings
from tabyard.core.states import EndReason, State
from tabyard.sessions.lifecycle import Lifecycle
from tabyard.sessions.locks import SESSION_BUSY
from tabyard.sessions.manager import SessionManager
from tabyard.sessions.model import Api, Clock, Session
from tabyard.sessions.operations import Step
from tabyard.sessions.records import Records
from tabyard.store.tables.sessions import sessions
from tabyard.usage.admission import BUDGET_EXCEEDED
from tabyard.usage.budgets import Budget, Budgets

log = structlog.get_logger()


class BudgetStops:
    def __init__(
        self,
        budgets: Budgets,
        records: Records,
        manager: SessionManager,
        lifecycle: Lifecycle,
        settings: Settings,
    ) -> None:
        self._budgets = budgets
        self._records = records
        self._manager = manager
        self._lifecycle = lifecycle
        self._settings = settings
        self._under_way: set[str] = set()

    async def check(self) -> None:
        """A node sees to its own sessions, and a gateway to those at providers. Each gets a task."""
        ours = sessions.c.node_id == self._records.node_id if self._records.node_id else false()
        if self._settings.role is not Role.NODE:
            ours |= sessions.c.provider_kind.is_not(None)
        # A temporary session ends with its one call.
        due = await self._budgets.sessions_to_stop(ours & (sessions.c.face != Api.QUICK))
        for session_id in due.keys() - self._under_way - postponed():
            self._under_way.add(session_id)
            self._lifecycle.tasks.spawn(attempt(session_id, self._stop(session_id, due[session_id])))

    async def _stop(self, session_id: str, budget: Budget) -> None:
        why = budget.used_up(self._settings.currency)
        try:
            await self._manager.run(session_id, Step(take=lambda session: self._stop_locked(session, why)))
        except TabyardError as error:
            if error.kind not in (SESSION_BUSY, NOT_FOUND):  # Another machine or call was first.
                raise
        finally:
            self._under_way.remove(session_id)

    async def _stop_locked(self, session: Session, why: str) -> None:
        if session.state is not State.AWAKE:
            return
        log.warning("session stopped by a budget", reason=why)
        if session.provider:
            await self._lifecycle.end(session, EndReason.BUDGET_EXCEEDED, why)
            return
        self._lifecycle.gates.close(session.id).interrupt(BUDGET_EXCEEDED(why))
        try:
            session = await self._lifecycle.hibernate(session, why)
        except TabyardError as error:
            # Asleep, it costs nothing and keeps its logins.
            await self._lifecycle.sleep(session, f"{why} It could not be hibernated: {error.message}")
            return
        # It must not expire while it cannot be resumed. One that only waited to save has ended instead.
        if session.state is State.HIBERNATED and session.lifetime.clock is Clock.LIVE_TIME:
            kept = timedelta(seconds=self._settings.hibernation_seconds)
            await self._records.change(session, deadline=_start_of_next_month() + kept)


def _start_of_next_month() -> datetime:
    first = now().replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    return (first + timedelta(days=31)).replace(day=1)
