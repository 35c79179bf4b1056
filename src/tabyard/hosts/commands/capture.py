"""Loads a page, and takes what a quick action asked for."""

import asyncio
from typing import Literal

from tabyard.core.spec import Message
from tabyard.hosts.protocol import Command, Site
from tabyard.page.capture import pdf, screenshot
from tabyard.page.content.models import Format, Reading
from tabyard.page.content.reading import read_page
from tabyard.page.navigation import Arrival, Navigation
from tabyard.page.runaway import stop_runaway_script


class Captured(Message):
    arrival: Arrival
    reading: Reading | None
    screenshot: bytes | None
    pdf: bytes | None


class Capture(Command[Captured]):
    url: str
    load_seconds: float
    delay_seconds: float = 0
    formats: tuple[Format, ...] | None = None
    screenshot: Literal["viewport", "page"] | None = None
    pdf: bool = False

    async def run(self, site: Site) -> Captured:
        tab = await site.browser.tabs.active()
        with Navigation(tab, site.browser.chrome.relay.failure).watching() as navigation:
            arrival = await navigation.go(self.url, "load", self.load_seconds)
            if self.delay_seconds:
                await asyncio.sleep(self.delay_seconds)
                arrival = await navigation.wait("load", self.load_seconds if arrival.complete else 0)
            await stop_runaway_script(tab)
            return Captured(
                arrival=arrival,
                reading=None if self.formats is None else await read_page(tab, self.formats),
                screenshot=await screenshot(tab, full_page=self.screenshot == "page")
                if self.screenshot
                else None,
                pdf=await pdf(tab) if self.pdf else None,
            )
