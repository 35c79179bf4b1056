"""The page behind `debugUrl`: a picture of the tab that renews itself, with no script."""

import base64
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse

from tabyard.api.services import Served
from tabyard.core.states import State
from tabyard.hosts.commands.pages import Glimpse
from tabyard.sessions.addresses import Grant

router = APIRouter(include_in_schema=False)

_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Tabyard session</title>
<body style="margin:0;background:#16181d;color:#eee;font:1rem system-ui">{content}
"""
_PICTURE = """<img alt="The browser's page" style="display:block;width:100vw;height:100vh;object-fit:contain"
 src="data:image/jpeg;base64,{}">"""
_RESTING = '<p style="margin-top:45vh;text-align:center">This browser is {}.</p>'
_HEADERS = {
    "Refresh": "1",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "Content-Security-Policy": "default-src 'none'; img-src data:; style-src 'unsafe-inline'",
}


@router.get("/view/{session_id}/{token}")
async def view(
    session_id: str,
    token: str,
    services: Served,
    page_id: Annotated[str | None, Query(alias="pageId")] = None,
) -> HTMLResponse:
    session, _ = await services.sessions.addresses.redeem(session_id, token, Grant.WATCH, Grant.CONTROL)
    content = _RESTING.format(session.shown_state)
    if session.state is State.AWAKE:
        picture = await services.sessions.perform(session, Glimpse(page_id=page_id))
        content = _PICTURE.format(base64.b64encode(picture).decode())
    return HTMLResponse(_PAGE.format(content=content), headers=_HEADERS)
