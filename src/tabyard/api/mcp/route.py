"""`/mcp`. The key is checked here, before the SDK is loaded or the body is read."""

import asyncio
import importlib

from fastapi import APIRouter, Request, Response

from tabyard.api.auth import AnyKey
from tabyard.api.services import Served

router = APIRouter(tags=["Agent tools"])

_MESSAGE = {"application/json": {"schema": {"type": "object"}}}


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
async def speak_mcp(request: Request, caller: AnyKey, services: Served) -> Response:
    """The agent tools over MCP's streamable HTTP. It is stateless; each tool needs its scopes as in REST."""
    if not getattr(request.app.state, "mcp_loaded", False):
        # The import takes a second or more, during which other requests must be served.
        await asyncio.to_thread(importlib.import_module, "tabyard.api.mcp.streamable")
        request.app.state.mcp_loaded = True
    from tabyard.api.mcp.streamable import answer

    return await answer(request, caller, services)
