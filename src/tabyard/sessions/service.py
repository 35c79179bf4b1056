"""What the faces do with sessions."""

import asyncio
import contextlib
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from typing import Any, TypeVar

from tabyard.accounts.callers import Caller
from tabyard.accounts.providers import Providers
from tabyard.core.errors import INVALID_LINK, INVALID_REQUEST, NOT_FOUND, ErrorCode, TabyardError
from tabyard.core.settings import Settings
from tabyard.core.spec import BrowserSpec, Kind
from tabyard.core.states import EndReason, State
from tabyard.core.traffic import Traffic
from tabyard.hosts.commands.network import Reroute
from tabyard.hosts.commands.pages import Touch
from tabyard.hosts.protocol import BrowserGone, Command, Link, Machine, R
from tabyard.sessions.addresses import Addresses
from tabyard.sessions.clocks import idle_deadline
from tabyard.sessions.connections import Connections
from tabyard.sessions.history import Event
from tabyard.sessions.lifecycle import Lifecycle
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
from tabyard.sessions.saving import Saver
from tabyard.sessions.starting import Starter
from tabyard.sessions.terms import Terms
from tabyard.sessions.traffic import TrafficLog
from tabyard.store.keyring import Keyring

T = TypeVar("T")
SESSION_HIBERNATED = ErrorCode("session_hibernated", 409, "The call needs a browser, and resumes none.")
_QUICK_ACTION_MS = 120_000
_ATTEMPTS = 3


