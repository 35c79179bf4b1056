"""What the faces do with sessions. Reads are answered here, and changes by a steward."""

import asyncio
import contextlib
import dataclasses
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence

from tabyard.accounts.callers import Caller
from tabyard.accounts.providers import Providers
from tabyard.core.errors import INVALID_REQUEST, NOT_FOUND, TabyardError
from tabyard.core.settings import Settings
from tabyard.core.spec import BrowserSpec, Kind
from tabyard.core.states import State
from tabyard.core.tasks import Tasks
from tabyard.core.traffic import Traffic
from tabyard.hosts.commands.pages import Touch
from tabyard.hosts.protocol import Command, Link, R
from tabyard.sessions.addresses import Addresses
from tabyard.sessions.claims import Claims
from tabyard.sessions.dispatch import Dispatch
from tabyard.sessions.fleet import Fleet
from tabyard.sessions.history import Event
from tabyard.sessions.model import (
    LIVE,
    Face,
    Options,
    Session,
    SessionFilter,
    SessionRequest,
    require_unended,
)
from tabyard.sessions.names import check_same_browser
from tabyard.sessions.providing import on_provider, require_own
from tabyard.sessions.records import Records
from tabyard.sessions.routing import Routing
from tabyard.sessions.steward import Amendment, Steward
from tabyard.sessions.terms import Terms
from tabyard.sessions.traffic import TrafficLog
from tabyard.store.keyring import Keyring

_QUICK_ACTION_MS = 120_000
_COUNT_SECONDS = 2


