"""The session manager of another machine, reached over HTTP."""

import asyncio
import contextlib
import json
import secrets
import ssl
from collections.abc import AsyncIterator
from types import ModuleType
from typing import Any, cast
from urllib.parse import urlencode

import httpx2
import structlog
from websockets.exceptions import InvalidStatus, WebSocketException
from websockets.frames import CloseCode

from tabyard.accounts.callers import Caller
from tabyard.cluster import protocol_1, wire
from tabyard.cluster.registry import Node
from tabyard.core.errors import INTERNAL, NOT_FOUND, OUTCOME_UNKNOWN, TabyardError
from tabyard.core.logs import log_subject
from tabyard.core.settings import Settings
from tabyard.hosts.link import ChromeLink, open_upstream
from tabyard.hosts.protocol import Link, R
from tabyard.sessions.gates import FINISH_SECONDS
from tabyard.sessions.manager import Access
from tabyard.sessions.model import Session, SessionRequest
from tabyard.sessions.operations import Interrupt, Operation, RunCommand
from tabyard.sessions.placement import NODE_UNREACHABLE, RequestNotSent
from tabyard.sessions.records import Records

log = structlog.get_logger()

_CONNECT_SECONDS = 3
_CALL_SECONDS = 900  # Fifty forks, four at a time.
_OPEN_LINK_SECONDS = 210  # The session's lock, and then a resume.
_POLL_SECONDS = 0.05


def cluster_tls(settings: Settings) -> ssl.SSLContext:
    tls = ssl.create_default_context(cafile=settings.cluster_ca)
    # Nodes come and go with new addresses, so a certificate from the cluster's own authority is enough.
    tls.check_hostname = settings.cluster_ca is None
    return tls


class RemoteManager:
    def __init__(self, node: Node, records: Records, tls: ssl.SSLContext, settings: Settings) -> None:
        assert node.url
        secret = settings.cluster_secret.get_secret_value().strip() if settings.cluster_secret else ""
        self._url = node.url
        self._protocol = node.protocol
        self._records = records
        self._tls = tls if node.url.startswith("https:") else None
        self._headers = {"Authorization": f"Bearer {secret}"}
        self._ping_seconds = settings.ping_seconds
        self._links: set[ChromeLink] = set()
        self._waits: set[asyncio.Timeout] = set()
        self._commands: dict[str, str] = {}
        """The session of each command in flight, by the call's ID."""
        self._http = httpx2.AsyncClient(
            base_url=node.url,
            headers=self._headers,
            verify=tls,
            trust_env=False,
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
            limits=httpx2.Limits(max_connections=1000, max_keepalive_connections=20, keepalive_expiry=30),
        )

    async def create(self, caller: Caller, request: SessionRequest) -> Session:
        return cast(
            Session, await self._call(None, wire.Create.model_construct(caller=caller, request=request))
        )

    async def run(self, session_id: str, operation: Operation[R]) -> R:
        if not (isinstance(operation, RunCommand) and operation.command.counts_as_activity):
            return cast(R, await self._call(session_id, operation))
        call_id = secrets.token_hex(8)
        self._commands[call_id] = session_id
        try:
            return cast(R, await self._call(session_id, operation.model_copy(update={"call_id": call_id})))
        finally:
            del self._commands[call_id]

    @contextlib.asynccontextmanager
    async def connect(self, session_id: str, access: Access) -> AsyncIterator[Link]:
        query = urlencode({"key": access.key_id} if access.key_id else {"salt": access.link_salt})
        query += "&bidi=true" if access.bidi else ""
        url = f"ws{self._url.removeprefix('http')}/node/link/{session_id}?{query}"
        try:
            async with self._waiting(_OPEN_LINK_SECONDS):
                upstream = await open_upstream(
                    url, ssl=self._tls, additional_headers=self._headers, open_timeout=None
                )
        except InvalidStatus as refusal:
            raise wire.read_error(bytes(refusal.response.body)) from None
        except ConnectionRefusedError:
            raise RequestNotSent from None
        except (OSError, WebSocketException):
            raise _unreachable() from None
        link = ChromeLink(upstream, None, ping_seconds=self._ping_seconds, on_close=self._links.discard)
        self._links.add(link)
        try:
            yield link
        finally:
            link.close(CloseCode.GOING_AWAY, "The connection was closed.")

    async def drain(self) -> None:
        """Wait for commands in flight. Past the bound, have the node answer them as far as they got."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(FINISH_SECONDS):
                while self._commands:  # noqa: ASYNC110
                    await asyncio.sleep(_POLL_SECONDS)
        cut_off = (
            self.run(session_id, Interrupt(call_id=each)) for each, session_id in self._commands.items()
        )
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*cut_off, return_exceptions=True), _CONNECT_SECONDS)

    async def close(self, reason: str) -> None:
        """Whatever waits on the node stops waiting."""
        for link in tuple(self._links):
            link.close(CloseCode.GOING_AWAY, reason)
        for wait in self._waits:
            if not wait.expired():
                wait.reschedule(0)
        await self._http.aclose()

    async def _call(self, session_id: str | None, operation: Operation[Any]) -> object:
        if self._protocol > 1:
            path, body = f"/node/run/{operation.name}", wire.write_call(session_id, operation)
            return _read_answer(wire, operation, await self._post(path, body, operation))
        session = await self._records.get(session_id) if session_id else None
        if session_id and not session:
            raise NOT_FOUND(f"This project has no session {session_id}.")
        # Checking a large context against that release's schemas is slow.
        name, body = await asyncio.to_thread(protocol_1.write_call, session, operation)
        return _read_answer(protocol_1, operation, await self._post(f"/node/{name}", body, operation))

    async def _post(self, path: str, body: bytes, operation: Operation[Any]) -> httpx2.Response:
        if self._http.is_closed:
            raise RequestNotSent
        try:
            async with self._waiting(_CALL_SECONDS):
                return await self._http.post(
                    path, content=body, headers={wire.LOG_HEADER: urlencode(log_subject())}
                )
        except (httpx2.ConnectError, httpx2.ConnectTimeout):
            raise RequestNotSent from None
        except (httpx2.HTTPError, TimeoutError):
            if operation.repeatable:
                raise _unreachable() from None
            raise _outcome_unknown("stopped answering") from None

    @contextlib.asynccontextmanager
    async def _waiting(self, seconds: float) -> AsyncIterator[None]:
        async with asyncio.timeout(seconds) as wait:
            self._waits.add(wait)
            try:
                yield
            finally:
                self._waits.remove(wait)


def _read_answer(protocol: ModuleType, operation: Operation[Any], answer: httpx2.Response) -> object:
    if answer.is_success:
        try:
            return protocol.read_result(operation, json.loads(answer.content))
        except (ValueError, LookupError):
            log.exception("a node's answer could not be read", operation=operation.name)
            error = INTERNAL("A node gave an answer that could not be read.")
    else:
        error = wire.read_error(answer.content)
        # A manager's refusal has this field. Without it, what was not found is the call, not the session.
        if error.kind is NOT_FOUND and "retry_after" not in answer.json():
            raise wire.outdated(operation.name)
    raise _outcome_unknown("failed") if error.kind is INTERNAL and not operation.repeatable else error


def _outcome_unknown(what_happened: str) -> TabyardError:
    return OUTCOME_UNKNOWN(
        f"The machine that holds this session {what_happened} during the call, which may have been carried "
        "out. Look at the session before you send it again."
    )


def _unreachable() -> TabyardError:
    return NODE_UNREACHABLE("The machine that holds this session stopped answering.", retry_after=2)