class Sessions:
    def __init__(
        self,
        records: Records,
        host: Machine,
        lifecycle: Lifecycle,
        starter: Starter,
        saver: Saver,
        routing: Routing,
        traffic: TrafficLog,
        providers: Providers,
        keyring: Keyring,
        settings: Settings,
    ) -> None:
        self.addresses = Addresses(records, keyring)
        self.connections = Connections()
        self.terms = Terms(settings)
        self.routing = routing
        self._traffic = traffic
        self._records = records
        self._host = host
        self._lifecycle = lifecycle
        self._starter = starter
        self._saver = saver
        self._providers = providers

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
        return await self._starter.create(caller, request)

    async def obtain(
        self, caller: Caller, request: SessionRequest, *, any_kind: bool
    ) -> tuple[Session, bool]:
        """The session of this name, awake, and whether it was made now."""
        if request.name is None:
            return await self.create(caller, request), True
        async with self._lifecycle.turns.take(f"{caller.project_id}/{request.name}"):
            if known := await self._records.named(caller.project_id, request.name):
                check_same_browser(known, request, any_kind=any_kind)
                if (known := await self._lifecycle.in_turn(known.id, self._rouse)).state is State.AWAKE:
                    await self.perform(known, Touch())
                    if ids := request.spec.credential_ids:
                        known = await self.add_credentials(caller, known, ids)
                    return known, False
            return await self.create(caller, request), True

    async def add_credentials(self, caller: Caller, session: Session, ids: Sequence[str]) -> Session:
        """For good: a password that has been in its pages cannot be taken back."""
        return await self._unless_ended(session, lambda now: self._starter.logins.add(caller, now, ids))

    async def fork(self, caller: Caller, source: Session, count: int) -> list[Session]:
        return await self._starter.fork(caller, require_unended(require_own(source, "fork")), count)

    @contextlib.asynccontextmanager
    async def borrow(self, caller: Caller, spec: BrowserSpec, *, own: bool = False) -> AsyncIterator[Session]:
        """An unlisted session for one quick action."""
        request = SessionRequest(Face.QUICK, spec, Options(timeout_ms=_QUICK_ACTION_MS), own_browser=own)
        session = await self.create(caller, request)
        try:
            yield session
        finally:
            await self._lifecycle.tasks.finish(self._lifecycle.erase(session))

    async def get(self, caller: Caller, session_id: str) -> Session:
        session = await self._records.get(session_id.lower())
        if session is None or session.project_id != caller.project_id or not session.is_listed:
            raise NOT_FOUND(f"This project has no session {session_id[:64]}.")
        return session

    async def counted(self, session: Session) -> Session:
        """With its traffic up to this moment, where a row may be a few seconds behind."""
        return await self._lifecycle.counted(session) if session.state in LIVE else session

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
        return await self._lifecycle.in_turn(
            session.id, lambda current: self._lifecycle.end(current, EndReason.USER_REQUESTED)
        )

    async def release_all(self, caller: Caller) -> int:
        live = await self._records.page(caller.project_id, SessionFilter(LIVE), None, None)
        timed = [session for session in live if session.face is not Face.BROWSERS]
        await asyncio.gather(*map(self.release, timed))
        return len(timed)

    async def sleep(self, session: Session) -> Session:
        return await self._unless_ended(require_own(session, "sleep"), self._lifecycle.sleep)

    async def hibernate(self, session: Session) -> Session:
        return await self._unless_ended(
            require_own(session, "hibernate"),
            lambda live: self._lifecycle.hibernate(live, "It was asked to hibernate.", requested=True),
        )

    async def resume(self, session: Session) -> Session:
        return await self._unless_ended(require_own(session, "resume"), self._rouse)

    async def save_profile(self, session: Session) -> bool:
        async def save(current: Session) -> bool:
            current = current if current.state in LIVE else await self._rouse(current)
            await self._saver.prepare(current)
            sync = await self._saver.profile(current)
            await self._records.change(current, profile_sync=sync)
            return sync == "saved"

        return await self._unless_ended(session, save)

    async def amend(
        self,
        session: Session,
        *,
        idle: Mapping[str, int | None],
        metadata: dict[str, str] | None,
        spec: Mapping[str, object],
    ) -> Session:
        async def change(current: Session) -> Session:
            changes: dict[str, Any] = {} if metadata is None else {"metadata": metadata}
            if idle:
                if current.options.idle is None:
                    field = next(iter(idle))
                    raise INVALID_REQUEST(f"This session has a timeout, so it takes no {field}.", param=field)
                settings = current.options.idle.model_copy(update=idle)
                changes["options"] = current.options.model_copy(update={"idle": settings})
                changes["deadline"] = idle_deadline(settings, current.last_active_at)
            if spec:
                require_own(current, next(iter(spec)))
                changes["spec"] = current.spec.model_copy(update=spec)
            changed = await self._records.change(current, **changes)
            return await self._reroute(changed) if spec else changed

        return await self._unless_ended(session, change)

    async def apply_project_rules(self, project_id: str) -> None:
        starting = SessionFilter(LIVE | {State.STARTING, State.RESUMING}, unlisted=True)

        async def apply(session: Session) -> None:
            try:
                await self._lifecycle.in_turn(session.id, self._reroute)
            except TabyardError as error:
                if error.kind is not NOT_FOUND:
                    raise

        await asyncio.gather(*map(apply, await self._records.page(project_id, starting, None, None)))

    async def rotate(self, session: Session) -> Session:
        async def replace_salt(current: Session) -> Session:
            rotated = await self._records.change(current, link_salt=secrets.token_hex(16))
            self.connections.cut(current.link_salt, "The session's addresses were replaced.")
            return rotated

        return await self._unless_ended(session, replace_salt)

    async def perform(self, session: Session, command: Command[R]) -> R:
        return await self._with_browser(
            session,
            lambda: self._lifecycle.host_of(session).perform(session.id, command),
            resume=command.counts_as_activity,
        )

    async def perform_if_live(self, session: Session, command: Command[None]) -> None:
        """For work that a hibernated session catches up on as it resumes."""
        async with self._lifecycle.turns.take(session.id):
            pass  # One that is resuming just now may have missed it.
        with contextlib.suppress(BrowserGone):
            await self._host.perform(session.id, command)

    @contextlib.asynccontextmanager
    async def link(self, session: Session, key_id: str | None) -> AsyncIterator[Link]:
        """A CDP link. It lasts no longer than the key, or else the address, that opened it."""
        link = await self._with_browser(
            session, lambda: self._lifecycle.host_of(session).open_link(session.id), resume=True
        )
        with self.connections.admitted_by(key_id or session.link_salt, link):
            current = session if key_id else await self._records.get(session.id)
            if current is None or current.link_salt != session.link_salt:
                raise INVALID_LINK("This address has been replaced.")
            yield link

    def key_revoked(self, key_id: str) -> None:
        self.connections.cut(key_id, "The key was revoked.")

    def quick_kind(self) -> Kind:
        return Kind.SHELL if Kind.SHELL in self._host.kinds else Kind.HEADLESS

    async def census(self) -> dict[State, int]:
        return await self._records.census()

    async def warm(self) -> int:
        return (await self._host.report()).warm

    async def _reroute(self, session: Session) -> Session:
        with contextlib.suppress(BrowserGone):
            await self._host.perform(session.id, Reroute(route=await self.routing.of(session)))
        return session

    async def _rouse(self, session: Session) -> Session:
        if session.state is State.HIBERNATED:
            return await self._starter.resume(session)
        return await self._lifecycle.wake(session)

    async def _unless_ended(self, session: Session, step: Callable[[Session], Awaitable[T]]) -> T:
        return await self._lifecycle.in_turn(session.id, lambda current: step(require_unended(current)))

    async def _with_browser(self, session: Session, use: Callable[[], Awaitable[T]], *, resume: bool) -> T:
        """The session may have given up its browser since it was read, or be about to get one."""

        async def settle(current: Session) -> Session:
            if current.state is State.HIBERNATED and not resume:
                raise SESSION_HIBERNATED(f"Session {session.id} is hibernated. Resume it first.")
            return await self._rouse(current) if resume else current

        for _ in range(_ATTEMPTS):
            with contextlib.suppress(BrowserGone):
                if require_unended(session).state in LIVE:
                    return await use()
            session = await self._unless_ended(session, settle)
        return await use()
