"""Says what a browser holds that no save keeps."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from tabyard.browser.chrome import Chrome
from tabyard.cdp import Json
from tabyard.core.context import Cookie
from tabyard.core.cookie_rules import broken_rule
from tabyard.core.origins import naming
from tabyard.core.user_data import PROFILE

_MAX_WORKERS = 1000
_CACHE_ENTRIES = ("Service Worker/CacheStorage/*/*/*_0", "WebStorage/*/CacheStorage/*/*_0")


class LeftOut:
    def __init__(self, chrome: Chrome) -> None:
        self._chrome = chrome
        self._with_workers: set[str] = set()
        chrome.cdp.browser.on("Target.attachedToTarget", lambda event: self._attached(event["targetInfo"]))

    async def warnings(self, cookies: Sequence[Json]) -> list[str]:
        warnings = []
        if contexts := (await self._chrome.cdp.browser.send("Target.getBrowserContexts"))[
            "browserContextIds"
        ]:
            warnings.append(
                f"Only the default browser context is kept, and clients have made {len(contexts)} more."
            )
        if self._with_workers:
            sites = naming(self._with_workers)
            warnings.append(f"Service workers were left out, so pages must register them again: {sites}.")
        if await asyncio.to_thread(_has_caches, self._chrome.folder):
            warnings.append("What sites keep in Cache Storage was left out.")
        if refused := await asyncio.to_thread(_refused_hosts, cookies):
            warnings.append(
                f"Cookies of {naming(refused)} that Chrome will not take back were left out: {len(refused)}."
            )
        return warnings

    def _attached(self, target: Json) -> None:
        is_a_sites = target["type"] == "service_worker" and target["url"].startswith(("http:", "https:"))
        if is_a_sites and len(self._with_workers) < _MAX_WORKERS:
            self._with_workers.add("/".join(target["url"].split("/")[:3]))


def _refused_hosts(cookies: Sequence[Json]) -> list[str]:
    return [each["domain"] for each in cookies if broken_rule(Cookie.model_validate(each))]


def _has_caches(folder: Path) -> bool:
    return any(any((folder / "profile" / PROFILE).glob(pattern)) for pattern in _CACHE_ENTRIES)
