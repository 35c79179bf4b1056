"""What the APIs do with sessions. Reads are answered here, and changes are sent to a manager."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Unpack

import structlog

from tabyard.accounts.callers import Caller
from tabyard.accounts.projects import Projects
from tabyard.accounts.providers import Providers
from tabyard.core.errors import INTERRUPTED, INVALID_REQUEST, NOT_FOUND, SESSION_ENDED, TabyardError
from tabyard.core.logs import log_about, log_scope
from tabyard.core.settings import Settings
from tabyard.core.spec import BrowserSpec, Kind
from tabyard.core.states import State
from tabyard.core.tasks import Tasks
from tabyard.core.traffic import Traffic
from tabyard.hosts.commands.pages import Touch
from tabyard.hosts.protocol import Command, Link, R
from tabyard.profiles.service import SAVE_FAILED, Profiles
from tabyard.sessions import operations as ops
from tabyard.sessions.access import SHARED_SALT_LENGTH, Addresses
from tabyard.sessions.listing import Position
from tabyard.sessions.locks import DistributedLocks
from tabyard.sessions.manager import Access, SessionManager
from tabyard.sessions.model import (
    LIVE,
    Api,
    Event,
    Options,
    Session,
    SessionFilter,
    SessionRequest,
    require_unended,
)
from tabyard.sessions.network import Routing, TrafficLog
from tabyard.sessions.placement import NODE_OUTDATED, Nodes, Placement
from tabyard.sessions.records import Records
from tabyard.sessions.requests import (
    BrowserOptions,
    Limits,
    asked_record,
    build_spec,
    carries_login,
    check_profile_mode,
    check_same_browser,
    on_provider,
)
from tabyard.sessions.timeline import SessionTimelines
from tabyard.store.keyring import Keyring
from tabyard.timelines.reading import TimelineReader

log = structlog.get_logger()

_TEMPORARY_MS = 120_000
_COUNT_SECONDS = 2
_ERASE_WAIT_SECONDS = 2
_CLOSE_SECONDS = 5


class Sessions:
    def __init__(
        self,
        records: Records,
        manager: SessionManager,
        nodes: Nodes,
        locks: DistributedLocks,
        routing: Routing,
        traffic: TrafficLog,
        timelines: TimelineReader,
        projects: Projects,
        providers: Providers,
        profiles: Profiles,
        keyring: Keyring,
        settings: Settings,
    ) -> None:
        self.addresses = Addresses(records, keyring)
        self.connections = manager.connections
        self.limits = Limits(settings)
        self.routing = routing
        self._traffic = traffic
        self._records = records
        self._nodes = nodes
        self._placement = Placement(records, manager, nodes)
        self.timelines = SessionTimelines(records, self._placement, timelines)
        self._locks = locks
        self._projects = projects
        self._providers = providers
        self._profiles = profiles
        self._tasks = Tasks()

    async def build_spec(
        self, caller: Caller, profile_id: str | None = None, **asked: Unpack[BrowserOptions]
    ) -> BrowserSpec:
        """The browser that was asked for, with the profile's settings where the request is silent."""
        self.limits.check_timeline(asked.get("timeline"), asked.get("timeline_bodies"))
        return build_spec(await self._profiles.defaults(caller, profile_id), **asked)

    async def create(self, caller: Caller, request: SessionRequest) -> Session:
        check_profile_mode(request)
        undecided = not (request.provider or request.own_browser)
        if undecided and (account := await self._providers.account_for(caller, None)):
            request = on_provider(request, account)
        if await self._recorded_by_default(caller, request):
            request = replace(request, spec=request.spec.model_copy(update={"record": True}))
        # Steel's SDKs repeat a create whose answer was lost, and only a chosen ID gives that away.
        if (
            request.id
            and (earlier := await self._records.get(request.id))
            and earlier.answers(caller, request)
        ):
            return earlier
        return await self._placement.create(caller, request)

    async def _recorded_by_default(self, caller: Caller, request: SessionRequest) -> bool:
        if request.provider or request.created_via is Api.QUICK or asked_record(request.spec) is not None:
            return False
        return (await self._projects.get(caller.project_id)).record

    async def get_or_create(
        self, caller: Caller, request: SessionRequest, *, any_kind: bool
    ) -> tuple[Session, bool]:
        """The session of this name, awake, and whether it was made now."""
        if request.name is None:
            return await self.create(caller, request), True
        async with self._locks.take(f"{caller.project_id}/{request.name}"):
            if known := await self._records.named(caller.project_id, request.name):
                log_about(session=known.id)
                check_same_browser(known, request, any_kind=any_kind)
                if (known := await self._placement.run(known, ops.Resume())).state is State.AWAKE:
                    await self.perform(known, Touch())
                    if ids := request.spec.credential_ids:
                        known = await self.add_credentials(caller, known, ids)
                    return known, False
            return await self.create(caller, request), True

    @contextlib.asynccontextmanager
    async def temporary(
        self, caller: Caller, spec: BrowserSpec, *, own: bool = False, only_reads: str | None = None
    ) -> AsyncIterator[Session]:
        """An unlisted session for one call. The call's answer never depends on erasing it afterwards.

        `only_reads` is the address, for a call that does no more than read that page.
        """
        reuses = only_reads is not None and not carries_login(spec, only_reads)
        options = Options(timeout_ms=_TEMPORARY_MS)
        request = SessionRequest(Api.QUICK, spec, options, own_browser=own, reuses_browser=reuses)
        session = await self.create(caller, request)
        try:
            yield session
        finally:
            await asyncio.wait([self._tasks.spawn(self._erase(session))], timeout=_ERASE_WAIT_SECONDS)

    async def get(self, caller: Caller, session_id: str) -> Session:
        session = await self._records.get(session_id.lower())
        if session is None or session.project_id != caller.project_id or not session.is_listed:
            raise NOT_FOUND(f"This project has no session {session_id[:64]}.")
        log_about(session=session.id)
        return session

    async def counted(self, session: Session) -> Session:
        """With its traffic up to this moment, where a row may be a few seconds behind."""
        if session.state in LIVE and not session.provider:
            with contextlib.suppress(TabyardError, TimeoutError):  # Reading must outlast its machine.
                async with asyncio.timeout(_COUNT_SECONDS):
                    return await self._placement.run(session, ops.CountTraffic())
        return session

    async def history(self, session: Session) -> list[Event]:
        return await self._records.history(session.id)

    async def last_run_in(self, session: Session) -> datetime | None:
        return await self._records.last_run_in(session.id)

    async def traffic(self, session: Session) -> Traffic:
        return await self._traffic.of((await self.counted(session)).id)

    async def page(
        self, caller: Caller, wanted: SessionFilter, cursor: str | None, limit: int, param: str = "cursorId"
    ) -> list[Session]:
        after: Session | Position | None
        try:
            with log_scope():  # The call is not about that session.
                after = await self.get(caller, cursor) if cursor else None
        except TabyardError:
            if not (after := await self._records.erased_position(caller.project_id, str(cursor).lower())):
                raise INVALID_REQUEST("The cursor is not a session of this project.", param=param) from None
        return await self._records.page(caller.project_id, wanted, after, limit)

    async def count(self, caller: Caller, wanted: SessionFilter) -> int:
        return await self._records.count(caller.project_id, wanted)

    async def counts_by_state(self) -> dict[State, int]:
        return await self._records.counts_by_state()

    async def slot_use(self) -> tuple[int, int]:
        return await self._records.slot_use()

    def quick_kind(self) -> Kind:
        return Kind.SHELL if Kind.SHELL in self._nodes.kinds else Kind.HEADLESS

    async def release(self, session: Session, *, save_profile: bool = True) -> Session:
        """A save that fails in a way that may pass keeps the session, and raises `save_failed`."""
        if (
            save_profile
            and session.state is State.HIBERNATED
            and session.profile
            and session.profile.unsaved_since
        ):
            try:  # Its hibernation is all that has the changes.
                session = await self.resume(session)
            except TabyardError as error:
                raise SAVE_FAILED(
                    f"The session has not ended, since it must resume to save its profile. {error.message} "
                    "Release it again later, or release it without saving."
                ) from None
        return await self._placement.run(session, ops.Release(save_profile=save_profile))

    async def release_all(self, caller: Caller) -> int:
        live = await self._records.page(caller.project_id, SessionFilter(LIVE), None, None)
        return await self.release_each([each for each in live if each.lifetime.in_release_all])

    async def release_each(self, sessions: Sequence[Session], *, save_profile: bool = True) -> int:
        return await self._run_on_each(sessions, ops.Release(save_profile=save_profile))

    async def sleep(self, session: Session) -> Session:
        return await self._placement.run(session, ops.Sleep())

    async def hibernate(self, session: Session) -> Session:
        return await self._placement.run(session, ops.Hibernate())

    async def resume(self, session: Session) -> Session:
        return require_unended(await self._placement.run(session, ops.Resume()))

    async def fork(self, caller: Caller, source: Session, count: int) -> list[Session]:
        return await self._placement.run(source, ops.Fork(caller=caller, count=count))

    async def save_profile(self, session: Session) -> bool:
        return await self._placement.run(session, ops.SaveProfile())

    async def update(
        self,
        caller: Caller,
        session: Session,
        *,
        idle: Mapping[str, int | None],
        metadata: dict[str, str] | None,
        spec: Mapping[str, object],
    ) -> Session:
        update = ops.Update(
            caller=caller,
            idle=dict(idle),
            metadata=metadata,
            spec=BrowserSpec().model_copy(update=spec),
            spec_fields=tuple(spec),
        )
        return await self._placement.run(session, update)

    async def add_credentials(self, caller: Caller, session: Session, ids: Sequence[str]) -> Session:
        """Give it more credentials, for good: a password that has been in its pages cannot be taken back."""
        return await self._placement.run(session, ops.AddCredentials(caller=caller, ids=tuple(ids)))

    async def apply_project_rules(self, project_id: str) -> None:
        await self._run_on_each(await self._with_browsers(project_id), ops.RefreshRules())

    async def apply_credentials(self, project_id: str) -> None:
        holders = [each for each in await self._with_browsers(project_id) if each.spec.has_credentials]
        await self._run_on_each(holders, ops.RefreshCredentials())

    async def rotate(self, session: Session) -> Session:
        rotated = await self._placement.run(session, ops.RotateLinks())
        self.connections.cut(session.link_salt, "The session's addresses were replaced.")
        return rotated

    async def replace_shared_links(self, project_id: str | None) -> None:
        """Nobody knows which keys hold the addresses of release 0.1.0, so they end for all."""
        for session in await self._records.with_salt_of_length(SHARED_SALT_LENGTH, project_id):
            try:
                await self.rotate(session)
            except TabyardError as error:
                if error.kind not in (SESSION_ENDED, NOT_FOUND):
                    raise

    async def perform(self, session: Session, command: Command[R]) -> R:
        """Run a command beside the session's browser. One that counts as activity wakes or resumes it."""
        try:
            return await self._placement.run(session, ops.RunCommand(command=command))
        except TabyardError as error:
            # Its caller never saw a temporary session, and a new call gets a new one.
            if session.lifetime.temporary and error.kind in (SESSION_ENDED, NOT_FOUND):
                message = "The browser for this call was lost: it crashed, or its server stopped."
                raise INTERRUPTED(message, retry_after=1) from None
            raise

    async def perform_if_live(self, session: Session, command: Command[None]) -> None:
        """For work that a hibernated session catches up on as it resumes."""
        await self._placement.run(session, ops.RunCommand(command=command, if_live=True))

    async def interrupt_agent(self, session: Session) -> None:
        """Stop the input that an agent is sending or has queued, because a person has taken over."""
        try:
            await self._placement.run(session, ops.Interrupt())
        except TabyardError as error:
            if error.kind is not NODE_OUTDATED:
                raise

    @contextlib.asynccontextmanager
    async def link(
        self, session: Session, key_id: str | None, *, token: str = "", bidi: bool = False
    ) -> AsyncIterator[Link]:
        """A CDP link. It lasts no longer than the key, or else the address and its token, that opened it."""
        async with contextlib.AsyncExitStack() as stack:
            link = await self._placement.connect(session, Access(key_id, session.link_salt, bidi), stack)
            if token:  # Here and not on the node, which may be of a release that knows no holders.
                stack.enter_context(self.connections.admitted_by(session.link_salt, link, token))
            yield link

    async def release_if_left(self, session: Session) -> None:
        """For a client that has gone. One that a hibernation cut off may come back, so its session stays."""
        try:
            if (current := await self._records.get(session.id)) and current.state in LIVE:
                await self._tasks.finish(self.release(current))
        except TabyardError as error:
            log.warning("session not released on disconnect", session=session.id, reason=error.message)

    def key_revoked(self, key_id: str) -> None:
        self.connections.cut(key_id, "The key was revoked.")

    async def close(self) -> None:
        await self.timelines.close()
        await self._tasks.drain(_CLOSE_SECONDS)

    async def _erase(self, session: Session) -> None:
        try:
            await self._placement.run(session, ops.Erase())
        except TabyardError as error:
            if error.kind is not NOT_FOUND:  # The monitor erases it once its timeout has passed.
                log.warning("temporary session not erased", session=session.id, reason=error.message)

    async def _with_browsers(self, project_id: str) -> list[Session]:
        wanted = SessionFilter(LIVE | {State.STARTING, State.RESUMING}, unlisted=True)
        return await self._records.page(project_id, wanted, None, None)

    async def _run_on_each(self, sessions: Sequence[Session], operation: ops.Operation[R]) -> int:
        """All get the operation even if it fails for one, and that failure is raised afterwards."""
        runs = (self._placement.run(session, operation) for session in sessions)
        for outcome in await asyncio.gather(*runs, return_exceptions=True):
            is_gone = isinstance(outcome, TabyardError) and outcome.kind is NOT_FOUND
            if isinstance(outcome, BaseException) and not is_gone:
                raise outcome
        return len(sessions)
