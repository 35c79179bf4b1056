"""The jobs that watch sessions: deadlines, idleness, checkpoints, and rows that differ from browsers."""

import asyncio
import time
from collections.abc import Coroutine
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import structlog

from tabyard.core.errors import NOT_FOUND, STORE_UNAVAILABLE, TabyardError
from tabyard.core.ids import now
from tabyard.core.jobs import attempt, postponed
from tabyard.core.states import EndReason, State
from tabyard.hosts.commands.state import ReadUnsaved
from tabyard.hosts.protocol import BrowserReport
from tabyard.hosts.providers.host import ProviderHost
from tabyard.hosts.providers.sessions import ProviderSession
from tabyard.sessions.deadlines import (
    Due,
    expiry_reason,
    idle_deadline,
    idleness_allowed,
    last_use,
    what_is_due,
)
from tabyard.sessions.lifecycle import Lifecycle, ending
from tabyard.sessions.locks import SESSION_BUSY
from tabyard.sessions.manager import SessionManager
from tabyard.sessions.model import LIVE, MILLISECOND, Session
from tabyard.sessions.operations import RefreshCredentials, RefreshRules, Step
from tabyard.sessions.records import Records
from tabyard.sessions.starting import Starter
from tabyard.store.sealing import DATA_DAMAGED

log = structlog.get_logger()

_SUMMARY_SECONDS = 1.5
_ARCHIVE_SECONDS = 15
_PROVIDER_ACTIVITY_LAG = timedelta(seconds=1)
_IN_USE = {"idle_seconds": 0, "unattended_seconds": 0}


@dataclass
class _Checkpoints:
    """When a session that recovers from crashes is next looked at, and may next have its files copied."""

    look: float
    archive: float = 0
    failed: bool = False


