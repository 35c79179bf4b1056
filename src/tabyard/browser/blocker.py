"""Stops requests by type, URL or filter list. The relay cannot, since it reads nothing inside TLS.

It intercepts for the whole browser, so it covers every tab, frame and worker, and leaves each target's own
interception to clients.
"""

import fnmatch
import re
from typing import TYPE_CHECKING

from tabyard.cdp import Json
from tabyard.core.spec import Blocking
from tabyard.core.traffic import Refuser
from tabyard.egress.tally import Tally
from tabyard.page.navigation import endpoint_of
from tabyard.page.tabs import Tabs

if TYPE_CHECKING:
    from adblock import Engine

_TYPES = {"Image": "blockImages", "Media": "blockMedia", "Stylesheet": "blockStylesheets"}
_LIST_TYPES = {"Document": "subdocument", "XHR": "xhr", "Fetch": "xhr", "EventSource": "xhr"}
_LONGEST_URL = 2048


class Blocker:
    def __init__(self, tabs: Tabs, tally: Tally, blocking: Blocking, ads: "Engine | None") -> None:
        self._tabs = tabs
        self._tally = tally
        self._ads = ads
        asked = (blocking.images, blocking.media, blocking.stylesheets)
        self._types = [kind for kind, blocked in zip(_TYPES, asked, strict=True) if blocked]
        self._patterns = {pattern: _matcher(pattern) for pattern in blocking.url_patterns}

    async def start(self) -> None:
        everything = self._ads or self._patterns
        patterns = (
            [{"urlPattern": "http*"}] if everything else [{"resourceType": each} for each in self._types]
        )
        if patterns:
            browser = self._tabs.connection.browser
            browser.on("Fetch.requestPaused", self._decide)
            await browser.send("Fetch.enable", {"patterns": patterns})

    def _decide(self, paused: Json) -> None:
        browser, request, url = self._tabs.connection.browser, paused["requestId"], paused["request"]["url"]
        found = None
        try:
            if url.startswith(("http:", "https:")) and (found := self._objection(paused, url[:_LONGEST_URL])):
                self._tally.refused(endpoint_of(url), *found, f"A request was blocked by {found[0]}.")
        finally:
            if found:
                browser.post("Fetch.failRequest", {"requestId": request, "errorReason": "BlockedByClient"})
            else:
                browser.post("Fetch.continueRequest", {"requestId": request})

    def _objection(self, paused: Json, url: str) -> tuple[Refuser, str | None] | None:
        kind, frame_id = paused["resourceType"], paused.get("frameId", "")
        if kind in self._types:
            return "optimizeBandwidth", _TYPES[kind]
        for pattern, matcher in self._patterns.items():
            if matcher.match(url):
                return "optimizeBandwidth", pattern
        tab = self._tabs.get(frame_id)
        if self._ads is None or (tab and kind == "Document"):  # A page that was asked for is no advert.
            return None
        headers = paused["request"]["headers"]
        page = (
            (tab and tab.url) or headers.get("Referer") or headers.get("Origin") or "https://unknown.invalid/"
        )
        result = self._ads.check_network_urls(url, page[:_LONGEST_URL], _LIST_TYPES.get(kind, kind.lower()))
        return ("blockAds", result.filter) if result.matched else None


def _matcher(pattern: str) -> re.Pattern[str]:
    """Only `*` is special, and the pattern may match any part of a URL. fnmatch's form never backtracks."""
    return re.compile(fnmatch.translate("*" + re.sub(r"[?[]", r"[\g<0>]", pattern) + "*"), re.IGNORECASE)
