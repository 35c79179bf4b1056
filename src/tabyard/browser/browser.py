"""A Chrome that has been given to a session."""

import asyncio
from collections.abc import AsyncIterable, Awaitable, Callable

from tabyard.browser.chrome import Chrome
from tabyard.browser.emulation import Emulation
from tabyard.browser.files import BrowserFiles
from tabyard.browser.freezer import Freezer
from tabyard.browser.pages import Pages
from tabyard.browser.state.keeper import StateKeeper
from tabyard.core.errors import TabyardError
from tabyard.core.spec import BrowserSpec, Dimensions
from tabyard.egress.robots import Robots
from tabyard.page.agent.refs import RefCount
from tabyard.page.navigation import endpoint_of


class Browser(Pages):
    def __init__(
        self,
        chrome: Chrome,
        spec: BrowserSpec,
        max_file_bytes: int,
        store_download: Callable[[str, AsyncIterable[bytes]], Awaitable[str]],
    ) -> None:
        super().__init__(chrome.tabs)
        self.chrome = chrome
        self.spec = spec
        self.files = BrowserFiles(chrome, max_file_bytes, store_download)
        assert chrome.processes
        self.freezer = Freezer(chrome.processes)
        self.state = StateKeeper(chrome, self.freezer)
        self._emulation = Emulation(chrome.tabs, spec, chrome.version)
        self._robots = Robots(chrome.relay.outlet, spec.ca_certificates)

    @property
    def user_agent(self) -> str:
        return self._emulation.user_agent

    @property
    def ref_count(self) -> RefCount:
        return self.state.ref_count

    async def size(self) -> Dimensions:
        return self.spec.dimensions

    async def check_address(self, url: str, respect_robots: bool) -> None:
        if url.startswith(("http:", "https:")):
            await self.chrome.relay.outlet.check(*endpoint_of(url))
            if respect_robots:
                await self._robots.check(url)

    def explain(self, host: str, port: int) -> TabyardError | None:
        return self.chrome.relay.failure(host, port)

    def resolve_file(self, path: str) -> str:
        return self.files.resolve(path)

    async def start(self) -> None:
        await asyncio.gather(self._emulation.start(), self.files.start())

    def client_joined(self) -> None:
        self.dialogs.attend()

    def client_left(self) -> None:
        self.dialogs.leave()
        self._emulation.renew()

    async def destroy(self) -> None:
        try:
            await self.close()
            await self.state.close()
            await self.files.close()
        finally:
            await self.chrome.destroy()
