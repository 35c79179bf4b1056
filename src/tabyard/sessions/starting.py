"""Gives sessions their browsers: new ones, forks, and those that resume."""

import asyncio
import contextlib
import dataclasses
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from datetime import timedelta

import structlog

from tabyard.accounts.callers import Caller
from tabyard.core.errors import CONFLICT, SESSION_FAILED, ErrorCode, TabyardError
from tabyard.core.ids import new_uuid, now
from tabyard.core.providers import ProviderPlace
from tabyard.core.saved import SavedState, SaveOutcome
from tabyard.core.states import State
from tabyard.files.service import Files
from tabyard.files.shelves import Shelf
from tabyard.hosts.commands.network import Reroute
from tabyard.hosts.protocol import Machine, StartOrder
from tabyard.hosts.providers.api import PROVIDER_FAILED
from tabyard.profiles.model import StartingPoint
from tabyard.profiles.service import Profiles
from tabyard.sessions.lifecycle import Lifecycle
from tabyard.sessions.logins import LoginSupply, check_may_intercept
from tabyard.sessions.model import LIVE, Face, Session, SessionRequest, require_unended
from tabyard.sessions.records import Records
from tabyard.sessions.room import Room
from tabyard.sessions.routing import Routing
from tabyard.sessions.saving import Saver
from tabyard.sessions.turns import SESSION_BUSY
from tabyard.store.sealing import DATA_DAMAGED

log = structlog.get_logger()

NO_TIME_LEFT = ErrorCode("no_time_left", 409, "The hibernated session has used all of its timeout.")
START_SECONDS = 50  # Steel's SDKs give up after 60, and repeat the call.
_FORKS_AT_ONCE = 4
_STARTING_SECONDS = 900


