"""Checks URLs against robots.txt, which is fetched by the same route as the browser's own traffic."""

import asyncio
import time
from collections.abc import Sequence
from urllib.parse import urlsplit

from protego import Protego

from tabyard.core.errors import ErrorCode, TabyardError
from tabyard.egress.fetch import fetch
from tabyard.egress.network import Dialler

ROBOTS_DISALLOWED = ErrorCode("robots_disallowed", 403, "The site's robots.txt disallows the address.")
AGENT = "Tabyard"
_MAX_BYTES = 500 * 1024  # What RFC 9309 asks a crawler to read.
_FETCH_SECONDS = 5
_KEEP_SECONDS = 3600
_KEPT_SITES = 32


class Robots:
    def __init__(self, dialler: Dialler, ca_certificates: Sequence[str]) -> None:
        self._dialler = dialler
        self._ca_certificates = ca_certificates
        self._sites: dict[str, tuple[float, Protego]] = {}

    async def check(self, url: str) -> None:
        parts = urlsplit(url)
        site = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        expiry, rules = self._sites.pop(site, (0, None))
        if rules is None or expiry < time.monotonic():
            expiry, rules = time.monotonic() + _KEEP_SECONDS, await self._fetch(site)
        if rules is None:
            return
        self._sites[site] = expiry, rules
        if len(self._sites) > _KEPT_SITES:
            del self._sites[next(iter(self._sites))]
        if not await asyncio.to_thread(rules.can_fetch, url, AGENT):
            raise ROBOTS_DISALLOWED(
                f"{site}/robots.txt disallows {parts.path[:200]}. respect_robots: false overrides it."
            )

    async def _fetch(self, site: str) -> Protego | None:
        """None if the site does not answer, which the navigation itself will then explain."""
        text = b""
        try:
            async with (
                asyncio.timeout(_FETCH_SECONDS),
                fetch(self._dialler, f"{site}/robots.txt", self._ca_certificates) as response,
            ):
                if response.is_success:
                    async for chunk in response.aiter_bytes():
                        if len(text := text + chunk) > _MAX_BYTES:
                            break
        except (TabyardError, TimeoutError):
            return None
        if response.is_server_error:  # RFC 9309, section 2.3.1.4.
            raise ROBOTS_DISALLOWED(
                f"{site}/robots.txt answered HTTP {response.status_code}, which disallows the whole site for "
                "now. respect_robots: false overrides it."
            )
        return await asyncio.to_thread(Protego.parse, text[:_MAX_BYTES].decode("utf-8-sig", "replace"))
