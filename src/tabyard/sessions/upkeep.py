"""Acts on deadlines and idleness, and repairs differences between the records and the real browsers."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from datetime import timedelta

import structlog

from tabyard.core.errors import STORE_UNAVAILABLE, TabyardError
from tabyard.core.ids import now
from tabyard.core.states import EndReason, State
from tabyard.hosts.protocol import BrowserReport, Machine
from tabyard.sessions.checkpoints import Checkpoints
from tabyard.sessions.clocks import idle_deadline
from tabyard.sessions.lifecycle import Lifecycle
from tabyard.sessions.model import LIVE, Face, Session
from tabyard.sessions.records import Records
from tabyard.sessions.turns import SESSION_BUSY

log = structlog.get_logger()

UPKEEP_SECONDS = 0.5
_SEEN_SECONDS = 5
_ACTIVITY_LAG = timedelta(seconds=10)
_SAVES_AT_ONCE = 4
_DRAIN_OUTAGE_SECONDS = 20
Chore = Callable[[], Awaitable[object]]


class Upkeep:
    def __init__(self, records: Records, host: Machine, lifecycle: Lifecycle) -> None:
        self._records = records
        self._host = host
        self._lifecycle = lifecycle
        self._checkpoints = Checkpoints(host, lifecycle)
        self._next_seen = 0.0
        self._tending: set[str] = set()

    async def settle_after_crash(self) -> None:
        """Any session that this node holds as it starts lost its browser with the server."""
        detail = "The server stopped without warning."
        for session in await self._records.on_this_node():
            if session.options.timeout_ms and _is_overdue(session) and not session.recovers:
                await self._lifecycle.lose(session, EndReason.TIMEOUT, detail, session.deadline)
            else:
                await self._lifecycle.lose(session, EndReason.NODE_LOST, detail, session.seen_at)

    async def hibernate_all(self) -> None:
        at_once, patience = asyncio.Semaphore(_SAVES_AT_ONCE), time.monotonic() + _DRAIN_OUTAGE_SECONDS

        async def put_away(session: Session) -> None:
            try:
                if session.is_listed:
                    await self._lifecycle.hibernate(session, "The server was stopped.")
                    return
            except TabyardError as error:
                if error.kind is STORE_UNAVAILABLE and time.monotonic() < patience:
                    return
                log.error("session not hibernated", session=session.id, reason=error.message)
            await self._lifecycle.lose(session, EndReason.NODE_LOST, "The server was stopped.")

        async def in_turn(session: Session) -> None:
            async with at_once:
                await self._lifecycle.in_turn(session.id, put_away)

        if self._records.draining or not self._records.node_id:
            return
        self._records.draining = True
        while True:
            is_last = time.monotonic() >= patience
            with contextlib.suppress(TabyardError):
                await asyncio.gather(
                    *map(in_turn, await self._records.on_this_node()), return_exceptions=True
                )
                is_last = is_last or not await self._records.on_this_node()
            if is_last:
                return
            await asyncio.sleep(UPKEEP_SECONDS)

    async def step(self) -> None:
        """Only picks out the sessions that need something, so that one's slow save delays no other."""
        held = await self._records.watched() if self._records.node_id else []
        browsers = (await self._host.report()).browsers
        self._checkpoints.keep_only({session.id for session in held if session.state is State.AWAKE})
        needy = {session.id for session in held if self._chore(session, browsers.get(session.id))}
        needy |= {session.id for session in await self._records.due()}
        needy |= browsers.keys() - {session.id for session in held}
        for session_id in needy - self._tending:
            self._tending.add(session_id)
            self._lifecycle.tasks.spawn(self._tend(session_id))
        if held and time.monotonic() > self._next_seen:
            self._next_seen = time.monotonic() + _SEEN_SECONDS
            await self._records.mark_seen()

    async def _tend(self, session_id: str) -> None:
        try:
            async with self._lifecycle.turns.take(session_id):
                session = await self._records.get(session_id)
                browser = (await self._host.report()).browsers.get(session_id)
                if session and self._lifecycle.is_elsewhere(session):
                    session = None
                if browser and not (session and session.node_id):
                    await self._host.stop(session_id, "The session ended.")
                elif session and (chore := self._chore(session, browser)):
                    await chore()
        except TabyardError as error:
            if error.kind is not SESSION_BUSY:  # Another machine was first.
                log.warning("session not tended", session=session_id, reason=error.message)
        finally:
            self._tending.remove(session_id)

    def _chore(self, session: Session, browser: BrowserReport | None) -> Chore | None:
        lifecycle, options = self._lifecycle, session.options
        if (
            session.state is State.RESUMING
        ):  # Whoever resumes it has its turn, so this runs only if they failed.
            return lambda: self._expire(session)
        if session.state not in LIVE or session.provider:
            return (lambda: self._expire(session)) if _is_overdue(session) else None
        if browser is None:
            return lambda: lifecycle.lose(session, EndReason.BROWSER_CRASHED, "The browser was lost.")
        if browser.lost:
            return None
        if session.state is State.AWAKE and (chore := self._note_activity(session, browser)):
            return chore
        if _is_overdue(session):
            return lambda: self._expire(session)
        if options.inactivity_ms is not None and browser.idle_seconds * 1000 >= options.inactivity_ms:
            return lambda: self._retire(session)
        if (idle := options.idle) and browser.quiet_link_seconds >= idle.connection_idle_seconds:
            return lambda: self._host.close_quiet_links(session.id, idle.connection_idle_seconds)
        if session.state is State.AWAKE and idle and browser.unattended_seconds >= idle.sleep_after_seconds:
            return lambda: lifecycle.sleep(session, f"Nobody used it for {idle.sleep_after_seconds} s.")
        if session.state is State.AWAKE and self._checkpoints.is_due(session):
            return lambda: self._checkpoints.take(session)
        return None

    def _note_activity(self, session: Session, browser: BrowserReport) -> Chore | None:
        """Records use now and then, and always before idleness would end the session."""
        if not (idle := session.options.idle):
            return None
        active_at = now() - timedelta(seconds=browser.unattended_seconds)
        deadline = idle_deadline(idle, active_at)
        reprieved = _is_overdue(session) and deadline and deadline > now()
        if reprieved or active_at - session.last_active_at > _ACTIVITY_LAG:
            return lambda: self._records.change(session, last_active_at=active_at, deadline=deadline)
        return None

    async def _expire(self, session: Session) -> None:
        if not session.is_listed or session.state is State.RESUMING:
            await self._lifecycle.lose(session, EndReason.NODE_LOST, "The browser did not start.")
        elif session.options.idle:
            await self._lifecycle.end(session, EndReason.INACTIVITY_TIMEOUT)
        else:
            timed_out = session.state in LIVE or session.face is Face.TOOLS
            reason = EndReason.TIMEOUT if timed_out else EndReason.HIBERNATION_EXPIRED
            await self._lifecycle.end(session, reason)

    async def _retire(self, session: Session) -> None:
        if session.options.on_inactive == "hibernate":
            await self._lifecycle.hibernate(session, "Its inactivityTimeout passed.")
        else:
            await self._lifecycle.end(session, EndReason.INACTIVITY_TIMEOUT)


def _is_overdue(session: Session) -> bool:
    return session.deadline is not None and session.deadline <= now()