class Sessions:
    def __init__(
        self,
        records: Records,
        steward: Steward,
        fleet: Fleet,
        claims: Claims,
        routing: Routing,
        traffic: TrafficLog,
        providers: Providers,
        keyring: Keyring,
        settings: Settings,
    ) -> None:
        self.addresses = Addresses(records, keyring)
        self.connections = steward.connections
        self.terms = Terms(settings)
        self.routing = routing
        self._traffic = traffic
        self._records = records
        self._own = steward
        self._fleet = fleet
        self._dispatch = Dispatch(records, steward, fleet)
        self._claims = claims
        self._providers = providers
        self._tasks = Tasks()

    async def create(self, caller: Caller, request: SessionRequest) -> Session:
        undecided = not (request.provider or request.own_browser)
        if undecided and (account := await self._providers.account_for(caller, None)):
            request = on_provider(request, account)
        # Steel's SDKs repeat a create whose answer was lost, and only a chosen ID gives that away.
        if (
            request.id
            and (earlier := await self._records.get(request.id))
            and earlier.answers(caller, request)
        ):
            return earlier
        if request.provider:
            return await self._own.create(caller, request)
        return await self._dispatch.place(request.spec.kind, lambda steward: steward.create(caller, request))

    async def obtain(
        self, caller: Caller, request: SessionRequest, *, any_kind: bool
    ) -> tuple[Session, bool]:
        """The session of this name, awake, and whether it was made now."""
        if request.name is None:
            return await self.create(caller, request), True
        async with self._claims.take(f"{caller.project_id}/{request.name}"):
            if known := await self._records.named(caller.project_id, request.name):
                check_same_browser(known, request, any_kind=any_kind)
                if (known := await self._rouse(known)).state is State.AWAKE:
                    await self.perform(known, Touch())
                    if ids := request.spec.credential_ids:
                        known = await self.add_credentials(caller, known, ids)
                    return known, False
            return await self.create(caller, request), True

    async def fork(self, caller: Caller, source: Session, count: int) -> list[Session]:
        require_unended(require_own(source, "fork"))
        return await self._dispatch.ask(
            source, lambda steward, now: steward.fork(caller, now, count), starts=True
        )

    @contextlib.asynccontextmanager
    async def borrow(self, caller: Caller, spec: BrowserSpec, *, own: bool = False) -> AsyncIterator[Session]:
        """An unlisted session for one quick action."""
        request = SessionRequest(Face.QUICK, spec, Options(timeout_ms=_QUICK_ACTION_MS), own_browser=own)
        session = await self.create(caller, request)
        try:
            yield session
        finally:
            await self._tasks.finish(self._dispatch.ask(session, lambda steward, now: steward.erase(now)))

    async def get(self, caller: Caller, session_id: str) -> Session:
        session = await self._records.get(session_id.lower())
        if session is None or session.project_id != caller.project_id or not session.is_listed:
            raise NOT_FOUND(f"This project has no session {session_id[:64]}.")
        return session

    async def counted(self, session: Session) -> Session:
        """With its traffic up to this moment, where a row may be a few seconds behind."""
        if session.state in LIVE and not session.provider:
            with contextlib.suppress(TabyardError, TimeoutError):  # Reading must outlast its machine.
                async with asyncio.timeout(_COUNT_SECONDS):
                    return await self._dispatch.ask(session, lambda steward, now: steward.counted(now))
        return session

    async def history(self, session: Session) -> list[Event]:
        return await self._records.history(session.id)

    async def traffic(self, session: Session) -> Traffic:
        return await self._traffic.of((await self.counted(session)).id)

    async def page(
        self, caller: Caller, wanted: SessionFilter, cursor: str | None, limit: int, param: str = "cursorId"
    ) -> list[Session]:
        try:
            after = await self.get(caller, cursor) if cursor else None
        except TabyardError:
            raise INVALID_REQUEST("The cursor is not a session of this project.", param=param) from None
        return await self._records.page(caller.project_id, wanted, after, limit)

    async def count(self, caller: Caller, wanted: SessionFilter) -> int:
        return await self._records.count(caller.project_id, wanted)

    async def release(self, session: Session) -> Session:
        """Releasing a session that has ended changes nothing, so a repeated call succeeds."""
        return await self._dispatch.ask(session, lambda steward, now: steward.release(now))

    async def release_all(self, caller: Caller) -> int:
        live = await self._records.page(caller.project_id, SessionFilter(LIVE), None, None)
        timed = [session for session in live if session.face is not Face.BROWSERS]
        await asyncio.gather(*map(self.release, timed))
        return len(timed)

    async def sleep(self, session: Session) -> Session:
        return await self._dispatch.ask(
            require_own(session, "sleep"), lambda steward, now: steward.sleep(now)
        )

    async def hibernate(self, session: Session) -> Session:
        return await self._dispatch.ask(
            require_own(session, "hibernate"), lambda steward, now: steward.hibernate(now)
        )

    async def resume(self, session: Session) -> Session:
        return require_unended(await self._rouse(require_own(session, "resume")))

    async def save_profile(self, session: Session) -> bool:
        return await self._dispatch.ask(session, lambda steward, now: steward.save_profile(now), starts=True)

    async def amend(
        self,
        caller: Caller,
        session: Session,
        *,
        idle: Mapping[str, int | None],
        metadata: dict[str, str] | None,
        spec: Mapping[str, object],
    ) -> Session:
        amendment = Amendment(
            idle=dict(idle),
            metadata=metadata,
            spec=BrowserSpec().model_copy(update=spec),
            spec_fields=tuple(spec),
        )
        return await self._dispatch.ask(session, lambda steward, now: steward.amend(caller, now, amendment))

    async def add_credentials(self, caller: Caller, session: Session, ids: Sequence[str]) -> Session:
        """For good: a password that has been in its pages cannot be taken back."""
        return await self._dispatch.ask(
            session, lambda steward, now: steward.add_credentials(caller, now, list(ids))
        )

    async def apply_project_rules(self, project_id: str) -> None:
        await self._tell_each(
            await self._with_browsers(project_id), lambda steward, now: steward.reroute(now)
        )

    async def apply_credentials(self, project_id: str) -> None:
        holders = [each for each in await self._with_browsers(project_id) if each.spec.has_credentials]
        await self._tell_each(holders, lambda steward, now: steward.refresh_credentials(now))

    async def rotate(self, session: Session) -> Session:
        rotated = await self._dispatch.ask(session, lambda steward, now: steward.rotate(now))
        self.connections.cut(session.link_salt, "The session's addresses were replaced.")
        return rotated

    async def perform(self, session: Session, command: Command[R]) -> R:
        if session.provider:
            return await (await self._fleet.attending(session.id)).perform(session, command)
        return await self._dispatch.ask(
            session, lambda steward, now: steward.perform(now, command), starts=command.counts_as_activity
        )

    async def perform_if_live(self, session: Session, command: Command[None]) -> None:
        """For work that a hibernated session catches up on as it resumes."""
        await self._dispatch.ask(session, lambda steward, now: steward.perform_if_live(now, command))

    @contextlib.asynccontextmanager
    async def link(self, session: Session, key_id: str | None) -> AsyncIterator[Link]:
        """A CDP link. It lasts no longer than the key, or else the address, that opened it."""
        async with contextlib.AsyncExitStack() as stack:

            async def open_link(steward: Steward, now: Session) -> Link:
                # With the salt that let the caller in, which the steward compares with the latest.
                admitted = dataclasses.replace(now, link_salt=session.link_salt)
                return await stack.enter_async_context(steward.link(admitted, key_id))

            yield await self._dispatch.ask(session, open_link, starts=True)

    def key_revoked(self, key_id: str) -> None:
        self.connections.cut(key_id, "The key was revoked.")

    def quick_kind(self) -> Kind:
        return Kind.SHELL if Kind.SHELL in self._fleet.kinds else Kind.HEADLESS

    async def census(self) -> dict[State, int]:
        return await self._records.census()

    async def slot_use(self) -> tuple[int, int]:
        return await self._records.slot_use()

    async def _rouse(self, session: Session) -> Session:
        return await self._dispatch.ask(session, lambda steward, now: steward.rouse(now), starts=True)

    async def _with_browsers(self, project_id: str) -> list[Session]:
        wanted = SessionFilter(LIVE | {State.STARTING, State.RESUMING}, unlisted=True)
        return await self._records.page(project_id, wanted, None, None)

    async def _tell_each(
        self, sessions: Sequence[Session], call: Callable[[Steward, Session], Awaitable[None]]
    ) -> None:
        """All are told even if one cannot be, and that failure is raised afterwards."""
        told = (self._dispatch.ask(session, call) for session in sessions)
        for outcome in await asyncio.gather(*told, return_exceptions=True):
            if outcome and not (isinstance(outcome, TabyardError) and outcome.kind is NOT_FOUND):
                raise outcome
