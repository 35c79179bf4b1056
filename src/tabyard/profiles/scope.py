"""Which origins a site profile covers, and which cookies and storage that takes in."""

from collections.abc import Sequence
from urllib.parse import urlsplit

from tabyard.core.context import Cookie, SessionContext


def within(state: SessionContext, origins: Sequence[str]) -> SessionContext:
    """Storage belongs to an exact origin. Cookies go by host alone, whatever the scheme or port."""
    hosts = {urlsplit(origin).hostname or "" for origin in origins}
    return SessionContext(
        cookies=[cookie for cookie in state.cookies if any(_reaches(cookie, host) for host in hosts)],
        local_storage={
            origin: items for origin, items in state.local_storage.items() if items and origin in origins
        },
    )


def _reaches(cookie: Cookie, host: str) -> bool:
    domain = (cookie.domain or "").strip("[]")
    if domain.startswith(".") and not host.rpartition(".")[2].isdigit():
        return f".{host}".endswith(domain)
    return host == domain.removeprefix(".")
