"""Turns exceptions into the API's JSON error answers."""

import math
from http import HTTPStatus

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError, WebSocketRequestValidationError
from fastapi.routing import iter_route_contexts
from pydantic import BaseModel, ConfigDict
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import Receive, Scope, Send
from starlette.websockets import WebSocket, WebSocketState

from tabyard.api.tools.envelopes import failure, is_for_tools
from tabyard.core.errors import INVALID_REQUEST, NOT_FOUND, ErrorCode, TabyardError
from tabyard.core.validation import explain

METHOD_NOT_ALLOWED = ErrorCode("method_not_allowed", 405, "The route exists, but not with this method.")


class Error(BaseModel):
    """Every refusal has this shape."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    error: str
    """The name of the HTTP status."""
    message: str
    """What went wrong, for a person to read."""
    code: str
    """What went wrong, for a program to match. It does not change between releases."""
    param: str | None = None
    """The field at fault, where there is one."""
    retryable: bool
    """Whether the same request may succeed later."""


def error_response(error: TabyardError, scope: Scope, *, upload: bool = False) -> Response:
    kind = error.kind
    # Steel's SDKs repeat a 409 or any 5xx unless told not to, and TypeScript repeats uploads with no body.
    headers = {"x-should-retry": "true" if kind.retryable and not upload else "false"}
    if error.retry_after is not None:
        headers["retry-after"] = str(max(1, math.ceil(error.retry_after)))
    if kind.status == HTTPStatus.UNAUTHORIZED:
        headers["www-authenticate"] = "Bearer"
    if kind.status == HTTPStatus.REQUEST_TIMEOUT:
        headers["connection"] = "close"
    message = error.message.encode(errors="replace").decode()  # A page's text may hold half a character.
    if is_for_tools(scope):
        status, envelope = failure(scope, error, message)
        return Response(envelope.model_dump_json(exclude_none=True), status, headers, "application/json")
    body = Error(
        error=HTTPStatus(kind.status).phrase,
        message=message,
        code=kind.code,
        param=error.param,
        retryable=kind.retryable,
    )
    return Response(body.model_dump_json(exclude_none=True), kind.status, headers, "application/json")


def handle_errors(app: FastAPI) -> None:
    for kind in (TabyardError, HTTPException, RequestValidationError, WebSocketRequestValidationError):
        app.exception_handler(kind)(_refuse)
    app.router.default = _no_route


def no_such_route(kind: str = "route") -> TabyardError:
    return NOT_FOUND(f"There is no such {kind}. /docs lists the routes; a base URL should not end in /v1.")


async def _no_route(scope: Scope, _receive: Receive, _send: Send) -> None:
    raise no_such_route("route" if scope["type"] == "http" else "WebSocket route")


async def _refuse(connection: HTTPConnection, raised: Exception) -> Response | None:
    if isinstance(raised, HTTPException) and raised.status_code == HTTPStatus.METHOD_NOT_ALLOWED:
        allowed = ", ".join(_methods_at(connection))
        response = error_response(METHOD_NOT_ALLOWED(f"This route takes {allowed}."), connection.scope)
        response.headers["allow"] = allowed
        return response
    error = _as_refusal(raised)
    if isinstance(connection, WebSocket) and connection.application_state != WebSocketState.CONNECTING:
        if connection.application_state == connection.client_state == WebSocketState.CONNECTED:
            await connection.close(1011, error.kind.code)
        return None
    upload = connection.headers.get("content-type", "").lower().startswith("multipart/")
    return error_response(error, connection.scope, upload=upload)


def _as_refusal(raised: Exception) -> TabyardError:
    match raised:
        case TabyardError():
            return raised
        case RequestValidationError():
            return explain(raised.errors(), raised.body)
        case WebSocketRequestValidationError():
            return explain(raised.errors(), None)
        case HTTPException(__cause__=TabyardError() as cause):  # FastAPI wraps what reading a body raises.
            return cause
        case HTTPException(status_code=HTTPStatus.NOT_FOUND):
            return NOT_FOUND("There is nothing at this address.")
        case _:
            return INVALID_REQUEST("The request could not be read.")


def _methods_at(connection: HTTPConnection) -> list[str]:
    routes = iter_route_contexts(connection.app.routes)
    matching = (
        route for route in routes if route.methods and route.path_regex.match(connection.scope["path"])
    )
    return sorted({method for route in matching for method in route.methods or ()})
