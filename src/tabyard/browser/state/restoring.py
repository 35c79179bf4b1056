"""Restores saved cookies, storage and tabs into a browser that has shown no page yet."""

import asyncio
import contextlib
from collections.abc import Container

from tabyard.browser.state.summary import Areas, SavedTab, Summary
from tabyard.cdp import CdpError
from tabyard.core.context import Cookie
from tabyard.page.context.cookies import write_saved_cookies
from tabyard.page.context.visits import EMPTY_PATH, frames_for, load, visiting
from tabyard.page.context.web_storage import replace_items
from tabyard.page.navigation import BLANK
from tabyard.page.tabs import Tab, Tabs

_LOAD_SECONDS = 3
_SLOW_SITE_SECONDS = 600


async def restore_storage(
    tabs: Tabs, summary: Summary, preloaded: Container[str]
) -> tuple[dict[Tab, SavedTab], list[str]]:
    """Open the tabs and fill every store, without loading any page. Also returns what was left out."""
    first = await tabs.active()
    opened = {first if index == 0 else await tabs.open(): saved for index, saved in enumerate(summary.tabs)}
    local = summary.local_storage
    unwritten = {key for key in local if key not in preloaded}

    def claim(saved: SavedTab) -> set[str]:
        """A tab fills its own site's localStorage, which also starts the process that its page will use."""
        own = {key for key in unwritten if key in saved.session_storage or saved.url.startswith(key)}
        unwritten.difference_update(own)
        return own

    fillings = [_fill(tab, local, claim(saved), saved.session_storage) for tab, saved in opened.items()]
    cookies = [Cookie.model_validate(cookie) for cookie in summary.cookies]
    writing = write_saved_cookies(first, cookies)
    warnings, *_ = await asyncio.gather(writing, _fill_hidden(tabs, local, unwritten), *fillings)
    tabs.origins.update(frames[0] for key in local if len(frames := frames_for(key)) == 1)
    return opened, warnings or []


class Reopening:
    """Sends restored tabs back to their pages, always by GET."""

    def __init__(self, opened: dict[Tab, SavedTab]) -> None:
        self._coming = {tab: saved.url for tab, saved in opened.items()}

    def url_of(self, tab: Tab) -> str:
        """Where a tab is, or is still on its way to."""
        return self._coming.get(tab, tab.url)

    async def reopen(self, tab: Tab) -> None:
        url = self._coming[tab]
        loaded = asyncio.Event()
        channel = tab.channel
        with (
            contextlib.suppress(CdpError, TimeoutError),
            channel.listening("Page.loadEventFired", lambda _: loaded.set()),
        ):
            try:
                outcome, tab.reopening = {}, True
                if url.startswith(("http:", "https:", "data:")):
                    outcome = await channel.send("Page.navigate", {"url": url}, timeout=_SLOW_SITE_SECONDS)
                if tab.url.endswith(EMPTY_PATH) and (not outcome or outcome.get("isDownload")):
                    await load(tab, BLANK)
                    loaded.set()
                if outcome and outcome.get("errorText") != "net::ERR_ABORTED":
                    await channel.send("Page.getFrameTree")  # Answered by the new document.
            finally:
                del self._coming[tab]
                tab.reopening = False
            channel.post("Page.resetNavigationHistory")
            if outcome:
                await asyncio.wait_for(loaded.wait(), _LOAD_SECONDS)


async def _fill_hidden(tabs: Tabs, local: Areas, keys: set[str]) -> None:
    if keys:
        async with tabs.scratch() as tab:
            await _fill(tab, local, keys, {})


async def _fill(tab: Tab, local: Areas, keys: set[str], session: Areas) -> None:
    """Writes the tab's sessionStorage, and the areas of `local` that are in `keys`."""
    if not (keys or session):
        return
    async with visiting(tab) as visitor:
        for key in sorted(keys.union(session)):
            frame = await visitor.visit_area(key)
            if key in keys:
                await replace_items(frame, "localStorage", local[key])
            if key in session:
                await replace_items(frame, "sessionStorage", session[key])
