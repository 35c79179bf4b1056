"""Stops requests by type, URL or filter list. The relay cannot, since it reads nothing inside TLS.

It intercepts for the whole browser, so it covers every tab, frame and worker, and leaves each target's own
interception to clients. WebSockets pass it by, and are left to `socket_blocker`.
"""

import fnmatch
import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from tabyard.cdp import Json
from tabyard.core.spec import Blocking
from tabyard.core.traffic import Refuser
from tabyard.egress.counts import TrafficCounts
from tabyard.egress.destinations import Destination
from tabyard.page.navigation import endpoint_of
from tabyard.page.tabs import Tabs

if TYPE_CHECKING:
    from adblock import Engine

_TYPES = {"Image": "blockImages", "Media": "blockMedia", "Stylesheet": "blockStylesheets"}
_LIST_TYPES = {"Document": "subdocument", "XHR": "xhr", "Fetch": "xhr", "EventSource": "xhr"}
_UNKNOWN_PAGE = "https://unknown.invalid/"
LONGEST_URL = 2048

Objection = tuple[Refuser, str | None]
"""The option that stops a request, and the rule of it that matched."""


class Blocker:
    def __init__(
        self,
        tabs: Tabs,
        counts: TrafficCounts,
        blocking: Blocking,
        ads: "Engine | None",
        on_blocked: Callable[[str, str], None],
    ) -> None:
        """`on_blocked` gets a request's address and the reason."""
        self._on_blocked = on_blocked
        self._tabs = tabs
        self._counts = counts
        self._ads = ads
        asked = (blocking.images, blocking.media, blocking.stylesheets)
        self._types = [kind for kind, blocked in zip(_TYPES, asked, strict=True) if blocked]
        self._patterns = {pattern: _matcher(pattern) for pattern in blocking.url_patterns}

    @property
    def reads_addresses(self) -> bool:
        return bool(self._ads or self._patterns)

    async def start(self) -> None:
        by_type = [{"resourceType": each} for each in self._types]
        patterns = [{"urlPattern": "http*"}] if self.reads_addresses else by_type
        if patterns:
            browser = self._tabs.connection.browser
            browser.on("Fetch.requestPaused", self._decide)
            await browser.send("Fetch.enable", {"patterns": patterns})

    def objection_to_socket(self, url: str, page: str | None) -> Objection | None:
        return self._by_pattern(url) or self._by_list(url, page, "websocket")

    def note(self, url: str, destination: Destination, objection: Objection) -> None:
        by, rule = objection
        self._counts.refused(destination, by, rule, f"A request was blocked by {by}.")
        self._on_blocked(url, f"It was blocked by {by} ({rule}).")

    def _decide(self, paused: Json) -> None:
        browser, request, url = self._tabs.connection.browser, paused["requestId"], paused["request"]["url"]
        found = None
        try:
            if url.startswith(("http:", "https:")) and (found := self._objection(paused, url[:LONGEST_URL])):
                self.note(url, endpoint_of(url), found)
        finally:
            if found:
                browser.post("Fetch.failRequest", {"requestId": request, "errorReason": "BlockedByClient"})
            else:
                browser.post("Fetch.continueRequest", {"requestId": request})

    def _objection(self, paused: Json, url: str) -> Objection | None:
        kind, tab = paused["resourceType"], self._tabs.get(paused.get("frameId", ""))
        if kind in self._types:
            return "optimizeBandwidth", _TYPES[kind]
        found = self._by_pattern(url)
        if found or (tab and kind == "Document"):  # A page that was asked for is no advert.
            return found
        headers = paused["request"]["headers"]
        page = (tab and tab.url) or headers.get("Referer") or headers.get("Origin")
        return self._by_list(url, page, _LIST_TYPES.get(kind, kind.lower()))

    def _by_pattern(self, url: str) -> Objection | None:
        for pattern, matcher in self._patterns.items():
            if matcher.match(url):
                return "optimizeBandwidth", pattern
        return None

    def _by_list(self, url: str, page: str | None, kind: str) -> Objection | None:
        if self._ads is None:
            return None
        page = page[:LONGEST_URL] if page and page.startswith("http") else _UNKNOWN_PAGE
        result = self._ads.check_network_urls(url, page, kind)
        return ("blockAds", result.filter) if result.matched else None


def _matcher(pattern: str) -> re.Pattern[str]:
    """Only `*` is special, and the pattern may match any part of a URL. fnmatch's form never backtracks."""
    return re.compile(fnmatch.translate("*" + re.sub(r"[?[]", r"[\g<0>]", pattern) + "*"), re.IGNORECASE)
