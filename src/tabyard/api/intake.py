"""Reads request bodies within limits of time and size, and checks JSON before FastAPI sees it."""

import asyncio
import codecs
import json
import re

from fastapi.params import Form
from pydantic_core import from_json, to_json
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tabyard.api.auth import identify
from tabyard.core.errors import INVALID_REQUEST, TOO_LARGE, ErrorCode
from tabyard.core.settings import MB, Settings
from tabyard.core.validation import has_more_values

REQUEST_TIMEOUT = ErrorCode("request_timeout", 408, "The request's body stopped arriving.")
MAX_NESTING = 200  # The limit of pydantic's JSON parser.
# Two bytes of JSON can become an object, and then a complaint of a thousand bytes.
MAX_VALUES = 20_000
STORAGE_VALUES_PER_MB = 50_000
_SURROGATE_ESCAPE = re.compile(rb"\\u[dD][89a-fA-F]")
# What sites store may be many values, and strings of any code units. Its models stop at their first fault.
_SITE_STORAGE = ("sessionContext", "state")


class Intake:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._settings = settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            receive = _BodyReader(scope, receive, self._settings).receive
        await self._app(scope, receive, send)


class _BodyReader:
    """Does nothing until a route asks for the body, by which time the scope says which route it is."""

    def __init__(self, scope: Scope, receive: Receive, settings: Settings) -> None:
        self._scope = scope
        self._receive = receive
        self._settings = settings
        self._complete = False

    async def receive(self) -> Message:
        if self._complete:
            return await self._receive()
        declared = getattr(self._scope.get("route"), "body_field", None)
        if declared is None or isinstance(declared.field_info, Form):
            return await self._next_part()  # Uploads stream, and bound themselves.
        return await self._whole_json()

    async def _next_part(self) -> Message:
        seconds = self._settings.body_timeout_seconds
        try:
            async with asyncio.timeout(seconds):
                message = await self._receive()
        except TimeoutError:
            raise REQUEST_TIMEOUT(f"No more of the request's body arrived for {seconds:g} seconds.") from None
        self._complete = not message.get("more_body")
        return message

    async def _whole_json(self) -> Message:
        connection = HTTPConnection(self._scope)
        # FastAPI reads a body before it runs a route's dependencies, which would let strangers fill memory.
        await identify(connection)
        self._check_size(int(connection.headers.get("content-length", 0)))
        body = bytearray()
        while not self._complete:
            message = await self._next_part()
            if message["type"] == "http.disconnect":
                return message
            body += message.get("body", b"")
            self._check_size(len(body))
        # `curl -d` labels JSON as a form. No route that takes JSON takes anything else.
        others = [header for header in self._scope["headers"] if header[0] != b"content-type"]
        self._scope["headers"][:] = [*others, (b"content-type", b"application/json")]
        checked = checked_json(bytes(body), self._settings.max_body_mb)
        return {"type": "http.request", "body": checked, "more_body": False}

    def _check_size(self, size: int) -> None:
        if size > self._settings.max_body_mb * MB:
            raise TOO_LARGE(f"A JSON body may be at most {self._settings.max_body_mb} MB (--max-body-mb).")


def checked_json(body: bytes, limit_mb: int) -> bytes:
    """Refuses what Python's parser lets through to fail later: deep nesting, NaN, lone surrogates."""
    body = body.removeprefix(codecs.BOM_UTF8)
    if body.strip() in (b"", b"null"):
        return b"{}"
    if has_more_values(body, most := STORAGE_VALUES_PER_MB * limit_mb):
        raise TOO_LARGE(f"A JSON body may hold at most {most} values (--max-body-mb).")
    if _SURROGATE_ESCAPE.search(body):
        _check_syntax(body.replace(rb"\ud", rb"\u0").replace(rb"\uD", rb"\u0"))
        _check_surrogates(json.loads(body))
    else:
        _check_syntax(body)
    return body


def check_values(body: bytes) -> None:
    if has_more_values(body, MAX_VALUES):
        raise TOO_LARGE(f"A JSON body may hold at most {MAX_VALUES} values besides cookies and site storage.")


def _check_syntax(body: bytes) -> None:
    try:
        document = from_json(body, allow_inf_nan=False)
    except ValueError as error:
        if str(error).startswith("recursion limit"):
            raise INVALID_REQUEST(f"JSON may be nested at most {MAX_NESTING} levels deep.") from None
        raise INVALID_REQUEST(f"The body is not valid JSON in UTF-8: {error}.") from None
    if len(body) > MAX_VALUES:
        check_values(to_json(_without_site_storage(document)))


def _without_site_storage(document: object) -> object:
    if isinstance(document, dict):
        for name in _SITE_STORAGE:
            document.pop(name, None)
    return document


def _check_surrogates(document: object) -> None:
    try:
        json.dumps(_without_site_storage(document), ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise INVALID_REQUEST(
            "The body is not valid JSON in UTF-8: it has half of a surrogate pair."
        ) from None
