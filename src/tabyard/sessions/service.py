"""Starts, finds, uses and ends sessions."""

import asyncio
import contextlib
import secrets
from collections.abc import AsyncIterable, AsyncIterator
from datetime import timedelta

import structlog
from websockets.frames import CloseCode

from tabyard.accounts.callers import Caller
from tabyard.core.errors import INVALID_REQUEST, NOT_FOUND, SESSION_ENDED, SESSION_FAILED, TabyardError
from tabyard.core.ids import new_uuid, now
from tabyard.core.settings import Settings
from tabyard.core.spec import BrowserSpec, Kind
from tabyard.core.states import EndReason, State
from tabyard.core.tasks import Tasks
from tabyard.files.service import Files
from tabyard.hosts.protocol import Command, Host, Link, R, StartOrder
from tabyard.sessions.addresses import Addresses
from tabyard.sessions.model import MILLISECOND, Face, Options, Session, SessionFilter, SessionRequest
from tabyard.sessions.records import Records
from tabyard.store.keyring import Keyring

log = structlog.get_logger()

START_SECONDS = 50  # Steel's SDKs give up after 60, and repeat the call.
_QUICK_ACTION_MS = 120_000
LIVE = frozenset({State.AWAKE, State.ASLEEP})


class Sessions:
    def __init__(
        self, records: Records, host: Host, files: Files, keyring: Keyring, settings: Settings
    ) -> None:
        self.addresses = Addresses(records, keyring)
        self._records = records
        self._host = host
        self._files = files
        self._settings = settings
        self._tasks = Tasks()
        self._links_by_key: dict[Link, str] = {}

    async def create(self, caller: Caller, request: SessionRequest) -> Session:
        if request.id and (earlier := await self._records.get(request.id)):
            # Steel's SDKs repeat a create whose answer was lost, and only a chosen ID gives that away.
            asked = (caller.project_id, request.face, request.spec, request.options, request.metadata)
            had = (earlier.project_id, earlier.face, earlier.spec, earlier.options, earlier.metadata)
            if asked == had and earlier.state in LIVE and request.context is None:
                return earlier
        session = Session(
            id=request.id or new_uuid(),
            organisation_id=caller.organisation_id,
            project_id=caller.project_id,
            key_id=caller.key_id,
            face=request.face,
            state=State.STARTING,
            version=0,
            spec=request.spec,
            options=request.options,
            metadata=request.metadata,
            link_salt=secrets.token_hex(16),
            node_id=self._records.node_id,
            created_at=now(),
            deadline=now() + timedelta(seconds=2 * START_SECONDS),
        )
        order = StartOrder(
            session_id=session.id, project_id=session.project_id, spec=session.spec, context=request.context
        )
        try:
            await self._records.admit(session)
            return await self._start(session, order)
        except BaseException:
            await self._tasks.finish(self._erase(session))
            raise

    @contextlib.asynccontextmanager
    async def borrow(self, caller: Caller, spec: BrowserSpec) -> AsyncIterator[Session]:
        """An unlisted session for one quick action."""
        session = await self.create(
            caller, SessionRequest(Face.QUICK, spec, Options(timeout_ms=_QUICK_ACTION_MS))
        )
        try:
            yield session
        finally:
            await self._tasks.finish(self._erase(session))

    async def get(self, caller: Caller, session_id: str) -> Session:
        session = await self._records.get(session_id.lower())
        if session is None or session.project_id != caller.project_id or _is_unlisted(session):
            raise NOT_FOUND(f"This project has no session {session_id[:64]}.")
        return session

    async def page(
        self, caller: Caller, wanted: SessionFilter, cursor: str | None, limit: int
    ) -> list[Session]:
        try:
            after = await self.get(caller, cursor) if cursor else None
        except TabyardError:
            raise INVALID_REQUEST("The cursor is not a session of this project.", param="cursorId") from None
        return await self._records.page(caller.project_id, wanted, after, limit)

    async def count(self, caller: Caller, wanted: SessionFilter) -> int:
        return await self._records.count(caller.project_id, wanted)

    async def release(self, session: Session) -> None:
        """Releasing a session that has ended changes nothing, so a repeated call succeeds."""
        current: Session | None = session
        while current and current.state is not State.ENDED:
            if await self.end(current, EndReason.USER_REQUESTED):
                return
            current = await self._records.get(session.id)

    async def release_all(self, caller: Caller) -> int:
        live = await self._records.page(caller.project_id, SessionFilter(LIVE), None, None)
        await asyncio.gather(*map(self.release, live))
        return len(live)

    async def end(self, session: Session, reason: EndReason, detail: str | None = None) -> bool:
        """End a session unless it changed since it was read. Of several racing callers, one wins."""
        if _is_unlisted(session):
            return await self._tasks.finish(self._erase(session))
        return await self._tasks.finish(self._end(session, reason, detail))

    async def perform(self, session: Session, command: Command[R]) -> R:
        _require_browser(session)
        return await self._host.perform(session.id, command)

    @contextlib.asynccontextmanager
    async def link(self, session: Session, key_id: str | None) -> AsyncIterator[Link]:
        """A CDP link. One that a key opened lasts no longer than that key."""
        _require_browser(session)
        link = await self._host.open_link(session.id)
        if key_id:
            self._links_by_key[link] = key_id
        try:
            yield link
        finally:
            self._links_by_key.pop(link, None)
            link.close(CloseCode.GOING_AWAY, "The connection was closed.")

    def key_revoked(self, key_id: str) -> None:
        for link, opener in self._links_by_key.items():
            if opener == key_id:
                link.close(CloseCode.POLICY_VIOLATION, "The key was revoked.")

    def timeout_ms(self, asked: int | None) -> int:
        most = self._settings.max_timeout_seconds * 1000
        if asked is not None and asked > most:
            raise INVALID_REQUEST(
                f"timeout is at most {most} ms ({most / 3_600_000:g} hours).", param="timeout"
            )
        return asked or min(self._settings.default_timeout_seconds * 1000, most)

    def check_region(self, region: str | None) -> None:
        if region not in (None, self._settings.region):
            message = f'region must be this server\'s own, "{self._settings.region}", or be left out.'
            raise INVALID_REQUEST(message, param="region")

    def quick_kind(self) -> Kind:
        return Kind.SHELL if Kind.SHELL in self._host.kinds else Kind.HEADLESS

    async def census(self) -> dict[State, int]:
        return await self._records.census()

    async def warm(self) -> int:
        return (await self._host.report()).warm

    async def browser_lost(self, session_id: str, detail: str) -> None:
        while (session := await self._records.get(session_id)) and session.state is not State.ENDED:
            await self.end(session, EndReason.BROWSER_CRASHED, detail)

    async def store_download(
        self, project_id: str, session_id: str, name: str, chunks: AsyncIterable[bytes]
    ) -> str:
        return await self._files.store_download(project_id, session_id, name, chunks)

    async def close(self) -> None:
        await self._tasks.drain(timeout=10)

    async def _start(self, session: Session, order: StartOrder) -> Session:
        try:
            async with asyncio.timeout(START_SECONDS):
                started = await self._host.start(order)
        except TimeoutError:
            raise SESSION_FAILED(f"The browser was not ready within {START_SECONDS} s.") from None
        deadline = now() + session.options.timeout_ms * MILLISECOND
        awake = await self._records.move(
            session, State.AWAKE, user_agent=started.user_agent, deadline=deadline
        )
        if awake is None:
            raise SESSION_FAILED("The browser was lost as it started.")
        log.info("session started", session=session.id, kind=session.spec.kind.value, face=session.face.value)
        return awake

    async def _end(self, session: Session, reason: EndReason, detail: str | None) -> bool:
        ending = {"end_reason": reason, "end_detail": detail, "ended_at": now(), "deadline": None}
        if not await self._records.move(session, State.ENDED, **ending):
            return False
        await self._host.stop(session.id, f"The session ended: {reason}.")
        self._tasks.spawn(self._files.retire_session(session.id))
        log.info("session ended", session=session.id, reason=reason.value, detail=detail)
        return True

    async def _erase(self, session: Session) -> bool:
        # A refused create may share its ID with a running session, whose browser must be left alone.
        if erased := await self._records.erase(session):
            await self._host.stop(session.id, "The session ended.")
        return erased


def _is_unlisted(session: Session) -> bool:
    return session.face is Face.QUICK or session.state is State.STARTING


def _require_browser(session: Session) -> None:
    if session.state is State.ENDED:
        raise SESSION_ENDED(f"Session {session.id} has ended ({session.end_reason}).")
