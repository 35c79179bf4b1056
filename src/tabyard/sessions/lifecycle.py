"""What can become of a session that has a browser. The caller of each step holds the session's turn."""

import contextlib
import dataclasses
from collections.abc import AsyncIterator, Awaitable, Callable
from datetime import datetime
from typing import TypeVar

import structlog

from tabyard.core.errors import NOT_FOUND, TabyardError
from tabyard.core.ids import now
from tabyard.core.states import EndReason, State
from tabyard.core.tasks import Tasks
from tabyard.files.service import Files
from tabyard.hosts.protocol import Host, Machine, Mode
from tabyard.profiles.service import Profiles
from tabyard.sessions.history import ENDINGS
from tabyard.sessions.model import LIVE, Session
from tabyard.sessions.records import Records
from tabyard.sessions.saving import Saver
from tabyard.sessions.traffic import TrafficLog
from tabyard.sessions.turns import SESSION_BUSY, Turns

log = structlog.get_logger()
T = TypeVar("T")


class Lifecycle:
    def __init__(
        self,
        records: Records,
        host: Machine,
        providers: Host,
        saver: Saver,
        files: Files,
        profiles: Profiles,
        traffic: TrafficLog,
    ) -> None:
        self.turns = Turns()
        self.tasks = Tasks()
        self._records = records
        self._host = host
        self._providers = providers
        self._saver = saver
        self._files = files
        self._profiles = profiles
        self._traffic = traffic

    def host_of(self, session: Session) -> Host:
        return self._providers if session.provider else self._host

    def is_elsewhere(self, session: Session) -> bool:
        return session.node_id not in (None, self._records.node_id)

    def require_here(self, session: Session) -> Session:
        if self.is_elsewhere(session):
            raise SESSION_BUSY(f"Session {session.id} has just moved to another machine. Try again.")
        return session

    async def in_turn(self, session_id: str, step: Callable[[Session], Awaitable[T]]) -> T:
        """Run a step on the session as it is when its turn comes. It finishes even if the caller has left."""

        async def run() -> T:
            async with self.turns.take(session_id):
                if (session := await self._records.get(session_id)) is None:
                    raise NOT_FOUND(f"This project has no session {session_id}.")
                return await step(self.require_here(session))

        return await self.tasks.finish(run())

    async def sleep(self, session: Session, why: str = "It was put to sleep.") -> Session:
        if session.state is not State.AWAKE:
            return session
        async with self._held(session):
            sync = await self._saver.profile(session)
            if session.recovers:
                try:
                    session = await self.checkpoint(session)
                except TabyardError as error:
                    log.warning("no checkpoint before sleep", session=session.id, reason=error.message)
            session = await self._records.move(session, State.ASLEEP, why, profile_sync=sync)
        await self._host.set_mode(session.id, Mode.FROZEN)
        return session

    async def wake(self, session: Session) -> Session:
        if session.state is State.ASLEEP:
            session = await self._records.move(
                session, State.AWAKE, "It was woken.", profile_sync=session.profile_sync and "pending"
            )
        if session.state is State.AWAKE:
            await self._host.set_mode(session.id, Mode.RUNNING)
        return session

    async def checkpoint(self, session: Session, *, archive: bool = True) -> Session:
        async with self._saver.state(session, checkpoint=True, archive=archive) as outcome:
            return await self._records.change(session, saved=outcome.saved, warnings=list(outcome.warnings))

    async def hibernate(self, session: Session, why: str, *, requested: bool = False) -> Session:
        """If the save fails, the session stays as it was."""
        if session.state not in LIVE:
            return session
        async with self._held(session), self._saver.state(session, requested=requested) as outcome:
            session = await self._records.move(
                session,
                State.HIBERNATED,
                why,
                saved=outcome.saved,
                warnings=list(outcome.warnings),
                profile_sync=await self._saver.profile(session),
            )
        session = await self._stop(session, "The session was hibernated. Connect again to resume it.")
        log.info("session hibernated", session=session.id, left_out=session.warnings)
        return session

    async def end(self, session: Session, reason: EndReason, detail: str | None = None) -> Session:
        """`detail` is for an end that a provider made."""
        if session.state is State.ENDED:
            return session
        if detail:
            return await self._end(session, reason, detail)
        if not session.profile_sync:
            return await self._end(session, reason, "")
        if session.state not in LIVE:
            return await self._end(session, reason, "The browser crashed before it could save.")
        async with self._held(session):
            sync = await self._saver.profile(session)
            return await self._end(await self._records.change(session, profile_sync=sync), reason, "")

    async def lose(
        self, session: Session, reason: EndReason, detail: str, at: datetime | None = None
    ) -> None:
        """Settle a session whose browser is gone, or cannot be saved."""
        sync = session.profile_sync and "pending" if session.state is State.AWAKE else session.profile_sync
        if not session.is_listed:
            # Its maker holds no turn, and may have handed it out since it was read.
            await self.erase(session, unless_changed=True)
        elif session.state is State.RESUMING:
            await self._records.move(session, State.HIBERNATED, detail)
        elif session.state in LIVE and session.recovers:
            await self._records.move(
                session,
                State.HIBERNATED,
                f"{detail} It went back to its checkpoint.",
                at=at,
                recovered_at=now(),
                profile_sync=sync,
            )
            await self._stop(session, f"{detail} Connect again to resume from the last checkpoint.")
            log.warning("session went back to its checkpoint", session=session.id, detail=detail)
        elif session.state in LIVE:
            await self._end(dataclasses.replace(session, profile_sync=sync), reason, detail, at)

    async def erase(self, session: Session, *, unless_changed: bool = False) -> None:
        await self._traffic.collect(session.id)
        # A refused create may share its ID with a running session, which must be left alone.
        if await self._records.erase(session, unless_changed=unless_changed):
            await self.host_of(session).stop(session.id, "The session ended.")
            if session.profile:
                await self._profiles.detach(session.profile, session.id, started=False)

    async def _end(
        self, session: Session, reason: EndReason, detail: str, at: datetime | None = None
    ) -> Session:
        """`detail` says why the browser, or else its profile's last changes, were lost."""
        unsaved = session.profile_sync == "pending"
        told = detail if reason.is_failure or session.provider else None
        session = await self._records.move(
            session,
            State.ENDED,
            told or ENDINGS[reason],
            at=at,
            end_reason=reason,
            end_detail=told or None,
            saved=None,
            profile_sync="failed" if unsaved else session.profile_sync,
        )
        session = await self._stop(session, f"The session ended: {reason}.")
        if session.profile:
            await self._profiles.detach(session.profile, session.id, lost=detail if unsaved else None)
        self.tasks.spawn(self._files.retire_session(session.id))
        log.info("session ended", session=session.id, reason=reason.value, detail=session.end_detail)
        return session

    async def _stop(self, session: Session, reason: str) -> Session:
        """Destroys the browser, and answers the session with its last traffic counted."""
        await self.host_of(session).stop(session.id, reason)
        return await self.counted(session)

    async def counted(self, session: Session) -> Session:
        await self._traffic.collect(session.id)
        return await self._records.get(session.id) or session

    @contextlib.asynccontextmanager
    async def _held(self, session: Session) -> AsyncIterator[None]:
        """Keeps clients out during a save, and lets them back in if it fails. A sleeper has none inside."""
        if session.state is not State.AWAKE:
            yield
            return
        await self._saver.prepare(session)
        await self._host.set_mode(session.id, Mode.HELD)
        try:
            yield
        except BaseException:
            await self._host.set_mode(session.id, Mode.RUNNING)
            raise
