"""The page that plays a recording. The link itself is the credential."""

import asyncio
import functools
import secrets
from importlib import resources
from string import Template

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse

from tabyard.api.services import Served
from tabyard.api.streams import events_answer
from tabyard.core.errors import NOT_FOUND

router = APIRouter(prefix="/links/replay", include_in_schema=False)

_SCRIPTS = {"rrweb-player.js": "rrweb-player/rrweb-player.min.js", "replay.js": "replay.js"}
# The player's frames inherit this, so a recorded page can load nothing, not even from this server.
_POLICY = (
    "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'unsafe-inline'; img-src data:; "
    "font-src data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'self'"
)
_HEADERS = {"X-Content-Type-Options": "nosniff", "Referrer-Policy": "no-referrer"}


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
async def read_events(session_id: str, token: str, services: Served) -> Response:
    services.recordings.check_link(session_id, token)
    return await events_answer(services.recordings, await services.recordings.page(session_id))


def _page(nonce: str) -> str:
    styles = _file("rrweb-player/style.min.css") + _file("replay.css")
    return Template(_file("page.html")).substitute(nonce=nonce, styles=styles)


@functools.cache
def _file(path: str) -> str:
    return (resources.files(__package__) / path).read_text("utf-8")
