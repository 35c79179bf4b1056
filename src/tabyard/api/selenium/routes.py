"""The WebDriver endpoint. A WebDriver session has the ID of the session that it drives."""

import base64
import contextlib
import dataclasses
import json
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Query, Request, Response, WebSocket
from fastapi.responses import JSONResponse

from tabyard.accounts.callers import Caller, Scope
from tabyard.api.auth import identify
from tabyard.api.handover import accept_raw
from tabyard.api.hangup import unless_hung_up
from tabyard.api.links.connect_options import read_options
from tabyard.api.selenium import downloads
from tabyard.api.selenium.capabilities import OPTIONS, read_capabilities
from tabyard.api.services import Served, Services
from tabyard.api.steel.provider_request import read_request
from tabyard.api.urls import PublicUrls, Urls
from tabyard.browser.webdriver import WebDriverAnswer
from tabyard.core.errors import INVALID_REQUEST, NOT_FOUND, SESSION_ENDED, TOO_LARGE, TabyardError
from tabyard.core.settings import MB
from tabyard.hosts.commands.webdriver import BeginWebDriver, CallWebDriver
from tabyard.sessions.access import Grant
from tabyard.sessions.files import SessionFiles
from tabyard.sessions.model import Session
from tabyard.sessions.requests import require_local_browser

router = APIRouter(prefix="/selenium", include_in_schema=False)

_SESSION_HEADER = "session-id"
_MAX_BODY_BYTES = 64 * MB  # A file for an upload comes in one, zipped and in base64.
_MAX_CAPABILITIES_BYTES = MB
_NO_SESSION = "The WebDriver session was ended, or its browser has hibernated or crashed since."


@router.get("/status")
async def status() -> dict[str, Any]:
    return {"value": {"ready": True, "message": "Tabyard takes WebDriver sessions."}}


@router.post("/session")
async def new_session(request: Request, services: Served, urls: Urls) -> Response:
    """Drives the session that the `session-id` header names, or else makes one, which `quit` releases."""
    try:
        caller = await _caller(request)
        asked = read_capabilities(_parsed(await _body(request, _MAX_CAPABILITIES_BYTES)))
        async with contextlib.AsyncExitStack() as on_failure:
            if session_id := request.headers.get(_SESSION_HEADER):
                session = await services.sessions.get(caller, session_id)
                if option := next(iter(asked.session_options), None):
                    raise INVALID_REQUEST(
                        f"{option} is for a new session. Give it when you make that.", param=OPTIONS
                    )
            else:
                session = await unless_hung_up(request, _make(services, caller, asked.session_options))
                on_failure.push_async_callback(services.sessions.release, session)
            command = BeginWebDriver(capabilities=asked.for_driver)
            answer = await services.sessions.perform(require_local_browser(session, "Selenium"), command)
            if answer.status != 200:
                return _passed_on(answer)
            on_failure.pop_all()
    except TabyardError as error:
        return _refusal(error.kind.status, "session not created", error.message)
    connect = services.sessions.addresses.path(caller, session, Grant.CONNECT)
    granted = _granted(json.loads(answer.body)["value"]["capabilities"], connect, urls)
    return JSONResponse({"value": {"sessionId": session.id, "capabilities": granted}})


@router.api_route("/session/{session_id}{path:path}", methods=["GET", "POST", "DELETE"])
async def command(session_id: str, path: str, request: Request, services: Served) -> Response:
    try:
        session = await services.sessions.get(await _caller(request), session_id)
        is_quit = (request.method, path) == ("DELETE", "")
        if is_quit and session.options.ends_with_webdriver:
            await services.sessions.release(session)
            return JSONResponse({"value": None})
        body = await _body(request, _MAX_BODY_BYTES)
        require_local_browser(session, "Selenium")
        if path == downloads.PATH:
            files = SessionFiles(services.sessions, services.files, session)
            return JSONResponse(
                {"value": await downloads.answer(files, request.method, _parsed(body or "{}"))}
            )
        answer = await services.sessions.perform(
            session, CallWebDriver(method=request.method, path=quote(path), body=body)
        )
    except TabyardError as error:
        if error.kind not in (NOT_FOUND, SESSION_ENDED):
            return _refusal(error.kind.status, "unknown error", error.message)
        is_over = error.kind is SESSION_ENDED and request.method == "DELETE" and not path
        return (
            JSONResponse({"value": None}) if is_over else _refusal(404, "invalid session id", error.message)
        )
    return _passed_on(answer) if answer else _refusal(404, "invalid session id", _NO_SESSION)


@router.websocket("/bidi")
async def bidi(
    websocket: WebSocket, services: Served, token: str, session_id: Annotated[str, Query(alias="sessionId")]
) -> None:
    session, _ = await services.sessions.addresses.redeem(session_id, token, Grant.CONNECT)
    require_local_browser(session, "Selenium")
    async with services.sessions.link(session, None, token=token, bidi=True) as link:
        await link.serve(await accept_raw(websocket, {}))


async def _caller(request: Request) -> Caller:
    """Selenium sends its address's name and password as Basic authentication. Either may be the key."""
    scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
    secret = None
    if scheme.lower() == "basic":
        with contextlib.suppress(ValueError):
            name, _, password = base64.b64decode(encoded).decode().partition(":")
            secret = password or name
    caller = await identify(request, secret)
    caller.require(Scope.WRITE, Scope.URL)
    return caller


async def _make(services: Services, caller: Caller, options: dict[str, Any]) -> Session:
    wanted = await read_request(read_options(options | {"isSelenium": True}), caller, services)
    if wanted.provider:
        raise INVALID_REQUEST(
            f"Selenium runs on this server's own browsers. Set tabyard.provider in {OPTIONS} to tabyard."
        )
    owned = wanted.options.model_copy(update={"ends_with_webdriver": True})
    return await services.sessions.create(caller, dataclasses.replace(wanted, options=owned))


def _granted(capabilities: dict[str, Any], connect: str, urls: PublicUrls) -> dict[str, Any]:
    """With this server's addresses in place of those inside the confinement."""
    granted = {name: value for name, value in capabilities.items() if not name.startswith("goog:")}
    if granted.get("webSocketUrl"):
        granted["webSocketUrl"] = urls.ws(f"/selenium/bidi?{connect.partition('?')[2]}")
    return granted | {
        "se:downloadsEnabled": True,
        "se:cdp": urls.ws(connect),
        "se:cdpVersion": granted.get("browserVersion"),
    }


async def _body(request: Request, max_bytes: int) -> str:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > max_bytes:
            raise TOO_LARGE(f"This WebDriver command can be {max_bytes // MB} MB at most.")
    return body.decode(errors="replace")


def _parsed(body: str) -> object:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        raise INVALID_REQUEST("The body is not JSON.") from None


def _passed_on(answer: WebDriverAnswer) -> Response:
    return Response(answer.body, answer.status, media_type="application/json")


def _refusal(status: int, error: str, message: str) -> Response:
    """In WebDriver's own shape, so that Selenium raises it with the message."""
    return JSONResponse({"value": {"error": error, "message": message, "stacktrace": ""}}, status)
