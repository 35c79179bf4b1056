"""Gives sessions their browsers: new ones, forks, and those that resume."""

import asyncio
import contextlib
import dataclasses
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from datetime import timedelta
from typing import TypeVar

import structlog

from tabyard.accounts.callers import Caller
from tabyard.core.entries import Share
from tabyard.core.errors import CONFLICT, NO_CAPACITY, SESSION_FAILED, ErrorCode, TabyardError
from tabyard.core.ids import new_uuid, now
from tabyard.core.logs import log_about
from tabyard.core.progress import stall_timeout
from tabyard.core.providers import ProviderPlace
from tabyard.core.saved import SavedState, SaveOutcome
from tabyard.core.states import State
from tabyard.core.timeline import EventKind, EventLevel
from tabyard.extensions.service import Extensions
from tabyard.files.folders import Folder
from tabyard.files.service import Files
from tabyard.hosts.commands.configure import Reroute
from tabyard.hosts.protocol import StartRequest
from tabyard.hosts.providers.api import PROVIDER_FAILED
from tabyard.profiles.model import StartingPoint
from tabyard.profiles.service import Profiles
from tabyard.sessions.access import new_salt
from tabyard.sessions.credentials import SessionCredentials, check_may_intercept
from tabyard.sessions.lifecycle import Lifecycle
from tabyard.sessions.locks import SESSION_BUSY
from tabyard.sessions.model import LIVE, Session, SessionRequest
from tabyard.sessions.network import Routing
from tabyard.sessions.records import Records, no_capacity
from tabyard.store.sealing import DATA_DAMAGED

log = structlog.get_logger()
T = TypeVar("T")

NO_TIME_LEFT = ErrorCode("no_time_left", 409, "The hibernated session has used all of its timeout.")
START_SECONDS = 50  # Steel's SDKs give up after 60, and repeat the call.
_FORKS_AT_ONCE = 4
_STARTING_SECONDS = 900
_OUTAGE_RETRY_SECONDS = 1


