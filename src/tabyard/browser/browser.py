"""Joins a Chrome that has been given to a session with its files, emulation and saved state."""

import asyncio
from collections.abc import AsyncIterable, Awaitable, Callable
from contextlib import AbstractAsyncContextManager

from tabyard.browser.chrome import Chrome
from tabyard.browser.emulation import Emulation
from tabyard.browser.files import BrowserFiles
from tabyard.browser.freezer import Freezer
from tabyard.browser.limits.tabs import TabLimit
from tabyard.browser.pages import Pages
from tabyard.browser.state.keeper import StateKeeper
from tabyard.browser.webdriver import WebDriver
from tabyard.core.errors import TabyardError
from tabyard.core.settings import MB, Settings
from tabyard.core.spec import BrowserSpec, Dimensions
from tabyard.egress.robots import Robots
from tabyard.page.agent.refs import RefCount
from tabyard.page.agent.replies import Download
from tabyard.page.navigation import endpoint_of
from tabyard.page.prompts.dismisser import Dismisser
from tabyard.page.tabs import Tab


class Browser(Pages):
    def __init__(
        self,
        chrome: Chrome,
        spec: BrowserSpec,
        settings: Settings,
        store_download: Callable[[str, AsyncIterable[bytes]], Awaitable[str]],
    ) -> None:
        super().__init__(chrome.tabs)
        self.chrome = chrome
        self.spec = spec
        self.files = BrowserFiles(chrome, settings.max_file_mb * MB, store_download)
        self.tab_limit = TabLimit(chrome, settings.session_tabs)
        assert chrome.processes
        self.freezer = Freezer(chrome.processes)
        self._dismisser = Dismisser(chrome.tabs, self.vault)
        self.emulation = Emulation(chrome.tabs, spec, chrome.version)
        self.state = StateKeeper(chrome, self.freezer, self.secrets, self.emulation)
        self.webdriver = WebDriver(
            chrome, lambda attached: self.client_joined() if attached else self.client_left()
        )
        self._robots = Robots(chrome.relay.network, spec.ca_certificates)

    @property
    def user_agent(self) -> str:
        return self.emulation.user_agent

    @property
    def ref_count(self) -> RefCount:
        return self.state.ref_count

    async def size(self) -> Dimensions:
        return self.emulation.size

    async def resize(self, tab: Tab, size: Dimensions) -> None:
        self.emulation.resize(size, [tab])

    async def check_address(self, url: str, respect_robots: bool) -> None:
        if url.startswith(("http:", "https:")):
            await self.chrome.relay.network.check(*endpoint_of(url))
            if respect_robots:
                await self._robots.check(url)

    def explain(self, host: str, port: int) -> TabyardError | None:
        return self.chrome.relay.failure(host, port)

    def resolve_file(self, path: str) -> str:
        return self.files.resolve(path)

    async def read_download(self, since: float, max_bytes: int) -> tuple[str, bytes]:
        return await self.files.read_download(since, max_bytes)

    async def report_downloads(self, seconds: float, is_expected: bool) -> list[Download]:
        return await self.files.download_log.report(seconds, is_expected)

    def newest_downloads(self) -> list[Download]:
        return self.files.download_log.newest()

    def expecting_challenges(self, pages_only: bool) -> AbstractAsyncContextManager[None]:
        return self._dismisser.challenges.expecting(pages_only=pages_only)

    async def start(self) -> None:
        await asyncio.gather(self.emulation.start(), self.files.start())
        self._dismisser.start()  # Last, so that nothing waits for the page to take its scripts.

    def client_joined(self) -> None:
        self.dialogs.keep_dialogs_open()
        self._dismisser.client_joined()

    def client_sent(self, command: bytes) -> None:
        self.timeline.actors.client_sent(command)
        self._dismisser.client_sent(command)

    def client_left(self) -> None:
        self.dialogs.leave()
        self._dismisser.client_left()
        self.emulation.renew()

    async def destroy(self, give_back: Callable[[], Awaitable[None]] | None = None) -> None:
        """With `give_back`, that takes the Chrome, which is otherwise destroyed too."""
        try:
            await self.webdriver.close()
            await self.close()
            await self._dismisser.close()
            await self.state.close()
            await self.files.close()
        finally:
            await (give_back or self.chrome.destroy)()
