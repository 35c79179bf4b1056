"""Loads a page, and takes what a quick action asked for."""

import asyncio
import contextlib
from typing import Literal

from tabyard.browser.browser import Browser
from tabyard.core.errors import TabyardError
from tabyard.core.spec import Message
from tabyard.hosts.protocol import Command, CommandContext
from tabyard.page.agent.probe import DocumentGone, Probes
from tabyard.page.agent.settling import Settling, load
from tabyard.page.capture import pdf, screenshot
from tabyard.page.content.models import Format, Reading
from tabyard.page.content.reading import read_page, read_source
from tabyard.page.navigation import NAVIGATION_FAILED, Arrival, Navigation, stop_runaway_script
from tabyard.page.tabs import Tab
from tabyard.page.whole_page import whole_page

_TRIES = 3


class Captured(Message):
    arrival: Arrival
    reading: Reading | None
    screenshot: bytes | None
    pdf: bytes | None
    warnings: list[str] = []  # noqa: RUF012


class Capture(Command[Captured]):
    name = "Capture"

    url: str
    load_seconds: float
    delay_seconds: float = 0
    formats: tuple[Format, ...] | None = None
    screenshot: Literal["viewport", "page"] | None = None
    pdf: bool = False

    async def run(self, context: CommandContext) -> Captured:
        browser, probes = context.browser, Probes()
        tab = await browser.tabs.active()
        with Navigation(tab, browser.chrome.relay.failure).watching() as navigation:
            arrival, warning = await self._arrive(tab, probes, navigation)
            await stop_runaway_script(tab)
            for _ in range(_TRIES):
                with contextlib.suppress(DocumentGone):
                    return await self._take(tab, probes, browser, arrival, [warning] if warning else [])
                arrival = await navigation.wait("load", self.load_seconds)
        raise NAVIGATION_FAILED("The page kept navigating while it was being read.")

    async def _arrive(self, tab: Tab, probes: Probes, navigation: Navigation) -> tuple[Arrival, str | None]:
        try:
            with Settling(tab, probes).watching() as settling:
                arrival, warning = await load(settling, navigation, self.url, "load", self.load_seconds)
        except TabyardError:
            if not tab.download or self.formats is None:
                raise
            no_picture = (
                "The address is a file, which has no picture." if self.screenshot or self.pdf else None
            )
            return Arrival(url=tab.download.url, status=tab.download.status, complete=True), no_picture
        if self.delay_seconds:
            await asyncio.sleep(self.delay_seconds)
            arrival = await navigation.wait("load", self.load_seconds if arrival.complete else 0)
        return arrival, warning

    async def _take(
        self, tab: Tab, probes: Probes, browser: Browser, arrival: Arrival, warnings: list[str]
    ) -> Captured:
        reading = picture = printed = None
        if self.formats == (Format.HTML,):
            reading = await read_source(tab, probes, browser.read_download)
        elif self.formats is not None:
            reading, _ = await read_page(tab, probes, self.formats, browser.read_download)
        if self.screenshot == "viewport" and not tab.download:
            picture = await screenshot(tab)
        if (self.screenshot == "page" or self.pdf) and not tab.download:
            async with whole_page(tab, probes) as page:
                if self.screenshot == "page":
                    picture = await screenshot(tab, area=page.area)
                    warnings += page.cut
                printed = await pdf(tab) if self.pdf else None
                warnings += page.warnings
        return Captured(arrival=arrival, reading=reading, screenshot=picture, pdf=printed, warnings=warnings)
