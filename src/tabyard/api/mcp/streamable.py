"""Streamable HTTP with nothing kept between requests, so that any gateway can answer any of them."""

import asyncio
from collections.abc import Sequence
from typing import Any

import structlog
from fastapi import Request, Response
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import Message

from tabyard.accounts.callers import Caller
from tabyard.api.hangup import unless_hung_up
from tabyard.api.intake import check_values
from tabyard.api.mcp.server import make_server, refusal
from tabyard.api.mcp.text import Data
from tabyard.api.services import Services
from tabyard.api.urls import public_urls
from tabyard.core.errors import INTERNAL, INVALID_REQUEST, TOO_LARGE, TabyardError
from tabyard.core.ids import new_id
from tabyard.core.settings import MB
from tabyard.tools.errors import status_and_code

log = structlog.get_logger()


async def answer(request: Request, caller: Caller, services: Services, structured: bool | None) -> Response:
    if not request.headers.get("content-type", "").lower().startswith("application/json"):
        raise INVALID_REQUEST("Content-Type must be application/json.", param="Content-Type")
    urls = await public_urls(request)

    async def run(name: str, arguments: dict[str, Any], key: str | None) -> tuple[Data, Sequence[str]]:
        key = request.headers.get("idempotency-key") if key is None else key
        try:
            result = await services.tools.call(
                caller, name, arguments, base_url=urls.base, idempotency_key=key
            )
        except TabyardError as error:
            return _refusal(error)
        except Exception:  # The SDK would show the caller the exception's own text.
            fault = new_id("fault")
            log.exception("tool failed", tool=name, fault=fault)
            return _refusal(
                INTERNAL(f"The server failed unexpectedly. Its log has the details under {fault}.")
            )
        return result.data, result.warnings

    limit = services.settings.max_body_mb
    body = await _read_body(request, limit)
    check_values(body)
    server = make_server(run, structured=structured, user_agent=request.headers.get("user-agent", ""))
    manager = StreamableHTTPSessionManager(
        server, stateless=True, json_response=True, max_request_body_size=limit * MB
    )
    return await unless_hung_up(request, _exchange(manager, request, body))


def _refusal(error: TabyardError) -> tuple[Data, Sequence[str]]:
    return refusal(status_and_code(error)[1], error.message)


async def _read_body(request: Request, limit_mb: int) -> bytes:
    """Read here, so that a stalled or oversized body is refused as on any other route."""
    body = bytearray()
    async for part in request.stream():
        body += part
        if len(body) > limit_mb * MB:
            raise TOO_LARGE(f"A JSON body may be at most {limit_mb} MB (--max-body-mb).")
    return bytes(body)


async def _exchange(manager: StreamableHTTPSessionManager, request: Request, body: bytes) -> Response:
    incoming = asyncio.Queue[Message]()
    incoming.put_nowait({"type": "http.request", "body": body, "more_body": False})
    sent: list[Message] = []

    async def keep(message: Message) -> None:
        sent.append(message)

    async with manager.run():
        await manager.handle_request(request.scope, incoming.get, keep)
    start, *parts = sent
    headers = {name.decode(): value.decode() for name, value in start["headers"]}
    return Response(b"".join(part.get("body", b"") for part in parts), start["status"], headers)