class Starter:
    def __init__(
        self,
        records: Records,
        host: Machine,
        lifecycle: Lifecycle,
        saver: Saver,
        files: Files,
        profiles: Profiles,
        routing: Routing,
        logins: LoginSupply,
    ) -> None:
        self.logins = logins
        self._records = records
        self._host = host
        self._lifecycle = lifecycle
        self._saver = saver
        self._files = files
        self._profiles = profiles
        self._routing = routing
        self._room = Room(records, host, lifecycle)

    async def create(self, caller: Caller, request: SessionRequest) -> Session:
        check_may_intercept(caller, request.spec)
        await self.logins.require(caller, request.spec.credential_ids)
        admitted = [self._new_session(caller, request)]
        if request.provider:
            async with self._admitting(admitted):
                return await self._open(
                    await self._rent(admitted[0], _order(admitted[0], None, provider=request.provider))
                )
        async with self._admitting(admitted):
            session, point = admitted[0], StartingPoint()
            if request.profile_id or request.persist_profile:
                profile = await self._profiles.attach(
                    caller, session.id, request.profile_id, request.persist_profile, session.spec
                )
                admitted[0] = dataclasses.replace(session, profile=profile)
                sync = "pending" if profile.saves_back else None
                session = await self._records.change(session, profile=profile, profile_sync=sync)
                point = await self._profiles.starting_point(profile)
            order = _order(session, point.saved, profile_state=point.context, context=request.context)
            return await self._open(await self._start(session, order))

    async def fork(self, caller: Caller, source: Session, count: int) -> list[Session]:
        if source.profile and source.profile.kind == "site":
            raise CONFLICT("This session holds a site profile, which only one browser may be signed in with.")
        spec = await self.logins.spec_for_fork(source)
        request = SessionRequest(source.face, spec, source.options, metadata=source.metadata)
        forks = [self._new_session(caller, request) for _ in range(count)]
        at_once = asyncio.Semaphore(_FORKS_AT_ONCE)

        async def start(fork: Session, state: SaveOutcome) -> Session:
            async with at_once:
                started = await self._start(fork, _order(fork, state.saved))
            return await self._records.change(started, warnings=[*started.warnings, *state.warnings])

        async with self._admitting(forks):
            async with self._state_of(source.id) as state:
                try:
                    async with asyncio.TaskGroup() as group:
                        starts = [group.create_task(start(fork, state)) for fork in forks]
                except ExceptionGroup as failures:
                    raise failures.exceptions[0] from None
            return [
                await self._open(started.result(), f"It was forked from {source.id}.") for started in starts
            ]

    async def resume(self, session: Session) -> Session:
        """The caller holds the session's turn. If this fails, the session stays hibernated."""
        if session.time_left_ms == 0:
            raise NO_TIME_LEFT(f"Session {session.id} has used all of its timeout. Fork it, or release it.")
        resuming = await self._room.claim_slots(1, lambda: self._records.move(session, State.RESUMING, ""))
        try:
            await self._room.find_memory()
            files = await self._files.on(Shelf(session.project_id, session.id))
            order = _order(session, session.saved, files={file.path: file.blob_key for file in files})
            await self._launch(session, order)
            sync = session.profile_sync and "pending"
            checkpoint = session.saved if session.recovers else None
            return await self._records.move(
                resuming, State.AWAKE, "It was resumed.", saved=checkpoint, profile_sync=sync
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
            billed_by_time=request.face is not Face.QUICK and not account,
            provider=ProviderPlace(name=account.name, kind=account.kind) if account else None,
            face=request.face,
            name=request.name,
            state=State.STARTING,
            version=0,
            spec=request.spec,
            options=request.options,
            metadata=request.metadata,
            link_salt=secrets.token_hex(16),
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
            await self._room.claim_slots(len(starting), lambda: self._records.admit(starting))
            for session in starting:
                if session.node_id:
                    await self._room.find_memory()
            yield
        except BaseException:
            try:
                await self._lifecycle.tasks.finish(erase())
            except TabyardError:  # The database is away, and the rows hold slots and names.
                self._lifecycle.tasks.spawn(_through_outage(erase))
            raise

    @contextlib.asynccontextmanager
    async def _state_of(self, session_id: str) -> AsyncIterator[SaveOutcome]:
        async with contextlib.AsyncExitStack() as turn:
            await turn.enter_async_context(self._lifecycle.turns.take(session_id))
            source = await self._records.get(session_id)
            assert source
            self._lifecycle.require_here(source)
            if require_unended(source).state in LIVE:
                await self._saver.prepare(source)
                async with self._saver.state(source) as outcome:
                    await turn.aclose()
                    yield outcome
            else:  # Its turn is kept, so that its blobs stay.
                try:
                    yield SaveOutcome(saved=source.saved or SavedState(), warnings=tuple(source.warnings))
                except TabyardError as error:
                    latest = await self._records.get(session_id) if error.kind is DATA_DAMAGED else None
                    if latest and latest.version != source.version:  # But another machine has no such turn.
                        raise SESSION_BUSY(
                            f"Session {session_id} changed during the fork. Try again."
                        ) from None
                    raise

    async def _start(self, session: Session, order: StartOrder) -> Session:
        session = dataclasses.replace(session, user_agent=await self._launch(session, order))
        if session.recovers and (order.saved or order.profile_state or order.context):
            # A crash must not turn a browser that began signed in into a blank one.
            session = await self._lifecycle.checkpoint(session)
        return session

    async def _rent(self, session: Session, order: StartOrder) -> Session:
        try:
            async with asyncio.timeout(START_SECONDS):
                started = await self._lifecycle.host_of(session).start(order)
        except TimeoutError:
            raise PROVIDER_FAILED(f"The provider did not start a browser within {START_SECONDS} s.") from None
        spec = session.spec.model_copy(update={"dimensions": started.dimensions or session.spec.dimensions})
        return await self._records.change(
            session, provider=started.provider, spec=spec, user_agent=started.user_agent
        )

    async def _launch(self, session: Session, order: StartOrder) -> str | None:
        route, logins = await self._routing.of(session), await self.logins.of(session)
        try:
            async with asyncio.timeout(START_SECONDS):
                started = await self._host.start(order.model_copy(update={"route": route, "logins": logins}))
        except TimeoutError:
            raise SESSION_FAILED(f"The browser was not ready within {START_SECONDS} s.") from None
        # A change to the project's rules in the meantime found no browser to tell.
        if (latest := await self._routing.of(session)) != route:
            await self._host.perform(session.id, Reroute(route=latest))
        await self.logins.refresh(session, logins)
        return started.user_agent

    async def _open(self, session: Session, why: str = "It was started.") -> Session:
        awake = await self._records.move(session, State.AWAKE, why, user_agent=session.user_agent)
        log.info("session started", session=session.id, kind=session.spec.kind.value, face=session.face.value)
        return awake


async def _through_outage(step: Callable[[], Awaitable[None]]) -> None:
    for _ in range(_STARTING_SECONDS):
        await asyncio.sleep(1)
        with contextlib.suppress(TabyardError):
            return await step()
    return None


def _order(session: Session, saved: SavedState | None, **more: object) -> StartOrder:
    order = StartOrder(
        session_id=session.id,
        project_id=session.project_id,
        spec=session.spec,
        saved=saved,
        after_crash=session.recovered_at is not None,
        may_be_saved=session.face is not Face.QUICK,
    )
    return order.model_copy(update=more)
