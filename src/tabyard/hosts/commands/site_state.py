"""What a site profile saves: the cookies, and the localStorage of a few origins."""

import asyncio
import json

from tabyard.cdp import CdpError
from tabyard.core.context import Items
from tabyard.core.errors import BROWSER_ERROR
from tabyard.core.saved import STATE_TOO_LARGE
from tabyard.hosts.protocol import Command, Site
from tabyard.page.context.cookies import read_cookies
from tabyard.page.context.visits import visiting
from tabyard.page.context.web_storage import read_items
from tabyard.page.tabs import Tabs

READ_TIMEOUT = 30.0


class ReadSiteState(Command[str]):
    """Reads all or nothing. Answers with JSON text, since sites store lone surrogates."""

    counts_as_activity = False

    origins: tuple[str, ...]
    max_bytes: int

    async def run(self, site: Site) -> str:
        tabs = site.browser.tabs
        try:
            async with asyncio.timeout(READ_TIMEOUT):
                storage = await self._read_storage(tabs)
                cookies = [cookie.model_dump(exclude_none=True) for cookie in await read_cookies(tabs)]
        except CdpError as error:
            raise BROWSER_ERROR(f"The browser's state could not be read: {error.reason}.") from None
        except TimeoutError:
            raise BROWSER_ERROR(f"The browser's state was not read in {READ_TIMEOUT:g} s.") from None
        return json.dumps({"cookies": cookies, "localStorage": storage})

    async def _read_storage(self, tabs: Tabs) -> dict[str, Items]:
        storage, characters = {}, 0
        async with tabs.scratch() as tab, visiting(tab) as visitor:
            for origin in self.origins:
                await visitor.visit(origin)
                storage[origin] = items = await read_items(tab, "localStorage")
                characters += sum(len(key) + len(value) for key, value in items.items())
                if characters > self.max_bytes:
                    raise STATE_TOO_LARGE(
                        f"localStorage is past the {self.max_bytes // 1024} KiB that a site profile holds."
                    )
        return storage
