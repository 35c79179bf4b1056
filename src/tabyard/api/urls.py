"""Builds the URLs that answers hold: from the public URL, or else from how the request arrived."""

import re
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends
from starlette.datastructures import Headers
from starlette.requests import HTTPConnection

from tabyard.api.services import services_of
from tabyard.core.errors import INVALID_REQUEST

_HOST = re.compile(r"([\w.-]{1,253}|\[[0-9A-Fa-f:.]{2,45}\])(:\d{1,5})?", re.ASCII)
_PREFIX = re.compile(r"(/(?!\.\.?(/|$))([\w.~@:+-]|%[0-9A-Fa-f]{2})+)*", re.ASCII)
_SCHEMES = {"http": "http", "ws": "http", "https": "https", "wss": "https"}


@dataclass(frozen=True)
class PublicUrls:
    base: str
    """An http or https address with no closing slash."""

    def http(self, path: str) -> str:
        return self.base + path

    def ws(self, path: str) -> str:
        return "ws" + self.base.removeprefix("http") + path


async def public_urls(connection: HTTPConnection) -> PublicUrls:
    if configured := (await services_of(connection)).settings.public_url:
        return PublicUrls(configured)
    # Anyone can send these headers, but they shape only the answer to the one who sent them.
    headers = connection.headers
    scheme = _SCHEMES.get(forwarded(headers, "proto").lower() or connection.scope["scheme"])
    host = forwarded(headers, "host") or headers.get("host", "")
    prefix = forwarded(headers, "prefix").rstrip("/")
    if scheme is None:
        raise INVALID_REQUEST("X-Forwarded-Proto must be http or https.", param="X-Forwarded-Proto")
    if not _HOST.fullmatch(host):
        header = "X-Forwarded-Host" if forwarded(headers, "host") else "Host"
        raise INVALID_REQUEST(
            f"{header} must be a host name or address, with an optional port.", param=header
        )
    if not _PREFIX.fullmatch(prefix):
        raise INVALID_REQUEST(
            "X-Forwarded-Prefix must be a path, like /browsers.", param="X-Forwarded-Prefix"
        )
    return PublicUrls(f"{scheme}://{host}{prefix}")


def forwarded(headers: Headers, part: str) -> str:
    """Each proxy in a chain appends its value, so the first is what the client used."""
    return headers.get(f"x-forwarded-{part}", "").partition(",")[0].strip()


Urls = Annotated[PublicUrls, Depends(public_urls)]
