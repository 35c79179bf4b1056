"""Listens on loopback for CDP clients, from a thread of its own."""

import asyncio
import hmac
import json
import logging
import secrets
import threading
from concurrent.futures import Future
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

from websockets.asyncio.client import connect
from websockets.asyncio.server import ServerConnection, serve
from websockets.exceptions import WebSocketException
from websockets.frames import CloseCode
from websockets.http11 import Request, Response

from tabyard.client._bridge.files import SessionFiles
from tabyard.client._bridge.relay import Relay
from tabyard.client._wire import is_loopback

_MAX_MESSAGE_BYTES = 256 * 2**20
_OPEN_SECONDS = 120  # The session may have to resume first.
_PLAIN: dict[str, Any] = {"max_size": _MAX_MESSAGE_BYTES, "compression": None, "ping_interval": None}
# The library logs each answer that is not a handshake, and its paths hold the token.
_UNHEARD = logging.Logger("unheard", logging.CRITICAL)


class Listener:
    def __init__(self, session_url: str, files: SessionFiles, port: int) -> None:
        self._session_url = session_url
        self._files = files
        self._path = f"/devtools/browser/{secrets.token_urlsafe(24)}"
        self._stopping: Future[None] = Future()
        bound: Future[int] = Future()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve(port, bound)), daemon=True)
        self._thread.start()
        self.url = f"ws://127.0.0.1:{bound.result()}{self._path}"

    def close(self) -> None:
        self._stopping.set_result(None)
        self._thread.join()

    async def _serve(self, port: int, bound: Future[int]) -> None:
        try:
            server = await serve(
                self._relay, "127.0.0.1", port, process_request=self._admit, logger=_UNHEARD, **_PLAIN
            )
        except OSError as error:
            return bound.set_exception(error)
        async with server:
            bound.set_result(next(iter(server.sockets)).getsockname()[1])
            return await asyncio.wrap_future(self._stopping)

    def _admit(self, client: ServerConnection, request: Request) -> Response | None:
        path = urlsplit(request.path).path.rstrip("/")
        base = path.removesuffix("/json/version")
        if not hmac.compare_digest(base.encode(), self._path.encode()):
            return client.respond(HTTPStatus.NOT_FOUND, "Use the whole address that the bridge gave.\n")
        version = {"Browser": "Tabyard", "Protocol-Version": "1.3", "webSocketDebuggerUrl": self.url}
        return None if base == path else client.respond(HTTPStatus.OK, json.dumps(version))

    async def _relay(self, client: ServerConnection) -> None:
        url = self._session_url
        try:
            session = await connect(
                url, open_timeout=_OPEN_SECONDS, proxy=None if is_loopback(url) else True, **_PLAIN
            )
        except (OSError, WebSocketException) as error:
            status = getattr(getattr(error, "response", None), "status_code", None)
            reason = f"The server answered {status}." if status else "The server could not be reached."
            logging.getLogger("tabyard.bridge").warning("No connection to the session. %s", reason)
            return await client.close(CloseCode.TRY_AGAIN_LATER, reason)
        async with session:
            return await Relay(client, session, self._files, self.url).run()
