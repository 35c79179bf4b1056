"""Puts a context into a browser that has not been used yet."""

from collections.abc import Container

from tabyard.core.context import SessionContext
from tabyard.core.errors import BROWSER_ERROR
from tabyard.core.progress import stall_timeout
from tabyard.page.context.cookies import write_cookies, write_saved_cookies
from tabyard.page.context.indexed_db import write_databases
from tabyard.page.context.session_storage import write_session_storage
from tabyard.page.context.visits import visiting
from tabyard.page.context.web_storage import write_items
from tabyard.page.tabs import Tabs

_STALL_SECONDS = 40


async def restore_context(
    tabs: Tabs, context: SessionContext, *, saved: bool = False, preloaded: Container[str] = ()
) -> list[str]:
    """Returns warnings of what was left out.

    A `saved` context comes from a profile, where a caller could not put a refused cookie right.
    `preloaded` has the storage keys of the origins whose localStorage is in place already.
    """
    warnings = []
    tabs.origins.update(origin for origin, items in context.local_storage.items() if items)
    local = {
        origin: items for origin, items in context.local_storage.items() if f"{origin}/" not in preloaded
    }
    try:
        async with stall_timeout(_STALL_SECONDS):
            tab = await tabs.active()
            if saved:
                warnings = await write_saved_cookies(tab, context.cookies)
            else:
                await write_cookies(tab, context.cookies, "sessionContext.cookies")
            await _write_origins(tabs, context.model_copy(update={"local_storage": local}))
            if sites := {origin: items for origin, items in context.session_storage.items() if items}:
                await write_session_storage(tab, sites, "sessionContext.sessionStorage")
    except TimeoutError:
        message = f"Restoring sessionContext made no progress for {_STALL_SECONDS} s. Send fewer records."
        raise BROWSER_ERROR(message, param="sessionContext") from None
    return warnings


async def _write_origins(tabs: Tabs, context: SessionContext) -> None:
    origins = {
        origin for part in (context.local_storage, context.indexed_db) for origin in part if part[origin]
    }
    if not origins:
        return
    async with tabs.scratch() as tab, visiting(tab) as visitor:
        for origin in sorted(origins):
            await visitor.visit(origin)
            if items := context.local_storage.get(origin):
                await write_items(tab, "localStorage", items, f"sessionContext.localStorage[{origin!r}]")
            if databases := context.indexed_db.get(origin):
                await write_databases(tab, databases, f"sessionContext.indexedDB[{origin!r}]")
            tabs.origins.add(origin)
