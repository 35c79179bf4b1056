"""The steward of another machine."""

import asyncio
import contextlib
import inspect
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any
from urllib.parse import urlencode

import httpx2
from websockets.exceptions import InvalidStatus, WebSocketException
from websockets.frames import CloseCode

from tabyard.cluster import wire
from tabyard.core.errors import TabyardError
from tabyard.core.settings import Settings
from tabyard.hosts.link import ChromeLink, open_upstream
from tabyard.hosts.protocol import Link
from tabyard.sessions.fleet import NODE_UNREACHABLE, NotAsked
from tabyard.sessions.model import Session
from tabyard.sessions.steward import Steward

_CONNECT_SECONDS = 3
_CALL_SECONDS = 900  # Fifty forks, four at a time.
_OPEN_LINK_SECONDS = 210  # A turn, and then a resume.


def cluster_tls(settings: Settings) -> ssl.SSLContext:
    tls = ssl.create_default_context(cafile=settings.cluster_ca)
    # Nodes come and go with new addresses, so a certificate from the cluster's own authority is enough.
    tls.check_hostname = settings.cluster_ca is None
    return tls


class RemoteSteward:
    """Has each call of `Steward`."""

    def __init__(self, url: str, tls: ssl.SSLContext, settings: Settings) -> None:
        secret = settings.cluster_secret.get_secret_value().strip() if settings.cluster_secret else ""
        self._url = url
        self._tls = tls if url.startswith("https:") else None
        self._headers = {"Authorization": f"Bearer {secret}"}
        self._ping_seconds = settings.ping_seconds
        self._links: set[ChromeLink] = set()
        self._waits: set[asyncio.Timeout] = set()
        self._http = httpx2.AsyncClient(
            base_url=url,
            headers=self._headers,
            verify=tls,
            trust_env=False,
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
            limits=httpx2.Limits(max_connections=1000, max_keepalive_connections=20, keepalive_expiry=30),
        )

    def __getattr__(self, name: str) -> Callable[..., Awaitable[Any]]:
        if name not in wire.CALLS:
            raise AttributeError(name)
        signature = inspect.signature(getattr(Steward, name))

        async def call(*values: object, **named: object) -> Any:
            bound = signature.bind(None, *values, **named)
            bound.apply_defaults()
            return await self._call(
                name, {key: value for key, value in bound.arguments.items() if key != "self"}
            )

        setattr(self, name, call)
        return call

    @contextlib.asynccontextmanager
    async def link(self, session: Session, key_id: str | None) -> AsyncIterator[Link]:
        query = urlencode({"key": key_id} if key_id else {"salt": session.link_salt})
        url = f"ws{self._url.removeprefix('http')}/node/link/{session.id}?{query}"
        try:
            async with self._waiting(_OPEN_LINK_SECONDS):
                upstream = await open_upstream(
                    url, ssl=self._tls, additional_headers=self._headers, open_timeout=None
                )
        except InvalidStatus as refusal:
            raise wire.read_error(bytes(refusal.response.body)) from None
        except ConnectionRefusedError:
            raise NotAsked from None
        except (OSError, WebSocketException):
            raise _unreachable() from None
        link = ChromeLink(upstream, None, ping_seconds=self._ping_seconds, on_close=self._links.discard)
        self._links.add(link)
        try:
            yield link
        finally:
            link.close(CloseCode.GOING_AWAY, "The connection was closed.")

    async def close(self, reason: str) -> None:
        """Whatever waits on the node stops waiting."""
        for link in tuple(self._links):
            link.close(CloseCode.GOING_AWAY, reason)
        for wait in self._waits:
            if not wait.expired():
                wait.reschedule(0)
        await self._http.aclose()

    async def _call(self, name: str, arguments: dict[str, Any]) -> Any:
        if self._http.is_closed:
            raise NotAsked
        try:
            async with self._waiting(_CALL_SECONDS):
                answer = await self._http.post(f"/node/{name}", content=wire.write_call(name, arguments))
        except (httpx2.ConnectError, httpx2.ConnectTimeout):
            raise NotAsked from None
        except (httpx2.HTTPError, TimeoutError):
            raise _unreachable() from None
        if not answer.is_success:
            raise wire.read_error(answer.content)
        return wire.read_result(name, arguments, answer.content)

    @contextlib.asynccontextmanager
    async def _waiting(self, seconds: float) -> AsyncIterator[None]:
        async with asyncio.timeout(seconds) as wait:
            self._waits.add(wait)
            try:
                yield
            finally:
                self._waits.remove(wait)


def _unreachable() -> TabyardError:
    return NODE_UNREACHABLE("The machine that holds this session stopped answering.", retry_after=2)
