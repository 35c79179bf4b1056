"""The bridge as a context manager, for blocking and for asynchronous programs."""

import asyncio
import contextlib
from collections.abc import Callable, Mapping
from typing import Any, Self

from tabyard.client._transport import Transport
from tabyard.client._wire import ApiError, segment


class Bridge:
    """Inside `with` or `async with`, `cdp_url` is a local address at which local files work."""

    cdp_url: str
    session_id: str

    def __init__(
        self, connect: Callable[[], Transport], session: str | None, options: Mapping[str, Any], port: int = 0
    ) -> None:
        if session is not None and options:
            raise ValueError(f"{next(iter(options))} is for a new session, so leave out the session or it.")
        self._connect = connect
        self._session = session
        self._options = dict(options)
        self._port = port
        self._opened = contextlib.ExitStack()

    @property
    def http_url(self) -> str:
        """For a client that asks `/json/version` for the address."""
        return "http" + self.cdp_url.removeprefix("ws")

    def __enter__(self) -> Self:
        from tabyard.client._bridge.files import SessionFiles
        from tabyard.client._bridge.listener import Listener

        with contextlib.ExitStack() as opened:
            server = opened.enter_context(self._connect())
            if self._session is None:
                # A provider's session has no files.
                own = {"provider": "tabyard"} | self._options.get("tabyard", {})
                session = server.request("POST", "/v1/sessions", body=self._options | {"tabyard": own})
                opened.callback(server.request, "POST", f"/v1/sessions/{session['id']}/release")
            else:
                found = server.request("GET", f"/v1/browsers/{segment(self._session)}")
                session = server.request("GET", f"/v1/sessions/{found['id']}")
                server.request(
                    "GET", f"/v1/sessions/{session['id']}/files"
                )  # It refuses if there can be none.
            if session["status"] in ("released", "failed") or not session["websocketUrl"]:
                raise ApiError(
                    "The session has ended, or this key lacks the url scope that connecting needs."
                )
            listener = Listener(session["websocketUrl"], SessionFiles(server, session["id"]), self._port)
            opened.callback(listener.close)
            self.cdp_url, self.session_id, self._opened = listener.url, session["id"], opened.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    async def __aenter__(self) -> Self:
        return await asyncio.to_thread(self.__enter__)

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self._opened.close)
