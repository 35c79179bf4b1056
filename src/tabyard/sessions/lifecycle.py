"""Moves a session that has a browser to another state. The caller of each move holds the session's lock."""

import contextlib
import dataclasses
from collections.abc import AsyncIterator, Awaitable, Callable
from datetime import datetime, timedelta

import structlog

from tabyard.core.disk import DiskFull
from tabyard.core.errors import INTERRUPTED, SESSION_ENDED, TabyardError
from tabyard.core.ids import now
from tabyard.core.jobs import attempt
from tabyard.core.saved import SavedState, SaveOutcome
from tabyard.core.states import EndReason, State
from tabyard.core.tasks import Tasks
from tabyard.files.service import Files
from tabyard.hosts.protocol import BrowserHost, Host, Mode
from tabyard.profiles.model import Attachment
from tabyard.profiles.service import SAVE_FAILED, Profiles
from tabyard.sessions.gates import Gates
from tabyard.sessions.model import LIVE, Session
from tabyard.sessions.network import TrafficLog
from tabyard.sessions.records import Records
from tabyard.sessions.saving import Saver, profile_warnings

log = structlog.get_logger()

_SAVE_AGAIN_AFTER = timedelta(seconds=30)
_KEPT_FOR_SAVE = timedelta(hours=1)
_ENDINGS = {
    EndReason.USER_REQUESTED: "It was released.",
    EndReason.TIMEOUT: "Its timeout passed.",
    EndReason.INACTIVITY_TIMEOUT: "It went unused for too long.",
    EndReason.HIBERNATION_EXPIRED: "It stayed hibernated for too long.",
}
_NO_CHECKPOINT = "Its latest changes are not saved, and a crash would lose them."
_ONLY_SUMMARY = (
    "The server's disk had no room for its latest IndexedDB. Its cookies, web storage and tabs are saved."
)


def ending(reason: EndReason, detail: str = "") -> TabyardError:
    """What a command in flight is told."""
    return SESSION_ENDED(f"The session ended during the call ({reason}). {detail}".rstrip())


def why_ended(session: Session) -> str | None:
    """In a sentence, if it has ended."""
    return session.end_reason and (session.end_detail or _ENDINGS.get(session.end_reason))


def _awaiting_save(session: Session, reason: EndReason) -> Attachment | None:
    """Its attachment from now on, if its last save failed and is worth another attempt."""
    profile = session.profile
    if not (profile and profile.unsaved_since):
        return None
    if not profile.ending:
        return profile.model_copy(update={"ending": reason, "unsaved_since": now()})
    return profile if now() - profile.unsaved_since < _KEPT_FOR_SAVE else None


