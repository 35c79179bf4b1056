"""Finds the manager for an operation: that of the node which holds the session, or of one with room."""

import asyncio
import dataclasses
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from typing import Protocol

from tabyard.accounts.callers import Caller
from tabyard.core.errors import (
    NO_CAPACITY,
    NOT_SERVED_HERE,
    OUTCOME_UNKNOWN,
    SESSION_FAILED,
    ErrorCode,
    TabyardError,
)
from tabyard.core.ids import new_uuid
from tabyard.core.logs import log_about
from tabyard.core.spec import Kind
from tabyard.core.states import State
from tabyard.hosts.protocol import BrowserHost, Link, R
from tabyard.sessions.locks import SESSION_BUSY
from tabyard.sessions.manager import Access
from tabyard.sessions.model import LIVE, Session, SessionRequest
from tabyard.sessions.operations import (
    AddToTimeline,
    Interrupt,
    Operation,
    Resume,
    RunCommand,
    StoredOptions,
    StoreTimeline,
)
from tabyard.sessions.records import Records, no_capacity

NODE_UNREACHABLE = ErrorCode(
    "node_unreachable", 503, "The machine that holds the session does not answer.", retryable=True
)
NODE_OUTDATED = ErrorCode(
    "node_outdated", 503, "A node runs an earlier release, which does not know the named option or call."
)
_ATTEMPTS = 6
_CANNOT_SERVE = (NODE_OUTDATED, NOT_SERVED_HERE)
_FOR_THE_DRIVER = {each.name for each in (RunCommand, Interrupt, StoreTimeline, AddToTimeline)}
_START_SECONDS = 30  # Longer than it takes to give up a node that died.
_POLL_SECONDS = 0.2


class RequestNotSent(TabyardError):
    """The node never heard the call, so another may be asked."""

    def __init__(self) -> None:
        super().__init__(NODE_UNREACHABLE, "The machine for this session cannot be reached.", retry_after=2)


class Manager(Protocol):
    """This process's `SessionManager`, or another machine's."""

    async def create(self, caller: Caller, request: SessionRequest) -> Session: ...

    async def run(self, session_id: str, operation: Operation[R]) -> R: ...

    def connect(self, session_id: str, access: Access) -> AbstractAsyncContextManager[Link]: ...


class Nodes(Protocol):
    @property
    def kinds(self) -> frozenset[Kind]: ...

    async def manager_of(self, node_id: str) -> Manager: ...

    async def with_room(self, kind: Kind) -> Sequence[Manager]:
        """A few that might start such a browser, the likeliest first."""

    async def driver_of(self, session_id: str) -> Manager:
        """The one that runs commands, and so keeps refs and the pointer, for a session at a provider."""

    async def warm(self) -> int:
        """How many browsers are parked. It raises while no session can be made."""

    async def drain(self) -> None:
        """Give the commands that this process is waiting for on other machines a bounded time."""


class OneMachine:
    def __init__(self, manager: Manager, host: BrowserHost) -> None:
        self.kinds = host.kinds
        self._manager = manager
        self._host = host

    async def manager_of(self, node_id: str) -> Manager:
        return self._manager

    async def with_room(self, kind: Kind) -> Sequence[Manager]:
        return [self._manager]

    async def driver_of(self, session_id: str) -> Manager:
        return self._manager

    async def warm(self) -> int:
        return (await self._host.report()).warm

    async def drain(self) -> None:
        return None


class Placement:
    def __init__(self, records: Records, own: Manager, nodes: Nodes) -> None:
        self._records = records
        self._own = own
        self._nodes = nodes

    async def create(self, caller: Caller, request: SessionRequest) -> Session:
        if request.provider:
            return await self._own.create(caller, request)
        # With its ID chosen here, the row tells whether a node whose answer was lost made the session.
        session_id = request.id or new_uuid()
        sent = dataclasses.replace(request, id=session_id)
        log_about(session=session_id)
        try:
            return await self._place(request.spec.kind, lambda manager: manager.create(caller, sent))
        except TabyardError as error:
            made = await self._once_started(session_id) if error.kind is NODE_UNREACHABLE else None
            # An ID that the caller chose may be that of some other session.
            asked = dataclasses.replace(request, context=None)
            if made and made.state in LIVE and (request.id is None or made.answers(caller, asked)):
                return made
            raise

    async def run(self, session: Session, operation: Operation[R]) -> R:
        if session.provider and operation.name in _FOR_THE_DRIVER:
            return await (await self._nodes.driver_of(session.id)).run(session.id, operation)

        async def run(manager: Manager, now: Session) -> R:
            return await manager.run(now.id, _for(now, operation))

        return await self._follow(session, run, resumes=operation.resumes)

    async def connect(self, session: Session, access: Access, stack: AsyncExitStack) -> Link:
        async def connect(manager: Manager, now: Session) -> Link:
            if now.state is State.HIBERNATED:
                await manager.run(now.id, _for(now, Resume()))
            return await stack.enter_async_context(manager.connect(now.id, access))

        return await self._follow(session, connect, resumes=True)

    async def _once_started(self, session_id: str) -> Session | None:
        """The session that a node was asked for, or None once it is clear that the node made none."""
        try:
            async with asyncio.timeout(_START_SECONDS):
                while (made := await self._records.get(session_id)) and made.state is State.STARTING:  # noqa: ASYNC110
                    await asyncio.sleep(_POLL_SECONDS)
                return made
        except (TimeoutError, TabyardError):
            raise OUTCOME_UNKNOWN(
                f"The machine that was starting session {session_id} stopped answering. Look for that "
                "session before you ask for another."
            ) from None

    async def _follow(
        self, session: Session, call: Callable[[Manager, Session], Awaitable[R]], *, resumes: bool
    ) -> R:
        """If the session has moved since it was read, the call follows it."""
        for _ in range(_ATTEMPTS):
            try:
                return await self._send(session, call, resumes)
            except TabyardError as error:
                # Each of these means that nothing was done.
                if not (isinstance(error, RequestNotSent) or error.kind in (SESSION_BUSY, NO_CAPACITY)):
                    raise
                current = await self._records.get(session.id)
                if current is None or current.version == session.version:
                    raise
                if error.kind is not SESSION_BUSY and current.node_id == session.node_id:
                    raise
                session = current
        return await self._send(session, call, resumes)

    async def _send(
        self, session: Session, call: Callable[[Manager, Session], Awaitable[R]], resumes: bool
    ) -> R:
        if session.node_id:
            return await call(await self._nodes.manager_of(session.node_id), session)
        if resumes and session.state is State.HIBERNATED:
            return await self._place(session.spec.kind, lambda manager: call(manager, session))
        return await call(self._own, session)

    async def _place(self, kind: Kind, call: Callable[[Manager], Awaitable[R]]) -> R:
        refusal = None
        for manager in await self._nodes.with_room(kind):
            try:
                return await call(manager)
            except RequestNotSent:
                continue
            except TabyardError as error:
                if error.kind not in (NO_CAPACITY, SESSION_FAILED, *_CANNOT_SERVE):
                    raise
                # A node that could serve the request and is full says more than one that could not.
                refusal = refusal if refusal and error.kind in _CANNOT_SERVE else error
        raise refusal or no_capacity()


def _for(session: Session, operation: Operation[R]) -> Operation[R]:
    if not (operation.resumes and session.state is State.HIBERNATED):
        return operation
    return operation.model_copy(update={"stored": StoredOptions(spec=session.spec, options=session.options)})
