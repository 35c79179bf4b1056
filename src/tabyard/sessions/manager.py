"""Carries out every operation on the sessions of this machine, and alone holds their locks."""

import asyncio
import contextlib
import functools
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any, cast

import structlog

from tabyard.accounts.callers import Caller
from tabyard.core.disk import DiskFull
from tabyard.core.errors import (
    INTERRUPTED,
    INVALID_LINK,
    INVALID_REQUEST,
    NOT_FOUND,
    STORE_UNAVAILABLE,
    ErrorCode,
    TabyardError,
)
from tabyard.core.jobs import attempt
from tabyard.core.logs import log_about, log_scope
from tabyard.core.states import EndReason, State
from tabyard.hosts.protocol import BrowserGone, Host, Link, R
from tabyard.sessions import operations as ops
from tabyard.sessions.access import Connections, new_salt
from tabyard.sessions.credentials import check_may_intercept
from tabyard.sessions.deadlines import idle_deadline
from tabyard.sessions.gates import Call
from tabyard.sessions.lifecycle import Lifecycle, ending
from tabyard.sessions.locks import SESSION_BUSY, Locks
from tabyard.sessions.model import (
    LIVE,
    Session,
    SessionRequest,
    handoff_pending,
    require_undamaged,
    require_unended,
)
from tabyard.sessions.records import Records, no_capacity
from tabyard.sessions.requests import require_local_browser
from tabyard.sessions.starting import Starter

log = structlog.get_logger()

SESSION_HIBERNATED = ErrorCode("session_hibernated", 409, "The call needs a browser, and resumes none.")
_ATTEMPTS = 3
_SAVES_AT_ONCE = 4
_DRAIN_OUTAGE_SECONDS = 20
_POLL_SECONDS = 0.05
_STOPPED = "The server was stopped."
_REPLACED = "The session's addresses were replaced."


@dataclass(frozen=True)
class Access:
    """What let a client in. Its connection lasts no longer than that key, or else those addresses."""

    key_id: str | None
    link_salt: str
    bidi: bool = False
    """It speaks WebDriver BiDi, and not CDP."""