class Monitor:
    def __init__(
        self,
        records: Records,
        manager: SessionManager,
        lifecycle: Lifecycle,
        starter: Starter,
        providers: ProviderHost,
    ) -> None:
        self._records = records
        self._manager = manager
        self._lifecycle = lifecycle
        self._starter = starter
        self._host = lifecycle.host
        self._providers = providers
        self._checkpoints: dict[str, _Checkpoints] = {}
        self._under_way: set[str] = set()
        self._delivered: dict[str, object] = {}

    async def settle_after_crash(self) -> None:
        """Any session that this node holds as it starts lost its browser with the server."""

        async def settle(session: Session) -> None:
            detail = "The server stopped without warning."
            if session.options.timeout_ms and session.is_overdue(now()) and not session.recovers:
                await self._lifecycle.lose(session, EndReason.TIMEOUT, detail, session.deadline)
            else:
                await self._lifecycle.lose(session, EndReason.NODE_LOST, detail, session.seen_at)

        for session in await self._records.on_this_node():
            await attempt(session.id, self._manager.run(session.id, Step(take=settle)))

    async def check_sessions(self) -> None:
        """Only picks out the sessions that need something, so that one's slow save delays no other."""
        held = await self._records.watched() if self._records.node_id else []
        browsers, at = (await self._host.report()).browsers, now()
        self._lifecycle.gates.close_all(but=browsers.keys() | self._providers.idle_seconds().keys())
        self._checkpoints = {
            each.id: self._checkpoints.get(each.id) or _Checkpoints(time.monotonic() + _SUMMARY_SECONDS)
            for each in held
            if each.recovers and each.state is State.AWAKE
        }
        needy = {each.id for each in held if what_is_due(each, browsers.get(each.id), at)}
        needy |= {each for each, due in self._checkpoints.items() if due.look <= time.monotonic()}
        overdue = await self._records.overdue(but=postponed() | self._under_way)
        for session_id in needy | overdue:
            self._start(session_id, self._check(session_id, overdue=session_id in overdue))
        for session_id in browsers.keys() - {each.id for each in held}:
            self._start(session_id, self._manager.stop_stray_browser(session_id))

    async def check_providers(self) -> None:
        """Keeps sessions and their providers' browsers in step, so that neither outlives the other."""
        for remote in await self._providers.claim_due():
            self._start(remote.label, self._check_at_provider(remote))
        connected = self._providers.idle_seconds()
        await asyncio.gather(
            *(
                attempt(each, self._check_use(each, connected[each]))
                for each in connected.keys() - postponed()
            )
        )

    async def catch_up(self) -> None:
        """Delivers the rules and credentials whose change never reached this machine."""
        earlier, self._delivered = self._delivered, {}

        async def deliver(session: Session) -> None:
            latest = await self._starter.routing.of(session), await self._starter.credentials.of(session)
            if earlier.get(session.id) != latest:
                await self._manager.run(session.id, RefreshRules())
                await self._manager.run(session.id, RefreshCredentials())
            self._delivered[session.id] = latest

        for session in await self._records.on_this_node():
            if session.state in LIVE and session.is_listed:
                await attempt(session.id, deliver(session))

    def _start(self, item: str, work: Coroutine[Any, Any, object]) -> None:
        if item in self._under_way or item in postponed():
            work.close()
            return
        self._under_way.add(item)
        task = self._lifecycle.tasks.spawn(attempt(item, work))
        task.add_done_callback(lambda _: self._under_way.remove(item))

    async def _check(self, session_id: str, *, overdue: bool) -> None:
        try:
            await self._manager.run(session_id, Step(take=self._do_what_is_due))
        except TabyardError as error:
            if overdue and error.kind is DATA_DAMAGED:  # It cannot be ended, but its browser must not stay.
                await self._host.stop(session_id, "The session's time is up.")
            if error.kind not in (SESSION_BUSY, NOT_FOUND):  # Another machine or call was first.
                raise

    async def _do_what_is_due(self, session: Session) -> None:
        lifecycle, idle, at = self._lifecycle, session.options.idle, now()
        browser = await self._browser_of(session)
        needed = what_is_due(session, browser, at)
        if await self._was_used_by_run(session, idleness_allowed(session, needed)):
            return
        match needed:
            case Due.ABANDON_START:
                await lifecycle.lose(session, EndReason.NODE_LOST, "The browser did not start.")
            case Due.SETTLE_LOST_BROWSER:
                await lifecycle.lose(session, EndReason.BROWSER_CRASHED, "The browser was lost.")
            case Due.RECORD_ACTIVITY if browser and idle:
                used = last_use(browser, at)
                await self._records.change(session, last_active_at=used, deadline=idle_deadline(idle, used))
            case Due.EXPIRE:
                await lifecycle.end(session, expiry_reason(session))
            case Due.END_INACTIVE:
                await lifecycle.end(session, EndReason.INACTIVITY_TIMEOUT)
            case Due.HIBERNATE_INACTIVE:
                await lifecycle.hibernate(session, "Its inactivityTimeout passed.")
            case Due.CLOSE_QUIET_LINKS if idle:
                await self._host.close_quiet_links(session.id, idle.connection_idle_seconds)
            case Due.SLEEP if idle:
                await lifecycle.sleep(session, f"Nobody used it for {idle.sleep_after_seconds} s.")
            case None if browser and not browser.lost and session.state is State.AWAKE:
                if (due := self._checkpoints.get(session.id)) and due.look <= time.monotonic():
                    await self._checkpoint(session, due)

    async def _was_used_by_run(self, session: Session, allowed: timedelta | None) -> bool:
        """A run uses its browser until it ends, also while it only waits for its model."""
        used = await self._records.last_run_in(session.id) if allowed else None
        if not (allowed and used and used + allowed > now()):
            return False
        if session.options.idle:
            await self._records.change(session, last_active_at=used, deadline=used + allowed)
        return True

    async def _browser_of(self, session: Session) -> BrowserReport | None:
        """A command that is on its way to the browser counts as a use, so idleness never interrupts one."""
        browser = (await self._host.report()).browsers.get(session.id)
        busy = self._lifecycle.gates.of(session.id).is_busy
        return browser.model_copy(update=_IN_USE) if browser and busy else browser

    async def _checkpoint(self, session: Session, due: _Checkpoints) -> None:
        try:
            unsaved = await self._host.perform(session.id, ReadUnsaved())
            archive = due.failed or (unsaved.archive and time.monotonic() >= due.archive)
            if unsaved.summary or archive:
                # The host counts changes from its own save, whether or not the row comes to refer to it.
                due.failed = True
                await self._lifecycle.checkpoint(session, archive=archive)
                due.failed = False
            if archive:
                due.archive = time.monotonic() + _ARCHIVE_SECONDS
        except TabyardError as error:  # Not the session's failure, which would put off its deadlines too.
            if error.kind is STORE_UNAVAILABLE:
                await attempt(f"warn {session.id}", self._lifecycle.after_failed_checkpoint(session, error))
            else:
                log.warning("no checkpoint", session=session.id, reason=error.message)
        finally:
            due.look = time.monotonic() + _SUMMARY_SECONDS

    async def _check_at_provider(self, remote: ProviderSession) -> None:
        session = await self._records.get(remote.session_id) if remote.wanted else None
        if session is None or session.state is State.ENDED or remote.remote is None:
            await self._providers.release(remote)
        elif session.state is State.AWAKE and (reason := await self._providers.ending(remote)):
            await self._end(session, reason, "The provider ended it.")

    async def _check_use(self, session_id: str, idle_seconds: float) -> None:
        session, gates = await self._records.get(session_id), self._lifecycle.gates
        if session is None or session.state is State.ENDED:  # Another process ended it.
            if session and session.end_reason:
                await gates.close(session_id).finish(0, ending(session.end_reason))
            await self._providers.drop(session_id, "The session ended.")
            return
        await self._providers.keep_listening(session_id)
        if session.lifetime.times_inactivity_itself and (allowed := session.options.inactivity_ms):
            # Several processes may be connected, so each adds what it has seen to the row.
            used_at = now() - timedelta(seconds=0 if gates.of(session_id).is_busy else idle_seconds)
            if used_at - session.last_active_at > _PROVIDER_ACTIVITY_LAG:
                await self._records.note_activity(session_id, used_at)
            elif now() - max(used_at, session.last_active_at) >= allowed * MILLISECOND:
                if await self._was_used_by_run(session, allowed * MILLISECOND):
                    return
                self._start(session_id, self._end(session, EndReason.INACTIVITY_TIMEOUT, None))

    async def _end(self, session: Session, reason: EndReason, detail: str | None) -> None:
        await self._manager.run(session.id, Step(take=lambda now: self._lifecycle.end(now, reason, detail)))
