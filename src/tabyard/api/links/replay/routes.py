"""Serves the page that plays a recording, its events and its assets. The link itself is the credential."""

import asyncio
import functools
import secrets
from importlib import resources
from string import Template
from typing import Annotated

from fastapi import APIRouter, Depends, Response
from fastapi.responses import HTMLResponse, StreamingResponse

from tabyard.accounts.links import holder_of
from tabyard.api.links.holders import until_withdrawn
from tabyard.api.services import Served
from tabyard.api.streams import begun, events_answer
from tabyard.core.errors import NOT_FOUND

router = APIRouter(prefix="/links/replay", include_in_schema=False)

_SCRIPTS = {"rrweb-player.js": "rrweb-player/rrweb-player.min.js"} | {
    name: name for name in ("replay.js", "rewrite.js", "assets.js")
}
# The player's frames inherit this, so a recorded page can load nothing, not even from this server.
_POLICY = (
    "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'unsafe-inline'; img-src data: blob:; "
    "font-src data: blob:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'self'"
)
_HEADERS = {"X-Content-Type-Options": "nosniff", "Referrer-Policy": "no-referrer"}


async def _holder(session_id: str, token: str, services: Served) -> str | None:
    await services.recordings.check_link(session_id, token)
    await services.accounts.link_holders.require(holder := holder_of(token))
    return holder


Holder = Annotated[str | None, Depends(_holder)]


@router.get("/{name}")
async def read_script(name: str) -> Response:
    if name not in _SCRIPTS:
        raise NOT_FOUND("There is no such script.")
    script = await asyncio.to_thread(_file, _SCRIPTS[name])
    return Response(script, media_type="text/javascript", headers=_HEADERS | {"Cache-Control": "max-age=600"})


@router.get("/{session_id}/{token}")
async def read_page(session_id: str, token: str) -> Response:
    """It holds nothing of the session. Its script asks for the events, and shows a refusal in words."""
    nonce = secrets.token_urlsafe(16)
    headers = {
        "Content-Security-Policy": _POLICY.format(nonce=nonce),
        "Cache-Control": "no-store",
        "X-DNS-Prefetch-Control": "off",
    }
    return HTMLResponse(await asyncio.to_thread(_page, nonce), headers=_HEADERS | headers)


@router.get("/{session_id}/{token}/events")
async def read_events(session_id: str, holder: Holder, services: Served) -> Response:
    answer = await events_answer(services.recordings, await services.recordings.page(session_id))
    return until_withdrawn(answer, services, holder)


@router.get("/{session_id}/{token}/assets")
async def read_assets(session_id: str, holder: Holder, services: Served) -> Response:
    """All in one JSON array, so that no kept file has an address on this origin."""
    files = await begun(services.recordings.read_assets(session_id))
    headers = _HEADERS | {"Cache-Control": "private, no-store"}
    answer = StreamingResponse(files, media_type="application/json", headers=headers)
    return until_withdrawn(answer, services, holder)


def _page(nonce: str) -> str:
    styles = _file("rrweb-player/style.min.css") + _file("replay.css")
    return Template(_file("page.html")).substitute(nonce=nonce, styles=styles)


@functools.cache
def _file(path: str) -> str:
    return (resources.files(__package__) / path).read_text("utf-8")