class SessionManager:
    """One in each process. A gateway's has no browsers, and sees to the sessions that no node holds."""

    def __init__(self, records: Records, lifecycle: Lifecycle, starter: Starter) -> None:
        self.connections = Connections()
        self._records = records
        self._lifecycle = lifecycle
        self._starter = starter
        self._gates = lifecycle.gates
        self._locks = Locks()
        self._provider_links: dict[Link, Session] = {}
        starter.hibernate_a_sleeper = self._hibernate_a_sleeper

    async def create(self, caller: Caller, request: SessionRequest) -> Session:
        return await self._starter.create(caller, request)

    async def run(self, session_id: str, operation: ops.Operation[R]) -> R:
        """Carry out an operation. One that changes the session finishes even if its caller leaves."""
        with log_scope(session=session_id):
            return cast(R, await self._run(session_id, operation))

    @contextlib.asynccontextmanager
    async def connect(self, session_id: str, access: Access) -> AsyncIterator[Link]:
        """A CDP link, for which the session is woken or resumed."""
        link = await (self._lifecycle.host.open_bidi_link if access.bidi else self._open_link)(session_id)
        with self.connections.admitted_by(access.key_id or access.link_salt, link):
            if not access.key_id:
                session = await self._records.get(session_id)
                if session is None or session.link_salt != access.link_salt:
                    raise INVALID_LINK("This address has been replaced.")
                if session.provider:
                    self._provider_links[link] = session
            try:
                yield link
            finally:
                self._provider_links.pop(link, None)

    async def drain(self) -> None:
        """Take no more work, give what is running a bounded time, and hibernate every session."""
        if self._records.draining:
            return
        self._records.draining = True
        self._gates.close_all()
        finish_by = time.monotonic() + self._gates.finish_seconds
        saves = asyncio.Semaphore(_SAVES_AT_ONCE)
        # All wait at once, so that one session's long command delays no other's save.
        finishing = {
            session_id: self._lifecycle.tasks.spawn(self._gates.finish(session_id, _stopping()))
            for session_id in self._gates.session_ids()
        }

        async def drain_one(session: Session) -> None:
            if not session.is_listed:
                await self._wait_until_erased(session, finish_by)
            if session.id in finishing:
                await finishing[session.id]
            async with saves:
                await self.run(session.id, ops.Step(take=lambda now: self._hibernate_or_end(now, give_up_at)))

        give_up_at = finish_by + _DRAIN_OUTAGE_SECONDS
        while self._records.node_id:
            is_last = time.monotonic() >= give_up_at
            with contextlib.suppress(TabyardError):
                await asyncio.gather(
                    *map(drain_one, await self._records.on_this_node()), return_exceptions=True
                )
                is_last = is_last or not await self._records.on_this_node()
            if is_last:
                break
            await asyncio.sleep(10 * _POLL_SECONDS)
        await asyncio.gather(*finishing.values())
        for session_id in (await self._lifecycle.host.report()).browsers:
            self._records.losses.tell(session_id, "The server stopped while its browser was still running.")

    async def stop_stray_browser(self, session_id: str) -> None:
        """Destroy the browser that this machine has for a session that is not, or no longer, its own."""
        async with self._locks.take(session_id):
            session = await self._records.get(session_id)
            if session is None or session.node_id != self._records.node_id:
                self._gates.close(session_id).interrupt(BrowserGone())
                await self._lifecycle.host.stop(session_id, "The session ended.")

    async def recheck_addresses(self) -> None:
        """Cut links to providers' sessions whose addresses another machine has replaced."""
        for session in tuple(self._provider_links.values()):
            await attempt(session.id, self._cut_if_replaced(session))

    async def _run(self, session_id: str, operation: ops.Operation[Any]) -> object:
        match operation:
            case ops.RunCommand():
                return await self._run_command(session_id, operation)
            case ops.Fork():  # The source is locked only while its state is read.
                source = self._checked(await self._read(session_id), operation)
                locked = self._locked(session_id, operation)
                return await self._starter.fork(operation.caller, source, operation.count, locked)
            case ops.CountTraffic():
                await attempt(session_id, self._lifecycle.traffic.collect(session_id))
                return await self._read(session_id)
            case ops.StoreTimeline():
                await self._records.timelines.store(session_id)
                return None
            case ops.AddToTimeline():
                buffer = self._records.timelines.held(session_id)
                if buffer := buffer or self._records.timeline_of(await self._read(session_id)):
                    buffer.add(**operation.event)
                return None
            case ops.Interrupt(call_id=None):
                await self._gates.of(session_id).stop(handoff_pending(), lambda call: call.drives_page)
                return None
            case ops.Interrupt(call_id=call_id):
                self._gates.of(session_id).interrupt(_stopping(), lambda call: call.id == call_id)
                return None
            case ops.Release() | ops.Erase():  # At once, though a save may hold the lock and wait for them.
                self._gates.close(session_id).interrupt(ending(EndReason.USER_REQUESTED))

        async def change() -> object:
            with log_scope():  # It may outlast its caller's.
                async with self._locked(session_id, operation) as session:
                    return await self._change(session, operation)

        return await self._lifecycle.tasks.finish(change())

    async def _change(self, session: Session, operation: ops.Operation[Any]) -> object:
        lifecycle, credentials = self._lifecycle, self._starter.credentials
        match operation:
            case ops.Step():
                return await operation.take(session)
            case ops.Release():
                return await lifecycle.end(
                    session, EndReason.USER_REQUESTED, save_profile=operation.save_profile
                )
            case ops.Erase():
                if not session.is_listed:
                    await lifecycle.erase(session)
            case ops.Sleep():
                return await lifecycle.sleep(session, "It was put to sleep.")
            case ops.Hibernate():
                return await lifecycle.hibernate(session, "It was asked to hibernate.", requested=True)
            case ops.Resume():
                return await self._ensure_awake(session)
            case ops.SaveProfile():
                live = session if session.state in LIVE else await self._ensure_awake(session)
                return await lifecycle.save_profile(live)
            case ops.Update():
                return await self._update(session, operation)
            case ops.AddCredentials():
                return await credentials.add(operation.caller, session, operation.ids)
            case ops.RefreshCredentials():
                await credentials.refresh(session)
            case ops.RefreshRules():
                await self._starter.routing.refresh(session)
            case ops.RotateLinks():
                rotated = await self._records.change(session, link_salt=new_salt())
                self.connections.cut(session.link_salt, _REPLACED)
                return rotated
            case _:
                raise NotImplementedError(operation.name)
        return None

    @contextlib.asynccontextmanager
    async def _locked(self, session_id: str, operation: ops.Operation[Any]) -> AsyncIterator[Session]:
        """The session as it is once its lock is held, if the operation may be done to it."""
        async with self._locks.take(session_id):
            session = self._checked(await self._read(session_id), operation)
            yield session if isinstance(operation, ops.Step) else await self._undo_failed_resume(session)

    async def _undo_failed_resume(self, session: Session) -> Session:
        """A resume holds the lock, so under the lock this state means that an outage cut one short."""
        if session.state is not State.RESUMING:
            return session
        return await self._records.move(session, State.HIBERNATED, "It could not be resumed.")

    async def _read(self, session_id: str) -> Session:
        if session := await self._records.get(session_id):
            log_about(project_id=session.project_id)
            return session
        raise NOT_FOUND(f"This project has no session {session_id}.")

    def _checked(self, session: Session, operation: ops.Operation[Any]) -> Session:
        any_node = isinstance(operation, ops.Step) and operation.any_node
        if session.node_id not in (None, self._records.node_id) and not any_node:
            raise SESSION_BUSY(f"Session {session.id} has just moved to another machine. Try again.")
        if operation.local_only:
            require_local_browser(session, operation.name)
        if operation.needs_undamaged:
            require_undamaged(session)
        return require_unended(session) if operation.needs_unended else session

    async def _run_command(self, session_id: str, operation: ops.RunCommand[R]) -> R | None:
        command = operation.command
        for _ in range(_ATTEMPTS):
            try:
                if not command.counts_as_activity:
                    return await self._run_unnoticed(session_id, operation)
                gate, call = self._gates.of(session_id), Call(operation.call_id, command.drives_page)
                with gate.tracking(call):
                    # A handoff is stored first and then interrupts what is tracked, so none slips between.
                    if call.drives_page and await self._records.is_handed_over(session_id):
                        raise handoff_pending()
                    call.host = gate.host
                    host = call.host or await call.interruption.race(
                        functools.partial(self._admit, session_id, operation, call)
                    )
                    if host is None:
                        return None
                    async with self._lifecycle.sharing.around(session_id, command.drives_page):
                        return await host.perform(session_id, command, call.interruption)
            except BrowserGone:  # Nothing was done. The row says what has become of the session.
                self._gates.close(session_id)
        raise _unsettled(session_id)

    async def _run_unnoticed(self, session_id: str, operation: ops.RunCommand[R]) -> R | None:
        """Such a command changes nothing that a save could miss, so it does not wait for one."""
        with contextlib.suppress(BrowserGone):
            host = self._gates.of(session_id).host or self._lifecycle.host
            return await host.perform(session_id, operation.command)
        found = await self._admit(session_id, operation, None)
        return await found.perform(session_id, operation.command) if found else None

    async def _admit(self, session_id: str, operation: ops.RunCommand[Any], call: Call | None) -> Host | None:
        """Where the command can run, once the session is ready for it. None if it is to be left out."""

        async def admit(session: Session) -> Host | None:
            if operation.if_live and session.state not in LIVE:
                return None
            require_undamaged(require_unended(session))
            if call:
                call.interruption.check()  # It must not wake a session for nothing.
                session = await self._ensure_awake(session)
            elif session.state not in LIVE:
                raise SESSION_HIBERNATED(f"Session {session.id} is hibernated. Resume it first.")
            host = self._lifecycle.host_of(session)
            if session.state is State.AWAKE and not self._records.draining:
                self._gates.open(session.id, host)
            if call:
                call.host = host
            return host

        return await self.run(session_id, ops.Step(take=admit))

    async def _open_link(self, session_id: str) -> Link:
        with contextlib.suppress(BrowserGone):
            return await self._lifecycle.host.open_link(session_id)

        async def ready(session: Session) -> Host:
            awake = await self._ensure_awake(require_undamaged(require_unended(session)))
            return self._lifecycle.host_of(awake)

        for _ in range(_ATTEMPTS):
            host: Host = await self.run(session_id, ops.Step(take=ready))
            with contextlib.suppress(BrowserGone):
                return await host.open_link(session_id)
        raise _unsettled(session_id)

    async def _ensure_awake(self, session: Session) -> Session:
        session = await self._undo_failed_resume(session)
        if self._records.draining and session.state is not State.ENDED and session.is_listed:
            if not session.provider:  # So that placement can resume it elsewhere.
                await self._lifecycle.hibernate(session, _STOPPED)
            raise no_capacity(draining=True)
        if session.state is State.HIBERNATED:
            return await self._starter.resume(session)
        return await self._lifecycle.wake(session)

    async def _update(self, session: Session, update: ops.Update) -> Session:
        changes: dict[str, Any] = {} if update.metadata is None else {"metadata": update.metadata}
        if update.idle:
            if session.options.idle is None:
                field = next(iter(update.idle))
                raise INVALID_REQUEST(f"This session has a timeout, so it takes no {field}.", param=field)
            idle = session.options.idle.model_copy(update=update.idle)
            changes["options"] = session.options.model_copy(update={"idle": idle})
            changes["deadline"] = idle_deadline(idle, session.last_active_at)
        if spec := {name: getattr(update.spec, name) for name in update.spec_fields}:
            require_local_browser(session, next(iter(spec)))
            changes["spec"] = session.spec.model_copy(update=spec)
            if spec.get("proxy"):
                check_may_intercept(update.caller, changes["spec"])
        session = await self._records.change(session, **changes)
        if spec:
            await self._starter.routing.refresh(session)
        return session

    async def _hibernate_a_sleeper(self) -> bool:
        """Frees the slot and memory of the one that has slept longest. False if none could be."""

        async def hibernate(session: Session) -> bool:
            if asleep := session.state is State.ASLEEP:
                await self._lifecycle.hibernate(session, "Another browser needed its room.")
            return asleep

        for sleeper in await self._records.sleepers():
            # Waiting for a lock while holding one could deadlock, and a busy sleeper is waking or going.
            if not self._locks.is_taken(sleeper.id):
                try:
                    with log_scope(inherit=False):  # It may be another project's.
                        if await self.run(sleeper.id, ops.Step(take=hibernate)):
                            return True
                except TabyardError as error:
                    log.warning("sleeper not hibernated", session=sleeper.id, reason=error.message)
        return False

    async def _wait_until_erased(self, session: Session, moment: float) -> None:
        """A temporary session's call is several commands, and is over when its caller erases it.

        Any other is unlisted only until it has started.
        """
        while time.monotonic() < moment and (current := await self._records.get(session.id)):
            if current.is_listed:
                return
            await asyncio.sleep(_POLL_SECONDS)
        self._gates.close(session.id).interrupt(_stopping())

    async def _hibernate_or_end(self, session: Session, give_up_at: float) -> None:
        try:
            if session.is_listed:
                session = await self._undo_failed_resume(session)
                try:
                    await self._lifecycle.hibernate(session, _STOPPED)
                except DiskFull:
                    await self._lifecycle.hibernate(session, _STOPPED, archive=False)
                return
        except TabyardError as error:
            if error.kind is STORE_UNAVAILABLE and time.monotonic() < give_up_at:
                return
            lost = "What changed after its last checkpoint" if session.recovers else "Its state"
            await self._records.losses.add(
                session.id, f"{lost} was not saved as the server stopped. {error.message}"
            )
        await self._lifecycle.lose(session, EndReason.NODE_LOST, _STOPPED)

    async def _cut_if_replaced(self, session: Session) -> None:
        if (current := await self._records.get(session.id)) and current.link_salt != session.link_salt:
            self.connections.cut(session.link_salt, _REPLACED)


def _unsettled(session_id: str) -> TabyardError:
    return SESSION_BUSY(f"Session {session_id} keeps giving up its browser. Try again.")


def _stopping() -> TabyardError:
    return INTERRUPTED("The server is stopping.", retry_after=2)
