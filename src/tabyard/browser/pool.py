"""Browsers started ahead of the sessions that will use them."""

import asyncio
import contextlib
from collections import deque
from collections.abc import AsyncIterator, Callable
from pathlib import Path

import structlog

from tabyard.browser.chrome import Chrome
from tabyard.browser.launcher import Launcher
from tabyard.browser.processes import ProcessTree
from tabyard.browser.programs import find_program
from tabyard.core.errors import TabyardError
from tabyard.core.settings import Settings
from tabyard.core.spec import BrowserSpec, Kind
from tabyard.core.tasks import Tasks

log = structlog.get_logger()

HEAD_START_SECONDS = 0.3
"""How long a session has the machine to itself before its browser is replaced."""
FIRST_RETRY_SECONDS = 0.5
LAST_RETRY_SECONDS = 30


class Pool:
    def __init__(self, launcher: Launcher, settings: Settings, tasks: Tasks) -> None:
        self._launcher = launcher
        shells = min(settings.warm, 1) if find_program(Kind.SHELL, settings) else 0
        sizes = {Kind.HEADLESS: settings.warm, Kind.HEADFUL: 0, Kind.SHELL: shells}
        self._berths = {
            kind: deque(_Berth(launcher, kind, tasks) for _ in range(size)) for kind, size in sizes.items()
        }

    @classmethod
    @contextlib.asynccontextmanager
    async def open(cls, launcher: Launcher, settings: Settings) -> AsyncIterator["Pool"]:
        tasks = Tasks()
        try:
            yield cls(launcher, settings, tasks)
        finally:
            await tasks.cancel()

    def parked(self, kind: Kind) -> int:
        return sum(berth.ready for berth in self._berths[kind])

    async def launch_on(self, spec: BrowserSpec, fill: Callable[[Path], None]) -> Chrome:
        """A new browser, for files that Chrome reads only as it starts."""
        return await self._launcher.launch(spec.kind, spec.ca_certificates, fill=fill)

    async def take(self, spec: BrowserSpec) -> Chrome:
        """A browser that nobody has used. The caller destroys it."""
        berths = self._berths[spec.kind]
        free = [berth for berth in berths if berth.free]
        if spec.ca_certificates or not free:
            return await self._launcher.launch(spec.kind, spec.ca_certificates)
        # Berths queue by when they were emptied, so failing a ready one, the first is the furthest on.
        berth = max(free, key=lambda berth: berth.ready)
        berths.remove(berth)
        berths.append(berth)
        if not any(other.ready for other in free if other is not berth):
            for other in free:
                other.hurry()
        return await berth.take() or await self._launcher.launch(spec.kind)


class _Berth:
    """A place for one parked browser, which fills itself again whenever it is emptied."""

    def __init__(self, launcher: Launcher, kind: Kind, tasks: Tasks) -> None:
        self._launcher = launcher
        self._kind = kind
        self._tasks = tasks
        self._chrome: Chrome | None = None
        self._starting: ProcessTree | None = None
        self._taker: asyncio.Future[Chrome | None] | None = None
        self._wanted = asyncio.Event()
        self._hurried = asyncio.Event()
        self._failures = 0
        self._backing_off = False
        tasks.spawn(self._keep_filled())

    @property
    def ready(self) -> bool:
        return self.free and self._chrome is not None and self._chrome.alive

    @property
    def free(self) -> bool:
        return self._taker is None and not self._backing_off

    def hurry(self) -> None:
        self._hurried.set()

    async def take(self) -> Chrome | None:
        """The browser, once it has started. None if it died while parked."""
        taker = self._taker = asyncio.Future[Chrome | None]()
        self._wanted.set()
        self.hurry()
        if self._starting:
            self._tasks.spawn(_bring_forward(self._starting))
        try:
            return await taker
        except asyncio.CancelledError:
            if not taker.cancelled() and not taker.exception() and (chrome := taker.result()):
                self._tasks.spawn(chrome.destroy())
            elif self._taker is taker:
                self._taker = None
                self._wanted.clear()
            raise

    async def _keep_filled(self) -> None:
        try:
            while True:
                if await self._fill_and_hand_over():
                    self._failures = 0
                    self._hurried.clear()
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(self._hurried.wait(), HEAD_START_SECONDS)
                else:
                    self._backing_off = True
                    await asyncio.sleep(min(FIRST_RETRY_SECONDS * 2**self._failures, LAST_RETRY_SECONDS))
                    self._failures = min(self._failures + 1, 10)
                    self._backing_off = False
        finally:
            self._backing_off = True
            if self._taker:
                self._taker.cancel()

    async def _fill_and_hand_over(self) -> bool:
        try:
            chrome = await self._launcher.launch(self._kind, spawned=self._spawned)
        except TabyardError as error:
            if taker := self._claim_taker():
                taker.set_exception(error)
            return False
        finally:
            starting, self._starting = self._starting, None
        try:
            if starting:
                await _bring_forward(starting)
            self._chrome = chrome
            while chrome.alive:
                if taker := self._claim_taker():
                    taker.set_result(chrome)
                    return True
                await _either(self._wanted, chrome.cdp.closed)
        except asyncio.CancelledError:
            await chrome.destroy()
            raise
        finally:
            self._chrome = None
        self._backing_off = True
        if taker := self._claim_taker():
            taker.set_result(None)
        log.warning("parked browser died", cause=await chrome.ended(), output=chrome.output.tail())
        await chrome.destroy()
        return False

    def _spawned(self, processes: ProcessTree) -> None:
        if self._taker is None:
            self._starting = processes
            processes.set_background(True)

    def _claim_taker(self) -> asyncio.Future[Chrome | None] | None:
        taker, self._taker = self._taker, None
        self._wanted.clear()
        return taker if taker and not taker.done() else None


async def _bring_forward(processes: ProcessTree) -> None:
    for _ in range(100):
        if processes.set_background(False):
            return
        await asyncio.sleep(0.02)


async def _either(*events: asyncio.Event) -> None:
    waits = [asyncio.create_task(event.wait()) for event in events]
    try:
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for wait in waits:
            wait.cancel()
