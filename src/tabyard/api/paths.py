"""Normalises a request's path, with or without the public prefix and a closing slash."""

from collections.abc import Collection
from urllib.parse import unquote, urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from tabyard.api.urls import forwarded


class PlainPaths:
    def __init__(self, app: ASGIApp, public_url: str | None, roots: Collection[str]) -> None:
        """`roots` are the first segments of the server's own routes."""
        self._app = app
        self._prefix = urlsplit(public_url).path if public_url else None
        self._roots = roots

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            prefix = forwarded(Headers(scope=scope), "prefix") if self._prefix is None else self._prefix
            # The path as sent, so that an escaped slash in a file's name is not taken for a closing one.
            sent = scope["raw_path"].decode("latin-1")
            if (plain := plain_path(sent, prefix, self._roots)) != sent:
                scope["raw_path"], scope["path"] = plain.encode("latin-1"), unquote(plain)
        await self._app(scope, receive, send)


def plain_path(path: str, prefix: str, roots: Collection[str]) -> str:
    prefix = prefix.rstrip("/")
    if prefix and f"{path}/".startswith(f"{prefix}/"):
        rest = path.removeprefix(prefix)
        # With a prefix like /v1, a path that the proxy has stripped still seems to begin with it.
        if root_of(rest) in roots:
            path = rest
    return "/" + path.removesuffix("/").lstrip("/")


def root_of(path: str) -> str:
    return path.lstrip("/").partition("/")[0]
