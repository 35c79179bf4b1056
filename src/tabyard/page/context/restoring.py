"""Puts a context into a browser that has not been used yet."""

import asyncio

from tabyard.core.context import SessionContext
from tabyard.core.errors import BROWSER_ERROR
from tabyard.page.context.cookies import write_cookies, write_saved_cookies
from tabyard.page.context.indexed_db import write_databases
from tabyard.page.context.session_storage import write_session_storage
from tabyard.page.context.visits import visiting
from tabyard.page.context.web_storage import write_items
from tabyard.page.tabs import Tabs

RESTORE_TIMEOUT = 40.0


async def restore_context(tabs: Tabs, context: SessionContext, *, saved: bool = False) -> None:
    """A `saved` one comes from a profile, where a caller could not put a refused cookie right."""
    try:
        async with asyncio.timeout(RESTORE_TIMEOUT):
            tab = await tabs.active()
            if saved:
                await write_saved_cookies(tab, context.cookies)
            else:
                await write_cookies(tab, context.cookies, "sessionContext.cookies")
            await _write_origins(tabs, context)
            if sites := {origin: items for origin, items in context.session_storage.items() if items}:
                await write_session_storage(tab, sites, "sessionContext.sessionStorage")
    except TimeoutError:
        message = f"sessionContext was not restored in {RESTORE_TIMEOUT:g} s. Send fewer sites or records."
        raise BROWSER_ERROR(message, param="sessionContext") from None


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