class Starter:
    hibernate_a_sleeper: Callable[[], Awaitable[bool]]
    """The manager's, since it needs another session's lock."""

    def __init__(
        self,
        records: Records,
        lifecycle: Lifecycle,
        files: Files,
        profiles: Profiles,
        routing: Routing,
        credentials: SessionCredentials,
        extensions: Extensions,
    ) -> None:
        self._extensions = extensions
        self.credentials = credentials
        self._records = records
        self._host = lifecycle.host
        self._lifecycle = lifecycle
        self._files = files
        self._profiles = profiles
        self.routing = routing

    async def create(self, caller: Caller, request: SessionRequest) -> Session:
        check_may_intercept(caller, request.spec)
        await self.credentials.require(caller, request.spec.credential_ids)
        admitted = [self._new_session(caller, request)]
        log_about(session=admitted[0].id, **caller.logged)
        if request.provider:
            async with self._admitting(admitted):
                start_request = _start_request(admitted[0], None, provider=request.provider)
                session = await self._start_at_provider(admitted[0], start_request)
                left_out = request.context.warnings if request.context else []
                return await self._open(dataclasses.replace(session, warnings=[*session.warnings, *left_out]))
        async with self._admitting(admitted):
            session, point = admitted[0], StartingPoint()
            if request.profile_id or request.persist_profile:
                profile = await self._profiles.attach(
                    caller,
                    session.id,
                    request.profile_id,
                    request.persist_profile,
                    session.spec,
                    shared=session.options.profile_mode == "shared",
                )
                admitted[0] = dataclasses.replace(session, profile=profile)
                sync = "pending" if profile.saves_back else None
                session = await self._records.change(session, profile=profile, profile_sync=sync)
                point = await self._profiles.starting_point(profile)
                if profile.shared and point.saved:
                    profile = profile.model_copy(update={"archive_key": point.saved.archive_key})
                    session = await self._records.change(session, profile=profile)
            start_request = _start_request(
                session,
                point.saved,
                point.number,
                profile_state=point.context,
                context=request.context,
                reuses_browser=request.reuses_browser,
            )
            return await self._open(await self._start(session, start_request))

    async def fork(
        self, caller: Caller, source: Session, count: int, locked: AbstractAsyncContextManager[Session]
    ) -> list[Session]:
        """`locked` takes the source's lock, and gives it as it then is."""
        shared = source.profile if source.profile and source.profile.shared else None
        if source.profile and source.profile.kind == "site" and not shared:
            raise CONFLICT("This session holds a site profile, which only one browser may be signed in with.")
        spec = await self.credentials.spec_for_fork(source)
        request = SessionRequest(source.created_via, spec, source.options, metadata=source.metadata)
        forks = [self._new_session(caller, request) for _ in range(count)]
        at_once = asyncio.Semaphore(_FORKS_AT_ONCE)

        async def start(fork: Session, state: SaveOutcome) -> Session:
            if shared:  # Or the fork would be left with a token that the others go on to replace.
                unchanged = {"wrote_databases": False, "unsaved_since": None, "ending": None}
                attachment = shared.model_copy(update=unchanged)
                fork = await self._records.change(fork, profile=attachment, profile_sync="pending")
            async with at_once:
                started = await self._start(fork, _start_request(fork, state.saved))
            return dataclasses.replace(
                started, warnings=list(dict.fromkeys([*started.warnings, *state.warnings]))
            )

        async with self._admitting(forks):
            async with self._state_of(locked) as state:
                try:
                    async with asyncio.TaskGroup() as group:
                        starts = [group.create_task(start(fork, state)) for fork in forks]
                except ExceptionGroup as failures:
                    raise failures.exceptions[0] from None
            return [
                await self._open(started.result(), f"It was forked from {source.id}.") for started in starts
            ]

    async def resume(self, session: Session) -> Session:
        """Give a hibernated session a browser, under its lock. If this fails, it stays hibernated."""
        if session.time_left_ms == 0:
            raise NO_TIME_LEFT(f"Session {session.id} has used all of its timeout. Fork it, or release it.")
        resuming = await self._claim_slots(1, lambda: self._records.move(session, State.RESUMING, ""))
        try:
            await self._find_room()
            files = await self._files.on(Folder(session.project_id, session.id))
            start_request = _start_request(
                session, session.saved, files={file.path: file.blob_key for file in files}, resumes=True
            )
            started = await self._launch(session, start_request)
            sync = session.profile_sync and "pending"
            checkpoint = session.saved if session.recovers else None
            return await self._records.move(
                resuming,
                State.AWAKE,
                "It was resumed.",
                saved=checkpoint,
                profile_sync=sync,
                warnings=started.warnings,
            )
        except BaseException:
            await self._host.stop(session.id, "The session did not resume.")
            await self._records.move(resuming, State.HIBERNATED, "It could not be resumed.")
            raise

    def _new_session(self, caller: Caller, request: SessionRequest) -> Session:
        account = request.provider.account if request.provider else None
        return Session(
            id=request.id or new_uuid(),
            organisation_id=caller.organisation_id,
            project_id=caller.project_id,
            key_id=caller.root_id or caller.key_id,
            billed_by_time=not request.created_via.lifetime.temporary and not account,
            provider=ProviderPlace(name=account.name, kind=account.kind) if account else None,
            created_via=request.created_via,
            name=request.name,
            state=State.STARTING,
            version=0,
            spec=request.spec,
            options=request.options,
            metadata=request.metadata,
            link_salt=new_salt(),
            node_id=None if account else self._records.node_id,
            created_at=now(),
            last_active_at=now(),
            time_left_ms=request.options.timeout_ms,
            deadline=now() + timedelta(seconds=_STARTING_SECONDS),
        )

    @contextlib.asynccontextmanager
    async def _admitting(self, starting: list[Session]) -> AsyncIterator[None]:
        """Admits all or none, and leaves no trace of any if the block fails."""

        async def erase() -> None:
            for session in starting:
                await self._lifecycle.erase(session)

        try:
            await self._claim_slots(len(starting), lambda: self._records.admit(starting))
            for session in starting:
                if session.node_id:
                    await self._find_room()
            yield
        except BaseException:
            try:
                await self._lifecycle.tasks.finish(erase())
            except TabyardError:  # The database is away, and the rows hold slots and names.
                self._lifecycle.tasks.spawn(_through_outage(erase))
            raise

    @contextlib.asynccontextmanager
    async def _state_of(self, locked: AbstractAsyncContextManager[Session]) -> AsyncIterator[SaveOutcome]:
        async with contextlib.AsyncExitStack() as lock:
            source = await lock.enter_async_context(locked)
            async with self._lifecycle.state_for_fork(source) as outcome:
                if source.state in LIVE:  # A hibernated one's lock is kept, so that its blobs stay.
                    await lock.aclose()
                try:
                    yield outcome
                except TabyardError as error:
                    # But another machine has no such lock.
                    is_suspect = error.kind is DATA_DAMAGED and source.state not in LIVE
                    latest = await self._records.get(source.id) if is_suspect else None
                    if latest and latest.version != source.version:
                        raise SESSION_BUSY(
                            f"Session {source.id} changed during the fork. Try again."
                        ) from None
                    raise

    async def _claim_slots(self, count: int, claim: Callable[[], Awaitable[T]]) -> T:
        """Sleepers are hibernated to make room, if that could be enough."""
        await self._records.disk.require_room()  # A new browser would soon need the reserve too.
        while True:
            try:
                return await claim()
            except TabyardError as error:
                if error.kind is not NO_CAPACITY or self._records.draining:
                    raise
                within_reach = await self._records.free_slots() + len(await self._records.sleepers())
                if within_reach < count or not await self.hibernate_a_sleeper():
                    raise

    async def _find_room(self) -> None:
        """One browser goes for each that comes."""
        if (lacking := await self._host.shortage()) and not await self.hibernate_a_sleeper():
            raise no_capacity(lacking=lacking)

    async def _start(self, session: Session, start_request: StartRequest) -> Session:
        session = await self._launch(session, start_request)
        if session.recovers and (start_request.saved or start_request.profile_state or start_request.context):
            # A crash must not turn a browser that began signed in into a blank one.
            session = await self._lifecycle.checkpoint(session)
        return session

    async def _start_at_provider(self, session: Session, start_request: StartRequest) -> Session:
        try:
            async with asyncio.timeout(START_SECONDS):
                started = await self._lifecycle.host_of(session).start(
                    start_request, self._records.timeline_of(session)
                )
        except TimeoutError:
            raise PROVIDER_FAILED(f"The provider did not start a browser within {START_SECONDS} s.") from None
        spec = session.spec.model_copy(update={"dimensions": started.dimensions or session.spec.dimensions})
        return await self._records.change(
            session, provider=started.provider, spec=spec, user_agent=started.user_agent
        )

    async def _launch(self, session: Session, start_request: StartRequest) -> Session:
        """Returns the session with what the start told of it, which is not stored yet."""
        route, logins = await self.routing.of(session), await self.credentials.of(session)
        extensions = await self._extensions_of(session)
        try:
            async with stall_timeout(START_SECONDS):
                started = await self._host.start(
                    start_request.model_copy(
                        update={"route": route, "logins": logins, "extensions": extensions}
                    ),
                    self._records.timeline_of(session),
                )
        except TimeoutError:
            raise SESSION_FAILED(f"The browser's start made no progress for {START_SECONDS} s.") from None
        # A change to the project's rules in the meantime found no browser to tell.
        if (latest := await self.routing.of(session)) != route:
            await self._host.perform(session.id, Reroute(route=latest))
        await self.credentials.refresh(session, logins)
        warnings = list(dict.fromkeys([*session.warnings, *started.warnings]))
        return dataclasses.replace(session, user_agent=started.user_agent, warnings=warnings)

    async def _extensions_of(self, session: Session) -> dict[str, str]:
        """One that has been deleted is left out, so that it keeps nobody from their logins."""
        wanted = session.spec.extension_ids
        stored = await self._extensions.of(session.project_id) if wanted else []
        found = {each.id: each.blob_key for each in stored if each.id in wanted}
        if (gone := [each for each in wanted if each not in found]) and (
            timeline := self._records.timeline_of(session)
        ):
            timeline.add(
                EventKind.SESSION, EventLevel.WARNING, f"Deleted extensions were left out: {', '.join(gone)}."
            )
        return found

    async def _open(self, session: Session, why: str = "It was started.") -> Session:
        awake = await self._records.move(
            session, State.AWAKE, why, user_agent=session.user_agent, warnings=session.warnings
        )
        log.info(
            "session started", session=session.id, kind=session.spec.kind.value, api=session.created_via.value
        )
        return awake


async def _through_outage(step: Callable[[], Awaitable[None]]) -> None:
    for _ in range(_STARTING_SECONDS):
        await asyncio.sleep(_OUTAGE_RETRY_SECONDS)
        with contextlib.suppress(TabyardError):
            return await step()
    return None


def _start_request(
    session: Session, saved: SavedState | None, number: int | None = None, **more: object
) -> StartRequest:
    """`number` is the last shared change in what it starts from, if that is its profile's own state."""
    profile = session.profile
    start_request = StartRequest(
        session_id=session.id,
        project_id=session.project_id,
        spec=session.spec,
        saved=saved,
        share=Share(profile_id=profile.profile_id, number=number) if profile and profile.shared else None,
        after_crash=session.recovered_at is not None,
        may_be_saved=not session.lifetime.temporary,
    )
    return start_request.model_copy(update=more)
