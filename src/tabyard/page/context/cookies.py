"""Reads and writes the cookies of a browser's default context."""

import asyncio
import time
from collections.abc import Sequence

import structlog

from tabyard.cdp import CdpClosed, CdpError, CdpTimeout, Channel, Json
from tabyard.core.context import Cookie
from tabyard.core.cookie_rules import broken_rule
from tabyard.core.errors import INVALID_REQUEST
from tabyard.core.origins import naming
from tabyard.page.tabs import Tab, Tabs

log = structlog.get_logger()

_FIELDS = {field.alias for field in Cookie.model_fields.values()}


async def read_cookies(tabs: Tabs) -> list[Cookie]:
    found = await tabs.connection.browser.send("Storage.getCookies")
    return [
        Cookie.model_validate({name: value for name, value in cookie.items() if name in _FIELDS})
        for cookie in found["cookies"]
        # An opaque partition ends with its document. Restored, the cookie would belong to every site.
        if not cookie.get("partitionKeyOpaque")
    ]


async def write_cookies(tab: Tab, cookies: Sequence[Cookie], param: str = "cookies") -> None:
    """Set cookies in the context of `tab`. A refusal names the first bad one, as `param[index]`."""
    accepted = await asyncio.gather(*(_set(tab.channel, cookie) for cookie in cookies))
    if not all(accepted):
        index = accepted.index(False)
        cookie, place = cookies[index], f"{param}[{index}]"
        site = cookie.domain or "its url"
        why = broken_rule(cookie) or "Check its domain, url, sourcePort and partitionKey."
        message = f"{place}: Chrome refused the cookie {cookie.name[:80]!r} for {site[:255]}. {why}"
        raise INVALID_REQUEST(message, param=place)


async def write_saved_cookies(tab: Tab, cookies: Sequence[Cookie]) -> list[str]:
    """Restores saved cookies, skipping those that Chrome refuses. Returns a warning if there are any.

    Chrome takes some cookies from a site that it refuses over CDP, and one must not cost all the rest.
    """
    accepted = await asyncio.gather(*(_set(tab.channel, cookie) for cookie in cookies))
    if refused := [each.domain or "" for each, is_set in zip(cookies, accepted, strict=True) if not is_set]:
        log.warning("saved cookies left out, since Chrome refused them", count=len(refused))
        return [f"Cookies of {naming(refused)} that Chrome refused were left out: {len(refused)}."]
    return []


async def _set(channel: Channel, cookie: Cookie) -> bool:
    params: Json = cookie.model_dump(exclude_none=True, exclude={"size", "same_party", "session", "expires"})
    if not cookie.session and cookie.expires and cookie.expires > 0:
        if cookie.expires <= time.time():
            return True
        params["expires"] = cookie.expires
    if not cookie.url:
        params.setdefault("path", "/")
    # A page on http://localhost may set a Secure cookie, but the protocol refuses that pair.
    if cookie.secure and cookie.source_scheme == "NonSecure":
        del params["sourceScheme"]
    try:
        # Storage.setCookies takes many at once, but says nothing of those that it drops.
        return bool((await channel.send("Network.setCookie", params))["success"])
    except (CdpClosed, CdpTimeout):
        raise
    except CdpError:
        return False
