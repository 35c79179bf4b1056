"""Narrows cookies and storage to the origins that a site profile covers, and finds what that leaves out."""

from collections.abc import Iterable, Sequence

from tabyard.core.context import Cookie, SessionContext
from tabyard.core.entries import reaches
from tabyard.core.origins import origin_of
from tabyard.profiles.model import LeftOut

_ORIGINS_NAMED = 10


def within(state: SessionContext, origins: Sequence[str]) -> SessionContext:
    """Storage belongs to an exact origin. Cookies go by host alone, whatever the scheme or port."""
    return SessionContext(
        cookies=[cookie for cookie in state.cookies if reaches(cookie.domain or "", origins)],
        local_storage={
            origin: items for origin, items in state.local_storage.items() if items and origin in origins
        },
    )


def left_out(
    cookies: Iterable[Cookie], storing: Iterable[str], shown: Sequence[str], scope: Sequence[str]
) -> LeftOut:
    """`storing` are the origins that have localStorage, and `shown` those that a tab or frame has shown."""
    outside = [cookie for cookie in cookies if not reaches(cookie.domain or "", scope)]
    # A server's own cookies are the likeliest to be a sign-in.
    outside.sort(key=lambda cookie: not cookie.http_only)
    found = [*filter(None, (_origin_for(cookie, shown) for cookie in outside)), *storing]
    origins = [origin for origin in dict.fromkeys(found) if origin not in scope and _is_web(origin)]
    if not origins:
        return LeftOut()
    named = ", ".join(origins[:_ORIGINS_NAMED])
    more = f" and {len(origins) - _ORIGINS_NAMED} more" if origins[_ORIGINS_NAMED:] else ""
    warning = (
        f"Cookies or localStorage of {named}{more} were left out, since the profile does not cover them. "
        "If signing in goes through one, add that origin to the profile."
    )
    return LeftOut([warning], origins[:_ORIGINS_NAMED])


def _origin_for(cookie: Cookie, shown: Sequence[str]) -> str | None:
    """None for a third party's. A sign-on that only redirects is never shown, so its cookie must name it."""
    domain = cookie.domain or ""
    if cookie.partition_key:
        return None
    if seen := next((origin for origin in shown if reaches(domain, [origin])), None):
        return seen
    if cookie.same_site == "None":
        return None
    scheme, usual_port = ("http", 80) if cookie.source_scheme == "NonSecure" else ("https", 443)
    port = "" if cookie.source_port in (None, -1, usual_port) else f":{cookie.source_port}"
    return f"{scheme}://{domain.removeprefix('.')}{port}"


def _is_web(origin: str) -> bool:
    try:
        return origin_of(origin) == origin
    except ValueError:
        return False
