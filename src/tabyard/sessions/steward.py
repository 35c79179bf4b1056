"""Carries out each change to a session on the machine that holds it. Its public calls survive JSON."""

import contextlib
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, TypeVar

from tabyard.accounts.callers import Caller
from tabyard.core.errors import INVALID_LINK, INVALID_REQUEST, ErrorCode
from tabyard.core.spec import BrowserSpec, Message
from tabyard.core.states import EndReason, State
from tabyard.hosts.commands.network import Reroute
from tabyard.hosts.protocol import BrowserGone, Command, Link, Machine, R
from tabyard.sessions.clocks import idle_deadline
from tabyard.sessions.connections import Connections
from tabyard.sessions.lifecycle import Lifecycle
from tabyard.sessions.logins import check_may_intercept
from tabyard.sessions.model import (
    LIVE,
    Session,
    SessionRequest,
    require_unended,
)
from tabyard.sessions.providing import require_own
from tabyard.sessions.records import Records
from tabyard.sessions.routing import Routing
from tabyard.sessions.saving import Saver
from tabyard.sessions.starting import Starter

T = TypeVar("T")
SESSION_HIBERNATED = ErrorCode("session_hibernated", 409, "The call needs a browser, and resumes none.")
_ATTEMPTS = 3


class Amendment(Message):
    idle: dict[str, int | None]
    metadata: dict[str, str] | None
    spec: BrowserSpec
    spec_fields: tuple[str, ...]
    """Those of `spec` that change."""


class Steward:
    def __init__(
        self,
        records: Records,
        host: Machine,
        lifecycle: Lifecycle,
        starter: Starter,
        saver: Saver,
        routing: Routing,
    ) -> None:
        self.connections = Connections()
        self._records = records
        self._host = host
        self._lifecycle = lifecycle
        self._starter = starter
        self._saver = saver
        self._routing = routing
        self._told: dict[str, object] = {}
        self._provider_links: dict[Link, Session] = {}

    async def create(self, caller: Caller, request: SessionRequest) -> Session:
        return await self._starter.create(caller, request)

    async def fork(self, caller: Caller, source: Session, count: int) -> list[Session]:
        return await self._starter.fork(caller, source, count)

    async def erase(self, session: Session) -> None:
        await self._lifecycle.tasks.finish(self._lifecycle.erase(session))

    async def counted(self, session: Session) -> Session:
        return await self._lifecycle.counted(session)

    async def release(self, session: Session) -> Session:
        """Releasing a session that has ended changes nothing, so a repeated call succeeds."""
        return await self._lifecycle.in_turn(
            session.id, lambda current: self._lifecycle.end(current, EndReason.USER_REQUESTED)
        )

    async def sleep(self, session: Session) -> Session:
        return await self._unless_ended(session, self._lifecycle.sleep)

    async def hibernate(self, session: Session) -> Session:
        why = "It was asked to hibernate."
        return await self._unless_ended(
            session, lambda live: self._lifecycle.hibernate(live, why, requested=True)
        )

    async def rouse(self, session: Session) -> Session:
        """One that has ended is answered as it is."""
        return await self._lifecycle.in_turn(session.id, self._rouse)

    async def save_profile(self, session: Session) -> bool:
        async def save(current: Session) -> bool:
            current = current if current.state in LIVE else await self._rouse(current)
            await self._saver.prepare(current)
            sync = await self._saver.profile(current)
            await self._records.change(current, profile_sync=sync)
            return sync == "saved"

        return await self._unless_ended(session, save)

    async def amend(self, caller: Caller, session: Session, amendment: Amendment) -> Session:
        idle, metadata = amendment.idle, amendment.metadata
        spec = {name: getattr(amendment.spec, name) for name in amendment.spec_fields}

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
                if spec.get("proxy"):
                    check_may_intercept(caller, changes["spec"])
            changed = await self._records.change(current, **changes)
            return await self._reroute(changed) if spec else changed

        return await self._unless_ended(session, change)

    async def add_credentials(self, caller: Caller, session: Session, ids: list[str]) -> Session:
        return await self._unless_ended(session, lambda now: self._starter.logins.add(caller, now, ids))

    async def refresh_credentials(self, session: Session) -> None:
        await self._lifecycle.in_turn(session.id, self._starter.logins.refresh)

    async def reroute(self, session: Session) -> None:
        await self._lifecycle.in_turn(session.id, self._reroute)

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
        async def wait_for_turn(_: Session) -> None:
            """One that is resuming just now may have missed it."""

        await self._lifecycle.in_turn(session.id, wait_for_turn)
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
            if session.provider and not key_id:
                self._provider_links[link] = session
            try:
                yield link
            finally:
                self._provider_links.pop(link, None)

    async def reconcile(self) -> None:
        """Catch up on rules and credentials whose change never reached this machine."""
        told: dict[str, object] = {}
        for session in await self._records.on_this_node():
            if session.state in LIVE and session.is_listed:
                terms = await self._routing.of(session), await self._starter.logins.of(session)
                if self._told.get(session.id) != terms:
                    await self.reroute(session)
                    await self.refresh_credentials(session)
                told[session.id] = terms
        self._told = told

    async def recheck_addresses(self) -> None:
        """A provider's session has no machine of its own, so any may have replaced its addresses."""
        for session in tuple(self._provider_links.values()):
            if (current := await self._records.get(session.id)) and current.link_salt != session.link_salt:
                self.connections.cut(session.link_salt, "The session's addresses were replaced.")

    async def _reroute(self, session: Session) -> Session:
        with contextlib.suppress(BrowserGone):
            await self._host.perform(session.id, Reroute(route=await self._routing.of(session)))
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
