"""Stops and continues a browser's processes."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterator

from tabyard.browser.processes import ProcessTree
from tabyard.core.errors import BROWSER_ERROR

_STOP_SECONDS = 10


class Freezer:
    def __init__(self, processes: ProcessTree) -> None:
        self._processes = processes
        self._asleep = False
        self._fenced = False
        self._borrowers = 0
        self._copiers = 0
        self._without_pages: list[list[int]] = []

    @property
    def is_asleep(self) -> bool:
        return self._asleep

    def set_asleep(self, asleep: bool) -> None:
        if asleep != self._asleep:
            self._asleep = asleep
            self._apply()

    def set_fenced(self, fenced: bool) -> None:
        """Stop it even while the server has let it run for a moment."""
        if fenced != self._fenced:
            self._fenced = fenced
            self._apply()

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Let a sleeping browser answer the server for a moment."""
        self._borrowers += 1
        self._apply()
        try:
            yield
        finally:
            self._borrowers -= 1
            self._apply()

    @contextlib.asynccontextmanager
    async def running_without_pages(self) -> AsyncIterator[None]:
        """Let a sleeping browser answer about its cookies, while no page or worker runs."""
        pids = await asyncio.to_thread(self._processes.pids_without_pages) if self._asleep else []
        self._without_pages.append(pids)
        self._apply()
        try:
            yield
        finally:
            self._without_pages.remove(pids)
            self._apply()

    @contextlib.asynccontextmanager
    async def still(self) -> AsyncIterator[None]:
        """Holds the browser's processes stopped.

        No thread runs meanwhile, so the browser's files are as a power cut would leave them: whole.
        """
        self._copiers += 1
        try:
            await self._stop_every_thread()
            yield
        finally:
            self._copiers -= 1
            self._apply()

    async def _stop_every_thread(self) -> None:
        try:
            async with asyncio.timeout(_STOP_SECONDS):
                while True:
                    self._apply()  # Again each time, for a process that was just being born.
                    if await asyncio.to_thread(self._processes.all_stopped):
                        return
                    await asyncio.sleep(0.002)
        except TimeoutError:
            raise BROWSER_ERROR("The browser could not be paused to copy its files.") from None

    def _apply(self) -> None:
        self._processes.set_stopped(
            self._fenced or self._copiers > 0 or (self._asleep and not self._borrowers)
        )
        if self._without_pages and not (self._fenced or self._copiers):
            self._processes.continue_only(self._without_pages[-1])
