"""Serves the page behind a live-view link, its socket, its uploads and its downloads."""

import html
from importlib.resources import files
from pathlib import PurePosixPath
from string import Template
from typing import Annotated, Literal
from urllib.parse import urlsplit

from fastapi import APIRouter, Depends, Query, Request, Response, WebSocket
from fastapi.responses import HTMLResponse, JSONResponse

from tabyard.accounts.links import holder_of
from tabyard.api.attachments import attachment
from tabyard.api.links.holders import until_withdrawn
from tabyard.api.links.viewer.conversation import Conversation
from tabyard.api.services import Served
from tabyard.api.urls import Urls
from tabyard.core.errors import INVALID_LINK, NOT_FOUND, TabyardError
from tabyard.sessions.live_view import Admission, Viewing, admit, find_download, store_upload

router = APIRouter(prefix="/view", include_in_schema=False)

_FOLDER = files("tabyard.api.links.viewer")
_PAGE = Template(_FOLDER.joinpath("page.html").read_text("utf-8"))
_TYPES = {".js": "text/javascript", ".css": "text/css"}
_STATIC = {each.name: each.read_bytes() for each in _FOLDER.joinpath("static").iterdir()}
# A sandboxed frame has no origin. No answer here depends on a cookie, so any origin may read them.
_SHARED = {"Access-Control-Allow-Origin": "*", "X-Content-Type-Options": "nosniff"}
_HEADERS = _SHARED | {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Robots-Tag": "noindex",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    ),
}


async def _admit(session_id: str, token: str, services: Served) -> Admission:
    return await admit(services.sessions, services.handoffs, session_id, token)


Admitted = Annotated[Admission, Depends(_admit)]
PageId = Annotated[str | None, Query(alias="pageId", max_length=64)]
PageIndex = Annotated[int | None, Query(alias="pageIndex", ge=0)]


@router.get("/static/{name}")
async def static(name: str) -> Response:
    if name not in _STATIC:
        raise NOT_FOUND("The viewer has no such file.")
    headers = _SHARED | {"Cache-Control": "no-cache"}
    return Response(_STATIC[name], media_type=_TYPES[PurePosixPath(name).suffix], headers=headers)


@router.get("/{session_id}/{token}")
async def view(
    session_id: str,
    token: str,
    request: Request,
    services: Served,
    urls: Urls,
    theme: Literal["auto", "light", "dark"] = "auto",
    show_controls: Annotated[bool, Query(alias="showControls")] = True,
    # The page passes these on to its socket. They are named here so that a mistake is refused at once.
    interactive: bool = True,
    page_id: PageId = None,
    page_index: PageIndex = None,
) -> HTMLResponse:
    try:
        state, status = str((await _admit(session_id, token, services)).session.shown_state), 200
    except TabyardError as error:
        if error.kind is not INVALID_LINK or "text/html" not in request.headers.get("accept", ""):
            raise
        state, status = "invalid", error.kind.status
    page = _PAGE.substitute(
        static=html.escape(urlsplit(urls.http("/view/static")).path),
        theme=theme,
        controls="shown" if show_controls else "hidden",
        state=state,
    )
    return HTMLResponse(page, status, _HEADERS)


@router.websocket("/{session_id}/{token}")
async def converse(
    socket: WebSocket,
    token: str,
    admission: Admitted,
    services: Served,
    interactive: bool = True,
    page_id: PageId = None,
    page_index: PageIndex = None,
) -> None:
    viewing = Viewing(services.sessions, services.handoffs, admission, token, interactive=interactive)
    viewing.pin(page_id)
    await socket.accept()
    await Conversation(socket, viewing, None if page_id else page_index).hold()


@router.post("/{session_id}/{token}/files")
async def upload(
    request: Request,
    admission: Admitted,
    services: Served,
    name: Annotated[str, Query(max_length=1024)],
    folder: Annotated[str | None, Query(pattern="^[0-9a-f]{32}$")] = None,
) -> JSONResponse:
    path = await store_upload(services.sessions, services.files, admission, name, request.stream(), folder)
    return JSONResponse({"path": path}, headers=_HEADERS)


@router.get("/{session_id}/{token}/downloads/{download_id}")
async def download(download_id: str, token: str, admission: Admitted, services: Served) -> Response:
    file = await find_download(services.sessions, services.files, admission, download_id)
    answer = await attachment(file.name, services.files.read(file), file.size)
    return until_withdrawn(answer, services, holder_of(token))
