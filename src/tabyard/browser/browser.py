"""A Chrome that has been given to a session."""

import asyncio
import functools
from collections.abc import AsyncIterable, Awaitable, Callable
from typing import Any, TypeVar

from tabyard.browser.chrome import Chrome
from tabyard.browser.dialogs import Dialogs
from tabyard.browser.emulation import Emulation
from tabyard.browser.files import BrowserFiles
from tabyard.browser.freezer import Freezer
from tabyard.browser.state.keeper import StateKeeper
from tabyard.core.spec import BrowserSpec
from tabyard.egress.robots import Robots
from tabyard.page.agent.driver import Driver, Surroundings
from tabyard.page.computer import Computer
from tabyard.page.navigation import endpoint_of
from tabyard.page.tabs import Tabs
from tabyard.page.view.live import LiveView
from tabyard.page.view.side import SideChannels
from tabyard.page.view.thumbnails import Thumbnails

T = TypeVar("T")


class Browser:
    def __init__(
        self,
        chrome: Chrome,
        spec: BrowserSpec,
        max_file_bytes: int,
        store_download: Callable[[str, AsyncIterable[bytes]], Awaitable[str]],
    ) -> None:
        self.chrome = chrome
        self.spec = spec
        self.tabs = chrome.tabs
        self.files = BrowserFiles(chrome, max_file_bytes, store_download)
        assert chrome.processes
        self.freezer = Freezer(chrome.processes)
        self.state = StateKeeper(chrome, self.freezer)
        self._dialogs = Dialogs(chrome.tabs)
        self._emulation = Emulation(chrome.tabs, spec, chrome.version)
        self._parts: dict[object, Any] = {}

    @property
    def user_agent(self) -> str:
        return self._emulation.user_agent

    @functools.cached_property
    def driver(self) -> Driver:
        relay = self.chrome.relay
        robots = Robots(relay.outlet, self.spec.ca_certificates)

        async def check_address(url: str, respect_robots: bool) -> None:
            if url.startswith(("http:", "https:")):
                await relay.outlet.check(*endpoint_of(url))
                if respect_robots:
                    await robots.check(url)

        surroundings = Surroundings(
            self.part(Computer),
            self._dialogs,
            self.state.ref_count,
            check_address,
            relay.failure,
            self.files.resolve,
        )
        return Driver(self.tabs, surroundings)

    @functools.cached_property
    def thumbnails(self) -> Thumbnails:
        return Thumbnails(self.tabs, self.part(SideChannels))

    @functools.cached_property
    def view(self) -> LiveView:
        return LiveView(self.tabs, self.part(SideChannels), self._dialogs, self.files.resolve)

    async def start(self) -> None:
        await asyncio.gather(self._emulation.start(), self.files.start())

    def part(self, make: Callable[[Tabs], T]) -> T:
        """This browser's one instance of something that remembers between commands, such as the pointer."""
        if make not in self._parts:
            self._parts[make] = make(self.tabs)
        part: T = self._parts[make]
        return part

    def client_joined(self) -> None:
        self._dialogs.attend()

    def client_left(self) -> None:
        self._dialogs.leave()
        self._emulation.renew()

    async def destroy(self) -> None:
        try:
            if "view" in vars(self):
                await self.view.close()
            await self.state.close()
            await self.files.close()
        finally:
            await self.chrome.destroy()
