"""Handoffs, in which a person takes over a session from its agent."""

import asyncio
import contextlib
import dataclasses
import time
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum

from sqlalchemy import delete, select, update

from tabyard.accounts.callers import Caller
from tabyard.core.errors import NOT_AVAILABLE, TabyardError
from tabyard.core.ids import new_id, now
from tabyard.core.jobs import attempt
from tabyard.core.settings import Settings
from tabyard.core.states import State
from tabyard.hosts.commands.view import KeepAlive
from tabyard.sessions.model import LIVE, Session, handoff_pending, require_unended
from tabyard.sessions.records import handoff_is_pending
from tabyard.sessions.service import Sessions
from tabyard.store.database import Database, upsert
from tabyard.store.keyring import Keyring
from tabyard.store.tables.handoffs import handoffs
from tabyard.store.tables.sessions import sessions

_POLL_SECONDS = 0.25
_KEPT = timedelta(days=7)
_columns = handoffs.c


class HandoffState(StrEnum):
    PENDING = "pending"
    DONE = "done"
    CANCELLED = "cancelled"  # Also when another took its place, or its session ended.
    EXPIRED = "expired"


@dataclass(frozen=True)
class Handoff:
    id: str
    session_id: str
    state: HandoffState
    reason: str = field(repr=False)
    expires_at: datetime


class Handoffs:
    def __init__(self, database: Database, keyring: Keyring, sessions: Sessions, settings: Settings) -> None:
        self._database = database
        self._keyring = keyring
        self._sessions = sessions
        self._settings = settings

    async def begin(self, session: Session, reason: str, seconds: int | None = None) -> Handoff:
        """Hand the session to a person, and stop whatever its agent is doing or has queued.

        It takes the place of any earlier handoff, and lasts no longer than the session's timeout.
        """
        if not require_unended(session).options.interactive:
            raise NOT_AVAILABLE("handoff is not available: the session has debugConfig.interactive false.")
        expires_at = now() + timedelta(seconds=seconds or self._settings.handoff_seconds)
        if session.options.timeout_ms and session.deadline:
            expires_at = min(expires_at, session.deadline)
        handoff = Handoff(new_id("handoff"), session.id, HandoffState.PENDING, reason, expires_at)
        values = {
            "id": handoff.id,
            "reason": self._keyring.seal(reason.encode(errors="replace"), _binding(session.id)),
            "outcome": None,
            "created_at": now(),
            "expires_at": expires_at,
        }
        async with self._database.transaction(lock=None) as transaction:
            await upsert(transaction, handoffs, values | {"session_id": session.id}, **values)
        await self._sessions.interrupt_agent(session)
        await self._keep_alive(session)
        return handoff

    def bare_path(self, session: Session, handoff: Handoff) -> str:
        return self._sessions.addresses.bare_handoff_path(session, handoff.id)

    def path(self, caller: Caller, session: Session, handoff: Handoff) -> str:
        """The interactive link, which works while the handoff is pending. Show it only with `Scope.URL`."""
        return self._sessions.addresses.given_to(caller, self.bare_path(session, handoff))

    async def latest(self, session: Session) -> Handoff | None:
        row = await self._database.row(select(handoffs).where(_columns.session_id == session.id))
        if row is None:
            return None
        state = HandoffState(row.outcome or ("pending" if row.expires_at > now() else "expired"))
        if state is HandoffState.PENDING and session.state is State.ENDED:
            state = HandoffState.CANCELLED
        reason = self._keyring.unseal(row.reason, _binding(session.id)).decode()
        return Handoff(row.id, session.id, state, reason, row.expires_at)

    async def current(self, session: Session) -> Handoff | None:
        """The pending handoff, if there is one."""
        handoff = await self.latest(session)
        return handoff if handoff and handoff.state is HandoffState.PENDING else None

    async def waiting_in(self, project_id: str) -> frozenset[str]:
        """The IDs of the project's sessions that wait for a person."""
        its = select(sessions.c.project_id).where(
            sessions.c.id == _columns.session_id, sessions.c.ended_at.is_(None)
        )
        query = select(_columns.session_id).where(handoff_is_pending(), its.scalar_subquery() == project_id)
        return frozenset(row.session_id for row in await self._database.rows(query))

    async def require_none(self, session: Session) -> None:
        if await self.current(session):
            raise handoff_pending()

    async def wait(self, handoff: Handoff, seconds: float) -> Handoff:
        """The handoff once it is over, or still pending after `seconds`. Waiting counts as activity."""
        deadline = time.monotonic() + seconds
        while True:
            session = await self._sessions.addresses.session(handoff.session_id)
            latest = await self.latest(session) if session else None
            if session is None or latest is None or latest.id != handoff.id:
                return dataclasses.replace(handoff, state=HandoffState.CANCELLED)
            if latest.state is not HandoffState.PENDING or time.monotonic() >= deadline:
                return latest
            await self._keep_alive(session)
            await asyncio.sleep(_POLL_SECONDS)

    async def finish(self, handoff: Handoff) -> bool:
        """The person is done. False if it was over already."""
        return await self._settle(handoff, HandoffState.DONE)

    async def cancel(self, handoff: Handoff) -> bool:
        """The agent takes the browser back. False if it was over already."""
        return await self._settle(handoff, HandoffState.CANCELLED)

    async def sweep(self) -> None:
        """Also keeps a session from ending as idle while its person is on the way."""

        async def keep_alive(session_id: str) -> None:
            if session := await self._sessions.addresses.session(session_id):
                await self._keep_alive(session)

        for row in await self._database.rows(select(_columns.session_id).where(handoff_is_pending())):
            await attempt(row.session_id, keep_alive(row.session_id))
        async with self._database.transaction(lock=None) as transaction:
            await transaction.execute(delete(handoffs).where(_columns.expires_at < now() - _KEPT))

    async def _settle(self, handoff: Handoff, outcome: HandoffState) -> bool:
        same = (_columns.session_id == handoff.session_id, _columns.id == handoff.id, handoff_is_pending())
        async with self._database.transaction(lock=None) as transaction:
            changed = await transaction.execute(update(handoffs).where(*same).values(outcome=outcome.value))
        if changed.rowcount:
            self._sessions.connections.cut(handoff.id, "The handoff is over.")
        return bool(changed.rowcount)

    async def _keep_alive(self, session: Session) -> None:
        if session.state in LIVE:
            with contextlib.suppress(TabyardError):  # It has just given up its browser.
                await self._sessions.perform(session, KeepAlive())


def _binding(session_id: str) -> str:
    return f"handoffs/{session_id}"
