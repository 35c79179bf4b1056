"""The host for browsers on this machine."""

import asyncio
import functools
import time

from websockets.frames import CloseCode

from tabyard.browser.browser import Browser
from tabyard.browser.pool import Pool
from tabyard.browser.programs import find_program
from tabyard.cdp import CdpClosed, CdpError
from tabyard.core.errors import BROWSER_ERROR, SESSION_ENDED, SESSION_FAILED, ErrorCode
from tabyard.core.settings import MB, Settings
from tabyard.core.spec import Kind
from tabyard.core.tasks import Tasks
from tabyard.hosts.link import ChromeLink, shake_hands
from tabyard.hosts.protocol import (
    BrowserReport,
    Command,
    HostOwner,
    HostReport,
    Link,
    R,
    Site,
    Started,
    StartOrder,
)
from tabyard.page.context import restore_context
from tabyard.store.blobs import Blobs

MAX_LINKS = 32
TOO_MANY_CONNECTIONS = ErrorCode(
    "too_many_connections", 429, f"A session takes at most {MAX_LINKS} CDP connections at once."
)


class _Tenant:
    """A session's browser, and who is using it."""

    def __init__(self, browser: Browser) -> None:
        self.browser = browser
        self.links: set[ChromeLink] = set()
        self.commands_running = 0
        self.last_active = time.monotonic()

    def touch(self) -> None:
        self.last_active = time.monotonic()

    def report(self) -> BrowserReport:
        return BrowserReport(idle_seconds=0 if self.commands_running else time.monotonic() - self.last_active)

    def join(self, link: ChromeLink) -> None:
        self.links.add(link)
        self.browser.client_joined()
        self.touch()

    def leave(self, link: ChromeLink) -> None:
        self.links.remove(link)
        self.browser.client_left()


class LocalHost:
    owner: HostOwner

    def __init__(self, pool: Pool, blobs: Blobs, settings: Settings) -> None:
        self.kinds = frozenset(kind for kind in Kind if find_program(kind, settings))
        self._pool = pool
        self._blobs = blobs
        self._settings = settings
        self._tenants: dict[str, _Tenant] = {}
        self._tasks = Tasks()

    async def start(self, order: StartOrder) -> Started:
        store_download = functools.partial(self.owner.store_download, order.project_id, order.session_id)
        chrome = await self._pool.take(order.spec)
        browser = Browser(chrome, order.spec, self._settings.max_file_mb * MB, store_download)
        try:
            await browser.start()
            if order.context:
                await restore_context(browser.tabs, order.context)
        except BaseException as error:
            self._tasks.spawn(browser.destroy())
            if isinstance(error, CdpError):
                raise SESSION_FAILED(f"The browser failed as it started. {error.message}") from error
            raise
        chrome.relay.open()
        tenant = self._tenants[order.session_id] = _Tenant(browser)
        self._tasks.spawn(self._watch(order.session_id, tenant))
        return Started(user_agent=browser.user_agent)

    async def stop(self, session_id: str, reason: str) -> None:
        if (tenant := self._tenants.pop(session_id, None)) is None:
            return
        for link in tuple(tenant.links):
            link.close(CloseCode.GOING_AWAY, reason)
        try:
            await tenant.browser.files.settle()
        finally:
            self._tasks.spawn(tenant.browser.destroy())

    async def report(self) -> HostReport:
        browsers = {session_id: tenant.report() for session_id, tenant in self._tenants.items()}
        return HostReport(browsers=browsers, warm=self._pool.parked(Kind.HEADLESS))

    async def perform(self, session_id: str, command: Command[R]) -> R:
        tenant = self._tenant(session_id)
        tenant.commands_running += command.counts_as_activity
        try:
            return await command.run(Site(tenant.browser, self._blobs))
        except CdpClosed:
            self._tenant(session_id)  # If the session ended meanwhile, that is the better explanation.
            raise
        finally:
            if command.counts_as_activity:
                tenant.commands_running -= 1
                tenant.touch()

    async def open_link(self, session_id: str) -> Link:
        tenant = self._tenant(session_id)
        chrome = tenant.browser.chrome
        try:
            transport = await shake_hands(await chrome.dial_devtools(), chrome.devtools_path)
        except OSError as error:
            raise BROWSER_ERROR("The browser did not accept a CDP connection.") from error
        try:
            self._tenant(session_id)
            if len(tenant.links) >= MAX_LINKS:
                raise TOO_MANY_CONNECTIONS(
                    f"This session already has {MAX_LINKS} CDP connections. Close one."
                )
        except BaseException:
            transport.abort()
            raise
        link = ChromeLink(
            transport,
            tenant.browser.files,
            ping_seconds=self._settings.ping_seconds,
            on_command=tenant.touch,
            on_close=tenant.leave,
        )
        tenant.join(link)
        return link

    async def close(self) -> None:
        await asyncio.gather(*(self.stop(each, "The server is stopping.") for each in list(self._tenants)))
        await self._tasks.drain(timeout=10)

    def _tenant(self, session_id: str) -> _Tenant:
        if tenant := self._tenants.get(session_id):
            return tenant
        raise SESSION_ENDED(f"Session {session_id} no longer has a browser.")

    async def _watch(self, session_id: str, tenant: _Tenant) -> None:
        detail = await tenant.browser.chrome.ended()
        if self._tenants.get(session_id) is tenant:
            try:
                await self.owner.browser_lost(session_id, detail)
            finally:
                if self._tenants.get(session_id) is tenant:
                    await self.stop(session_id, detail)
