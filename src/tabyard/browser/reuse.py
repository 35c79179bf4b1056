"""Lets one project's page reads follow each other in one Chrome, each in a fresh browser context.

A Chrome is lent to one call at a time. So its relay, its limits and its crash are that call's alone, and
calls that overlap wait for nothing of each other's.
"""

import asyncio
import contextlib
import time
from dataclasses import dataclass
from typing import Self

from tabyard.browser.chrome import Chrome
from tabyard.browser.pool import SHRINK_SECONDS, Pool
from tabyard.cdp import CdpError
from tabyard.core.errors import SESSION_FAILED
from tabyard.core.settings import Settings
from tabyard.core.spec import BrowserSpec, ManagedProxy
from tabyard.core.tasks import Tasks
from tabyard.core.traffic import Route

MAX_IDLE = 8
_RENEW_SECONDS = 15
_NEXT_FRAME = {"expression": "new Promise(requestAnimationFrame)", "awaitPromise": True}


@dataclass(frozen=True)
class ReuseKey:
    """What calls must have in common to use the same Chrome."""

    project_id: str
    spec: BrowserSpec
    route: Route

    @classmethod
    def of(cls, project_id: str, spec: BrowserSpec, route: Route) -> Self:
        if isinstance(route.proxy, ManagedProxy):  # Each call names an exit of its own, and keeps it.
            route = route.model_copy(update={"proxy": route.proxy.model_copy(update={"session": ""})})
        return cls(project_id, BrowserSpec(kind=spec.kind, ca_certificates=spec.ca_certificates), route)


@dataclass(eq=False)
class Loan:
    key: ReuseKey
    chrome: Chrome
    pages: int = 0
    idle_since: float = 0


class ReusedBrowsers:
    def __init__(self, pool: Pool, settings: Settings) -> None:
        self._pool = pool
        self._settings = settings
        self._idle: list[Loan] = []
        self._is_open = True
        self._tasks = Tasks()
        self._tasks.repeat(self._retire_idle, SHRINK_SECONDS)

    async def lend(self, key: ReuseKey) -> Loan:
        """Its Chrome has one blank tab, in a context that nobody has used."""
        for loan in reversed(self._idle):  # The latest, so that those which are not needed grow old.
            if loan.key == key and loan.chrome.alive:
                self._idle.remove(loan)
                return loan
        async with contextlib.AsyncExitStack() as on_failure:
            chrome = await self._pool.take(key.spec, grow=False)
            on_failure.push_async_callback(chrome.destroy)
            try:
                await chrome.enter_new_context()
            except CdpError as error:
                raise SESSION_FAILED(f"The browser failed as it started. {error.message}") from error
            on_failure.pop_all()
        return Loan(key, chrome)

    async def take_back(self, loan: Loan) -> None:
        """Destroys the call's context. The Chrome goes too, unless it is fit for another call."""
        loan.pages += 1
        retired: Loan | None = loan
        try:
            if (
                self._is_open
                and loan.pages < self._settings.pages_per_browser
                and await _renewed(loan.chrome)
            ):
                loan.idle_since = time.monotonic()
                self._idle.append(loan)
                retired = self._idle.pop(0) if len(self._idle) > MAX_IDLE else None
        finally:
            if retired:
                await retired.chrome.destroy()

    async def close(self) -> None:
        """Keeps no more. The launcher destroys those that are idle."""
        self._is_open = False
        await self._tasks.cancel()

    async def _retire_idle(self) -> None:
        is_short = bool(self._idle) and self._pool.spare_memory() < 0
        oldest = time.monotonic() - self._settings.spare_idle_seconds
        retired = [
            each for each in self._idle if is_short or each.idle_since < oldest or not each.chrome.alive
        ]
        self._idle = [each for each in self._idle if each not in retired]
        await asyncio.gather(*(each.chrome.destroy() for each in retired))


async def _renewed(chrome: Chrome) -> bool:
    def holds_files() -> bool:
        return any(any(folder.iterdir()) for folder in (chrome.files_dir, chrome.downloads_dir))

    try:
        async with asyncio.timeout(_RENEW_SECONDS):
            await chrome.relay.reset()
            await chrome.enter_new_context()
            # Contexts share the GPU service, which an endless shader of the last page would still hold.
            await chrome.tabs.all()[0].channel.send("Runtime.evaluate", _NEXT_FRAME)
            return not await asyncio.to_thread(holds_files)
    except (CdpError, OSError):
        return False
