"""Parses a proxy's URL. No message here repeats it, since it may hold a password."""

import re
from typing import Literal
from urllib.parse import quote, unquote_to_bytes, urlsplit

from tabyard.core.errors import ErrorCode, SetupError, TabyardError
from tabyard.core.settings import Settings
from tabyard.core.spec import ManagedProxy, Proxy
from tabyard.egress.policy import literal
from tabyard.egress.resolver import canonical
from tabyard.egress.rules import host_name

INVALID_PROXY = ErrorCode("invalid_proxy", 400, "The proxy is malformed, or is at a closed address.")

_SCHEMES: dict[str, tuple[Literal["http", "https", "socks5"], int]] = {
    "http": ("http", 80),
    "https": ("https", 443),
    "socks5": ("socks5", 1080),
    "socks5h": ("socks5", 1080),
}
_LISTED = re.compile(
    r"(?P<scheme>\w+://)?(?P<place>(\[[\da-fA-F:.]+\]|[\w.-]+):\d{1,5}):(?P<user>[^:]+):(?P<password>.*)"
)
_MAX_URL = 4096
_MAX_SOCKS_CREDENTIAL = 255
_ENCODE = "Write @ : / ? # and % in a user name or password as %XX"


def as_url(text: str) -> str:
    """Rewrites host:port:user:password, as sellers list their proxies. Nothing in that form is escaped."""
    text = text.strip()
    listed = _LISTED.fullmatch(text) if len(text) <= _MAX_URL and text.isprintable() else None
    # With both a scheme and an @, it is a URL whose password has colons.
    if not listed or (listed["scheme"] and "@" in text):
        return text
    user, password = (quote(listed[part], safe="") for part in ("user", "password"))
    return f"{listed['scheme'] or 'http://'}{user}:{password}@{listed['place']}"


def parse_proxy(url: str, param: str, ports: Literal["web", "all"] = "all") -> Proxy:
    def malformed(why: str) -> TabyardError:
        return INVALID_PROXY(f"{param} is not a proxy's URL: {why}.", param=param)

    url = as_url(url)
    if len(url) > _MAX_URL or not url.isprintable():
        raise malformed(f"it must be one line of at most {_MAX_URL} characters")
    scheme, _, rest = url.partition("://")
    if scheme.lower() not in _SCHEMES:
        raise malformed("it must begin with http://, https:// or socks5://, or be host:port:user:password")
    kind, usual_port = _SCHEMES[scheme.lower()]
    credentials, at, place = rest.removesuffix("/").rpartition("@")
    if re.search(r"[/?#]", credentials + place):
        raise malformed(f"it takes no path or query. {_ENCODE}")
    if re.search(r"%(?![0-9A-Fa-f]{2})", credentials):
        raise malformed(f"a % is not followed by two hexadecimal digits. {_ENCODE}")
    try:
        parts = urlsplit(f"//{place}")
        host = str(literal(parts.hostname or "") or canonical(host_name(parts.hostname or "")))
        if (port := parts.port) == 0:
            raise ValueError
    except ValueError:
        raise malformed(
            "its host or port is malformed. The form is scheme://user:password@host:port"
        ) from None
    username, password = (unquote_to_bytes(part) for part in credentials.partition(":")[::2])
    if kind == "socks5" and max(len(username), len(password)) > _MAX_SOCKS_CREDENTIAL:
        raise malformed(f"SOCKS5 takes a user name and a password of {_MAX_SOCKS_CREDENTIAL} bytes at most")
    if kind != "socks5" and b":" in username:
        raise malformed("an HTTP proxy's user name cannot hold a colon")
    return Proxy(
        scheme=kind,
        host=host,
        port=port or usual_port,
        username=username if at else None,
        password=password,
        ports=ports,
    )


class ManagedUpstream:
    """The operator's proxy, as a template."""

    def __init__(self, settings: Settings) -> None:
        self._template = settings.managed_proxy.get_secret_value() if settings.managed_proxy else ""
        self._country = settings.managed_proxy_country
        self.exists = bool(self._template)
        self.has_countries = "{country}" in self._template.lower()
        try:
            if self.exists:
                self.proxy_for(ManagedProxy(session="0"))
        except TabyardError as error:
            raise SetupError(error.message) from None

    def proxy_for(self, wanted: ManagedProxy) -> Proxy:
        if not self.exists:
            raise INVALID_PROXY("This server has no managed proxy (TABYARD_MANAGED_PROXY).", param="useProxy")
        country = wanted.country or self._country
        url = self._template.replace("{country}", country.lower()).replace("{COUNTRY}", country.upper())
        return parse_proxy(url.replace("{session}", wanted.session), "TABYARD_MANAGED_PROXY")
