"""Middleware that logs and counts every request, and answers for unexpected faults."""

import asyncio
import time
from http import HTTPMethod

import structlog
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketDisconnect

from tabyard.api.auth import CALLER
from tabyard.api.errors import error_response
from tabyard.api.metrics import Metrics
from tabyard.api.tools.envelopes import is_for_tools
from tabyard.core.disk import refusing_when_full
from tabyard.core.errors import INTERNAL, INTERRUPTED, OUTCOME_UNKNOWN, TabyardError
from tabyard.core.ids import new_id
from tabyard.core.logs import log_about, log_scope

log = structlog.get_logger()

HUNG_UP = 499  # nginx's status for a caller that left before the answer.
_POLLED = ("/healthz", "/metrics", "/node/run/{name}", "/node/{name}")
_METHODS = frozenset({*HTTPMethod, "WEBSOCKET"})
_HANDSHAKES = {"websocket.accept": 101, "websocket.close": 403}
# Answers hold keys, tokens and users' files. A route that sets one of these itself keeps its value.
_DEFAULT_HEADERS = {b"cache-control": b"no-store", b"x-content-type-options": b"nosniff"}


class Outcomes:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        with log_scope(inherit=False):
            await self._answer(scope, receive, send)

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.perf_counter()
        answered = False
        request_id = new_id("req") if is_for_tools(scope) else None
        log_about(request_id=request_id)

        async def watch(message: Message) -> None:
            nonlocal answered
            if answered:
                await send(message)
                return
            answered = True
            if message["type"] == "http.response.start":
                own = message.get("headers", [])
                missing = _DEFAULT_HEADERS.keys() - {name for name, _ in own}
                message["headers"] = [*own, *((name, _DEFAULT_HEADERS[name]) for name in missing)]
                if request_id:
                    message["headers"].append((b"x-request-id", request_id.encode()))
            await send(message)
            status = int(message.get("status") or _HANDSHAKES[message["type"]])
            self._record(scope, status, time.perf_counter() - began)

        try:
            with refusing_when_full():  # Any route may need a temporary file.
                await self._app(scope, receive, watch)
        except (ClientDisconnect, WebSocketDisconnect):
            if not answered:
                self._record(scope, HUNG_UP, time.perf_counter() - began)
        except asyncio.CancelledError:
            if answered or not scope["app"].state.is_stopping:
                raise
            # uvicorn has given up waiting for it, and would answer a bare 500, which SDKs repeat.
            await error_response(_cut_off(scope), scope)(scope, receive, watch)
        except Exception as error:
            if answered:
                raise  # uvicorn logs it and drops the connection, so that a cut answer cannot pass for whole.
            refusal = error if isinstance(error, TabyardError) else _logged_fault(scope)
            await error_response(refusal, scope)(scope, receive, watch)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        method, route = scope.get("method", "WEBSOCKET"), _route(scope)
        self._metrics.record(method if method in _METHODS else "OTHER", route, status, seconds)
        who = {"key": caller.key_id, "project": caller.project_name} if (caller := scope.get(CALLER)) else {}
        write = log.debug if route in _POLLED and status < 400 else log.info
        write("request", method=method, route=route, status=status, ms=round(seconds * 1000, 1), **who)


def _cut_off(scope: Scope) -> TabyardError:
    if scope.get("method", "GET") in ("GET", "HEAD"):
        return INTERRUPTED("The server stopped during the call.", retry_after=2)
    return OUTCOME_UNKNOWN("The server stopped during the call, which may have had its effect.")


def _logged_fault(scope: Scope) -> TabyardError:
    fault = new_id("fault")
    log.exception("request failed", route=_route(scope), fault=fault)
    return INTERNAL(f"The server failed unexpectedly. Its log has the details under {fault}.")


def _route(scope: Scope) -> str:
    """The route's template. A real path may hold a token, and would make labels without end."""
    return getattr(scope.get("route"), "path_format", "unmatched")
