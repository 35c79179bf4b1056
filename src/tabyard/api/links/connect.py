"""Accepts CDP connections: checks who may reach which session, then hands the socket to a link."""

import contextlib
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Query, WebSocket
from fastapi.requests import HTTPConnection

from tabyard.accounts.callers import Caller, Scope
from tabyard.api.auth import identify
from tabyard.api.browsers.request import NewBrowser, get_or_create_browser
from tabyard.api.handover import accept_raw
from tabyard.api.links.connect_options import given_options, read_options
from tabyard.api.services import Served
from tabyard.api.steel.provider_request import read_request
from tabyard.api.urls import Urls
from tabyard.core.errors import INVALID_REQUEST
from tabyard.hosts.commands.pages import ReadVersion
from tabyard.sessions.access import Grant
from tabyard.sessions.model import LIVE, Session, SessionRequest
from tabyard.sessions.requests import is_id

router = APIRouter(tags=["CDP"])


@dataclass(frozen=True)
class _Admission:
    """A token gives a session and no caller. A key gives a caller, and a session or else what to make."""

    session: Session | None
    caller: Caller | None = None
    wanted: SessionRequest | None = None
    token: str = ""


async def _admit(
    connection: HTTPConnection,
    services: Served,
    session_id: Annotated[str | None, Query(alias="sessionId")] = None,
    token: str | None = None,
    api_key: Annotated[str | None, Query(alias="apiKey")] = None,
    name: Annotated[str | None, Query(description="Gets or makes the named browser. It needs a key.")] = None,
) -> _Admission:
    if name is not None and (session_id is not None or token is not None):
        raise INVALID_REQUEST("Connect by name or by sessionId, not by both.", param="name")
    options = given_options(connection.query_params.multi_items())
    if token is not None:
        session, _ = await services.sessions.addresses.redeem(session_id or "", token, Grant.CONNECT)
        _refuse_options(options)
        return _Admission(session, token=token)
    caller = await identify(connection, api_key)
    caller.require(Scope.WRITE, Scope.URL)
    if name is not None:
        _refuse_options(options)
        return _Admission((await get_or_create_browser(NewBrowser(name=name), caller, services))[0], caller)
    # As at Steel, an ID that nobody has used yet is for a new session.
    if session_id is not None and (
        not is_id(session_id) or await services.sessions.addresses.session(session_id.lower())
    ):
        session = await services.sessions.get(caller, session_id)
        _refuse_options(options)
        return _Admission(session, caller)
    body = read_options(options | {"sessionId": session_id})
    return _Admission(None, caller, await read_request(body, caller, services))


def _refuse_options(options: dict[str, Any]) -> None:
    if option := next(iter(options), None):
        raise INVALID_REQUEST(f"{option} is for a new session, and this address names one.", param=option)


Admission = Annotated[_Admission, Depends(_admit)]


@router.websocket("/connect")
@router.websocket("/")  # Steel's own connect address has no path.
async def connect(
    websocket: WebSocket,
    admission: Admission,
    services: Served,
    releases: Annotated[bool, Query(alias="releaseOnDisconnect")] = False,
) -> None:
    sessions, session, caller = services.sessions, admission.session, admission.caller
    if releases and not caller:
        raise INVALID_REQUEST("releaseOnDisconnect needs a key, not a token.", param="releaseOnDisconnect")
    if session is None:
        assert caller and admission.wanted
        session = await sessions.create(caller, admission.wanted)
    async with contextlib.AsyncExitStack() as stack:
        if releases:
            stack.push_async_callback(sessions.release_if_left, session)
        linking = sessions.link(session, caller.key_id if caller else None, token=admission.token)
        link = await stack.enter_async_context(linking)
        if caller:  # A revocation while the browser was starting found no connection to cut.
            await identify(websocket, websocket.query_params.get("apiKey"))
        await link.serve(await accept_raw(websocket, {"tabyard-session-id": session.id}))


@router.get("/json/version")
@router.get("/connect/json/version", include_in_schema=False)
async def discover(
    connection: HTTPConnection, admission: Admission, services: Served, urls: Urls
) -> dict[str, str]:
    """Tell a client that was given an HTTP address where the WebSocket is. It takes `/connect`'s query."""
    session = admission.session
    version = {}
    if session and session.state in LIVE and not session.provider:
        version = await services.sessions.perform(session, ReadVersion())
    # The client comes back with the authority that it showed here, so revoking a key still cuts it off.
    query = urlencode(connection.query_params.multi_items())
    address = urls.ws(f"/connect?{query}" if query else "/connect")
    return {"Browser": "Tabyard", "Protocol-Version": "1.3", **version, "webSocketDebuggerUrl": address}
