"""Puts the dashboard's routes together."""

import asyncio
from pathlib import PurePath

from fastapi import APIRouter, Request, Response
from starlette.responses import RedirectResponse

from tabyard.api.admin import members
from tabyard.api.errors import no_such_route
from tabyard.api.urls import Urls
from tabyard.console.assets import MEDIA_TYPES, assets
from tabyard.console.guard import open_router
from tabyard.console.pages import (
    access,
    browsers,
    credentials,
    extensions,
    login_import,
    profiles,
    projects,
    providers,
    runs,
    session,
    sign_in,
    timeline,
    usage,
)
from tabyard.core.errors import NOT_FOUND

router = APIRouter()
_rest = open_router()


@router.get("/", include_in_schema=False)
async def front_door(request: Request, urls: Urls) -> Response:
    """Sends a person's browser on to the dashboard.

    A program that asks for this has the wrong base URL, and is better served by an error.
    """
    if "text/html" not in request.headers.get("accept", ""):
        raise no_such_route()
    return RedirectResponse(urls.http("/dashboard"))


@router.get("/dashboard/static/{version}/{name:path}", include_in_schema=False)
async def read_asset(version: str, name: str) -> Response:
    content = (await asyncio.to_thread(assets)).get(name)
    if content is None:
        raise NOT_FOUND("There is no such file.")
    headers = {"cache-control": "public, max-age=31536000, immutable"}
    return Response(content, headers=headers, media_type=MEDIA_TYPES[PurePath(name).suffix])


@_rest.get("/{path:path}")
async def no_such_page(path: str) -> Response:
    raise NOT_FOUND("The dashboard has no page at this address.")


for _part in (
    members,
    browsers,
    session,
    timeline,
    runs,
    profiles,
    login_import,
    credentials,
    extensions,
    usage,
    access,
    providers,
    projects,
    sign_in,
):
    router.include_router(_part.router)
router.include_router(_rest)
