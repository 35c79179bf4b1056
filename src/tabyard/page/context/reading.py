"""Reads a browser's context while clients go on using it."""

import asyncio
from collections.abc import Mapping

from tabyard.cdp import CdpClosed, CdpError
from tabyard.core.context import MAX_SITES, Items, SessionContext
from tabyard.core.progress import progressed, stall_timeout
from tabyard.page.context.cookies import read_cookies
from tabyard.page.context.indexed_db import read_databases
from tabyard.page.context.session_storage import read_session_storage
from tabyard.page.context.visits import Visitor, visiting
from tabyard.page.context.web_storage import read_items
from tabyard.page.tabs import Tab, Tabs

TAB_TIMEOUT = 3.0
_STALL_SECONDS = 40


async def read_context(tabs: Tabs, known: Mapping[str, Items] | None = None) -> SessionContext:
    """Whatever cannot be read is named in the result's `warnings`.

    `known` has the localStorage of some origins, which then need a visit only if they have IndexedDB.
    """
    context = SessionContext(
        cookies=await read_cookies(tabs), local_storage={}, session_storage={}, indexed_db={}, warnings=[]
    )
    await asyncio.gather(_read_tabs(tabs, context), _read_origins(tabs, context, known or {}))
    if len(tabs.origins) >= MAX_SITES:
        context.warnings.append(f"The storage of all but the first {MAX_SITES} origins is left out.")
    return context


async def _read_tabs(tabs: Tabs, context: SessionContext) -> None:
    own = [tab for tab in tabs.all() if tab.in_default_context]
    if not own:
        return
    active = await tabs.active()
    # Where tabs disagree, the active one has the last word, and before it the newest.
    own.sort(key=lambda tab: tab is active)
    for sites in await asyncio.gather(*(_read_tab(tab, context.warnings) for tab in own)):
        for origin, items in sites.items():
            context.session_storage[origin] = context.session_storage.get(origin, {}) | items


async def _read_tab(tab: Tab, warnings: list[str]) -> dict[str, Items]:
    try:
        if not tab.dialog:
            return await asyncio.wait_for(read_session_storage(tab), TAB_TIMEOUT)
    except CdpClosed:
        return {}
    except (CdpError, TimeoutError):
        pass
    cause = "shows a dialog" if tab.dialog else "is busy"
    warnings.append(f"The sessionStorage of tab {tab.id} is left out: the tab {cause}.")
    return {}


async def _read_origins(tabs: Tabs, context: SessionContext, known: Mapping[str, Items]) -> None:
    context.local_storage.update({origin: items for origin, items in known.items() if items})
    # Should time run out, the origins that are open now are the ones that matter most.
    urls = tuple(tab.url for tab in tabs.all())
    unread = sorted(tabs.origins, key=lambda o: (not any(url.startswith(o + "/") for url in urls), o))
    try:
        async with stall_timeout(_STALL_SECONDS):
            if known:
                async with tabs.scratch() as tab:
                    unread = [each for each in unread if each not in known or await _has_databases(tab, each)]
            while unread:
                # A visit that fails may leave its tab unusable, so the rest get a new one.
                async with tabs.scratch() as tab, visiting(tab) as visitor:
                    while unread and await _read_origin(visitor, unread.pop(0), context):
                        pass
    except TimeoutError:
        context.warnings.append(f"Time ran out, so the storage of {len(unread) + 1} origins is left out.")


async def _has_databases(tab: Tab, origin: str) -> bool:
    progressed()
    try:
        found = await tab.channel.send("Storage.getUsageAndQuota", {"origin": origin})
    except CdpError:  # A visit will tell.
        return True
    return any(part["usage"] for part in found["usageBreakdown"] if part["storageType"] == "indexeddb")


async def _read_origin(visitor: Visitor, origin: str, context: SessionContext) -> bool:
    try:
        await visitor.visit(origin)
        if items := await read_items(visitor.tab, "localStorage"):
            context.local_storage[origin] = items
        databases, problems = await read_databases(visitor.tab)
    except CdpError as error:
        context.warnings.append(f"The storage of {origin} could not all be read: {error.reason}.")
        return False
    if databases:
        context.indexed_db[origin] = databases
    context.warnings.extend(f"In {origin}, the IndexedDB {problem}." for problem in problems)
    return True
