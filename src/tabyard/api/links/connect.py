"""The CDP gateway: decides who may connect to which session, and leaves the bytes to a link."""

from dataclasses import dataclass
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Query, WebSocket
from fastapi.requests import HTTPConnection

from tabyard.accounts.callers import Caller, Scope
from tabyard.api.auth import identify
from tabyard.api.browsers.request import NewBrowser, obtain_browser
from tabyard.api.handover import accept_raw
from tabyard.api.services import Served
from tabyard.api.steel.provider_request import read_request
from tabyard.api.steel.session_request import CreateSession
from tabyard.api.urls import Urls
from tabyard.core.errors import INVALID_REQUEST
from tabyard.hosts.commands.pages import ReadVersion
from tabyard.sessions.addresses import Grant
from tabyard.sessions.model import LIVE, Session

router = APIRouter(tags=["CDP"])


@dataclass(frozen=True)
class _Admission:
    """A token gives a session and no caller. A key gives a caller, and a session if it named one."""

    session: Session | None
    caller: Caller | None = None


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
    if token is not None:
        session, _ = await services.sessions.addresses.redeem(session_id or "", token, Grant.CONNECT)
        return _Admission(session)
    caller = await identify(connection, api_key)
    caller.require(Scope.WRITE, Scope.URL)
    if name is not None:
        return _Admission((await obtain_browser(NewBrowser(name=name), caller, services))[0], caller)
    return _Admission(None if session_id is None else await services.sessions.get(caller, session_id), caller)


Admission = Annotated[_Admission, Depends(_admit)]


@router.websocket("/connect")
@router.websocket("/")  # Steel's own connect address has no path.
async def connect(websocket: WebSocket, admission: Admission, services: Served) -> None:
    sessions, session, caller = services.sessions, admission.session, admission.caller
    if session is None:
        assert caller
        session = await sessions.create(caller, await read_request(CreateSession(), caller, services))
    async with sessions.link(session, caller.key_id if caller else None) as link:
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
