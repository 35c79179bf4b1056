"""Opens what a person typed into the address bar, as a browser would."""

import contextlib
import ipaddress
from collections.abc import Sequence
from urllib.parse import urlsplit

from tabyard.cdp import CdpError
from tabyard.core.errors import INVALID_REQUEST, TabyardError
from tabyard.page.navigation import BLANK, web_address
from tabyard.page.tabs import Tab

_NAVIGATION_SECONDS = 120


def addresses_for(typed: str) -> list[str]:
    """The addresses to try, in order. Text with no scheme has two."""
    try:
        url = web_address(typed)
    except TabyardError:
        raise INVALID_REQUEST(
            "That is not a web address. Enter one like example.com or https://example.com/page."
        ) from None
    if url in (BLANK, typed.strip()):
        return [url]
    both = [url, url.replace("https", "http", 1)]
    return both[::-1] if _is_likely_plain(url) else both


async def visit(tab: Tab, addresses: Sequence[str]) -> None:
    with contextlib.suppress(CdpError):
        for url in addresses:
            answer = await tab.channel.send("Page.navigate", {"url": url}, timeout=_NAVIGATION_SECONDS)
            # A navigation is aborted by a later one, or by becoming a download. A status is a site's answer.
            failure = answer.get("errorText")
            if failure in (None, "net::ERR_ABORTED", "net::ERR_HTTP_RESPONSE_CODE_FAILURE"):
                return


def _is_likely_plain(url: str) -> bool:
    parts = urlsplit(url)
    host = parts.hostname or ""
    if parts.port:
        return parts.port != 443
    with contextlib.suppress(ValueError):
        return bool(ipaddress.ip_address(host))
    return "." not in host or host.endswith(".localhost")