class Lifecycle:
    def __init__(
        self,
        records: Records,
        host: BrowserHost,
        providers: Host,
        saver: Saver,
        files: Files,
        profiles: Profiles,
        traffic: TrafficLog,
    ) -> None:
        self.gates = Gates()
        self.tasks = Tasks()
        self.host = host
        self.traffic = traffic
        self.sharing = saver.sharing
        self._records = records
        self._providers = providers
        self._saver = saver
        self._files = files
        self._profiles = profiles

    def host_of(self, session: Session) -> Host:
        return self._providers if session.provider else self.host

    async def sleep(self, session: Session, why: str) -> Session:
        if session.state is not State.AWAKE:
            return session
        await self._finish_commands(session, "put to sleep")
        async with self._held(session):
            if session.recovers:
                try:
                    session = await self.checkpoint(session)
                except TabyardError as error:
                    session = await self.after_failed_checkpoint(session, error)
            session = await self._records.move(
                session, State.ASLEEP, why, **await self._saver.profile(session)
            )
        await self.host.set_mode(session.id, Mode.FROZEN)
        return session

    async def wake(self, session: Session) -> Session:
        if session.state is State.ASLEEP:
            await self.sharing.catch_up(session.id)
            session = await self._records.move(
                session, State.AWAKE, "It was woken.", profile_sync=session.profile_sync and "pending"
            )
        if session.state is State.AWAKE:
            await self.host.set_mode(session.id, Mode.RUNNING)
        return session

    async def checkpoint(self, session: Session, *, archive: bool = True) -> Session:
        async with self._saver.state(session, checkpoint=True, archive=archive) as outcome:
            warnings = [each for each in outcome.warnings if not each.startswith(_NO_CHECKPOINT)]
            profile = self._saver.attachment(session) if archive else session.profile
            return await self._records.change(
                session, saved=outcome.saved, warnings=warnings, profile=profile
            )

    async def after_failed_checkpoint(self, session: Session, error: TabyardError) -> Session:
        """Saves what still fits on a full disk, and warns of the rest until a checkpoint succeeds."""
        log.warning("no checkpoint", session=session.id, reason=error.message)
        warning, told = f"{_NO_CHECKPOINT} {error.message}", session.warnings
        if isinstance(error, DiskFull):
            with contextlib.suppress(DiskFull):
                session, warning = await self.checkpoint(session, archive=False), _ONLY_SUMMARY
        if warning not in told:
            self._records.losses.tell(session.id, warning)
        if warning in session.warnings:
            return session
        others = [each for each in session.warnings if not each.startswith(_NO_CHECKPOINT)]
        return await self._records.change(session, warnings=[*others, warning])

    async def save_profile(self, session: Session) -> bool:
        await self._saver.prepare(session)
        session = await self._records.change(session, **await self._saver.profile(session))
        return session.profile_sync == "saved"

    @contextlib.asynccontextmanager
    async def state_for_fork(self, session: Session) -> AsyncIterator[SaveOutcome]:
        """A live session's is saved now, and deleted afterwards."""
        if session.state not in LIVE:
            yield SaveOutcome(saved=session.saved or SavedState(), warnings=tuple(session.warnings))
            return
        await self._finish_commands(session, "forked")
        await self._saver.prepare(session)
        await self.sharing.catch_up(session.id)
        async with self._saver.state(session) as outcome:
            yield outcome

    async def hibernate(
        self, session: Session, why: str, *, requested: bool = False, archive: bool = True
    ) -> Session:
        """If the save fails, the session stays as it was. Without `archive`, it warns of what it left out."""
        if session.state not in LIVE:
            return session
        await self._finish_commands(session, "hibernated")
        was_ending = session.profile and session.profile.ending
        async with (
            self._held(session),
            self._saver.state(session, requested=requested, archive=archive) as outcome,
        ):
            session = await self._records.move(
                session,
                State.HIBERNATED,
                why,
                saved=outcome.saved,
                **await self._saver.profile(session, outcome.warnings if archive else [_ONLY_SUMMARY]),
            )
        if not archive:
            self._records.losses.tell(session.id, _ONLY_SUMMARY)
        log.info("session hibernated", session=session.id, left_out=session.warnings)
        session = await self._clean_up(session, "The session was hibernated. Connect again to resume it.")
        return (
            await self._end(session, was_ending, "")
            if was_ending and session.profile_sync == "saved"
            else session
        )

    async def end(
        self, session: Session, reason: EndReason, detail: str | None = None, *, save_profile: bool = True
    ) -> Session:
        """Interrupt its commands, save its profile and end it. `detail` is for a provider's own end.

        If the save fails in a way that may pass, the session is kept for another attempt, and this raises.
        """
        if session.state is State.ENDED:
            return session
        await self._interrupt_commands(session, ending(reason))
        if detail:
            return await self._end(session, reason, detail)
        if not save_profile and session.profile_sync != "saved":
            session = dataclasses.replace(session, profile_sync=None)
        if not (save_profile and session.profile_sync):
            return await self._end(session, reason, "")
        if session.state not in LIVE:
            return await self._end(session, reason, "The browser crashed before it could save.")
        async with self._held(session):
            session = await self._records.change(session, **await self._saver.profile(session))
            if not (attachment := _awaiting_save(session, reason)):
                return await self._end(session, reason, "")
            if session.state is State.AWAKE:
                session = await self._records.move(
                    session, State.ASLEEP, "It is kept until its profile has been saved."
                )
            # Its deadline brings the next attempt.
            await self._records.change(session, profile=attachment, deadline=now() + _SAVE_AGAIN_AFTER)
        await self.host.set_mode(session.id, Mode.FROZEN)
        why = " ".join(profile_warnings(session))
        raise SAVE_FAILED(
            f"The session has not ended, or its changes would be lost. {why} "
            "The browser is kept asleep, and ends once the save has been made. Release it again to try now, "
            "or release it without saving."
        )

    async def lose(
        self, session: Session, reason: EndReason, detail: str, at: datetime | None = None
    ) -> None:
        """Settle a session whose browser is gone, or cannot be saved."""
        sync = session.profile_sync and "pending" if session.state is State.AWAKE else session.profile_sync
        if not session.is_listed:
            # Its maker holds no lock, and may have handed it out since it was read.
            await self.erase(session, unless_changed=True)
        elif session.state is State.RESUMING:
            await self._records.move(session, State.HIBERNATED, detail)
        elif session.state in LIVE and session.recovers:
            await self.gates.close(session.id).finish(0, INTERRUPTED(detail))
            session = await self._records.move(
                session,
                State.HIBERNATED,
                f"{detail} It went back to its checkpoint.",
                at=at,
                recovered_at=now(),
                profile_sync=sync,
            )
            log.warning("session went back to its checkpoint", session=session.id, detail=detail)
            await self._clean_up(session, f"{detail} Connect again to resume from the last checkpoint.")
        elif session.state in LIVE:
            await self._interrupt_commands(session, ending(reason, detail))
            await self._end(dataclasses.replace(session, profile_sync=sync), reason, detail, at)

    async def erase(self, session: Session, *, unless_changed: bool = False) -> None:
        """Remove every trace of a session that nobody was given."""
        # While there is still a row to charge.
        await attempt(f"count the traffic of {session.id}", self.traffic.collect(session.id))
        # A refused create may share its ID with a running session, which must be left alone.
        if await self._records.erase(session, unless_changed=unless_changed):
            self.gates.close(session.id)
            await self.host_of(session).stop(session.id, "The session ended.")
            await self._detach_profile(session, started=False)

    async def _end(
        self, session: Session, reason: EndReason, detail: str, at: datetime | None = None
    ) -> Session:
        """`detail` says why the browser, or else its profile's last changes, were lost."""
        unsaved = session.profile_sync == "pending"
        told = detail if reason.is_failure or session.provider else None
        session = await self._records.move(
            session,
            State.ENDED,
            told or _ENDINGS[reason],
            at=at,
            end_reason=reason,
            end_detail=told or None,
            saved=None,
            profile_sync="failed" if unsaved else session.profile_sync,
        )
        log.info("session ended", session=session.id, reason=reason.value, detail=session.end_detail)
        goodbye = f"The session ended: {reason}. {told or ''}".rstrip()
        return await self._clean_up(session, goodbye, detail if unsaved else None)

    async def _clean_up(self, session: Session, reason: str, unsaved: str | None = None) -> Session:
        """What follows once a session has given up its browser. Answers it with its last traffic counted.

        The move is stored by now, so none can fail it or stop another. A job repeats each that fails.
        """
        clean_ups: dict[str, Callable[[], Awaitable[None]]] = {
            "stop the browser": lambda: self.host_of(session).stop(session.id, reason),
            "count the traffic": lambda: self.traffic.collect(session.id),
        }
        if session.state is State.ENDED:
            clean_ups["free the profile"] = lambda: self._detach_profile(session, lost=unsaved)
            clean_ups["let the files expire"] = lambda: self._files.retire_session(session.id)
        for name, clean_up in clean_ups.items():
            await attempt(f"{name} of {session.id}", clean_up())
        with contextlib.suppress(TabyardError):
            return await self._records.get(session.id) or session
        return session

    async def _detach_profile(
        self, session: Session, *, lost: str | None = None, started: bool = True
    ) -> None:
        if session.profile:
            await self._profiles.detach(session.profile, session.id, lost=lost, started=started)

    async def _finish_commands(self, session: Session, what: str) -> None:
        waited = f"{self.gates.finish_seconds:g} s"
        await self.gates.finish(session.id, INTERRUPTED(f"The session was {what}, after waiting {waited}."))

    async def _interrupt_commands(self, session: Session, reason: TabyardError) -> None:
        gate = self.gates.close(session.id)
        gate.interrupt(reason)
        await gate.finish(0, reason)

    @contextlib.asynccontextmanager
    async def _held(self, session: Session) -> AsyncIterator[None]:
        """Keeps CDP clients out during a save, and lets them back in if it fails."""
        await self._saver.prepare(session)
        if session.state is not State.AWAKE:
            yield
            return
        await self.host.set_mode(session.id, Mode.HELD)
        try:
            yield
        except BaseException:
            await self.host.set_mode(session.id, Mode.RUNNING)
            raise
