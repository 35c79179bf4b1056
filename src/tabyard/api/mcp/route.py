"""`/mcp`. The key and the origin are checked here, before the SDK is loaded or the body is read."""

import asyncio
import importlib
import re
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import APIRouter, Query, Request, Response

from tabyard.accounts.callers import FORBIDDEN
from tabyard.api.auth import AnyKey
from tabyard.api.services import Served

router = APIRouter(tags=["Agent tools"])

_MESSAGE = {"application/json": {"schema": {"type": "object"}}}
_LOOPBACK = re.compile(r"https?://(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d{1,5})?")
Structured = Annotated[
    bool | None,
    Query(description="Send results as JSON beside the text. By default, to all but Claude Code and Codex."),
]


@router.post(
    "/mcp",
    response_class=Response,
    openapi_extra={"requestBody": {"required": True, "content": _MESSAGE}},
    responses={
        200: {"description": "A JSON-RPC response.", "content": _MESSAGE},
        202: {"description": "A notification was taken."},
        "4XX": {"description": "A refusal, or a JSON-RPC error.", "content": _MESSAGE},
    },
)
async def speak_mcp(
    request: Request, caller: AnyKey, services: Served, structured_content: Structured = None
) -> Response:
    """The agent tools over MCP's streamable HTTP. It is stateless; each tool needs its scopes as in REST."""
    if not is_own_origin(request.headers.get("origin"), services.settings.public_url):
        raise FORBIDDEN("Origin must be that of the server's --public-url, or loopback.", param="Origin")
    if not getattr(request.app.state, "mcp_loaded", False):
        # The import takes a second or more, during which other requests must be served.
        await asyncio.to_thread(importlib.import_module, "tabyard.api.mcp.streamable")
        request.app.state.mcp_loaded = True
    from tabyard.api.mcp.streamable import answer

    return await answer(request, caller, services, structured_content)


def is_own_origin(origin: str | None, public_url: str | None) -> bool:
    """The Host header proves nothing here: a site whose name was rebound to this server sends its own."""
    if origin is None or _LOOPBACK.fullmatch(origin):
        return True
    public = urlsplit((public_url or "").lower())
    host = public.netloc.removesuffix(":443" if public.scheme == "https" else ":80")
    return bool(public_url) and origin.lower() == f"{public.scheme}://{host}"
