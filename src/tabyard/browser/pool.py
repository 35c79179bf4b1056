"""Keeps browsers started ahead of time, so that a session need not wait for a launch."""

import asyncio
import contextlib
import os
import time
from collections import deque
from collections.abc import AsyncIterator, Callable
from pathlib import Path

import structlog

from tabyard.browser.chrome import Chrome
from tabyard.browser.launcher import Launcher
from tabyard.browser.memory import free_memory
from tabyard.browser.processes import ProcessTree
from tabyard.browser.programs import find_program
from tabyard.core.errors import TabyardError
from tabyard.core.settings import MB, Settings
from tabyard.core.spec import BrowserSpec, Kind
from tabyard.core.tasks import Tasks

log = structlog.get_logger()

HEAD_START_SECONDS = 0.3
"""How long a session has the machine to itself before its browser is replaced."""
FIRST_RETRY_SECONDS = 0.5
LAST_RETRY_SECONDS = 30
SHRINK_SECONDS = 1
LAUNCHES_AT_ONCE = max(4, 2 * (os.cpu_count() or 1))
_PARKED_BYTES = 100 * MB
_HEADROOM = 500 * MB
"""Left to sessions, beyond the memory that the server keeps free."""


class Pool:
    def __init__(self, launcher: Launcher, settings: Settings, tasks: Tasks) -> None:
        self._launcher = launcher
        self._settings = settings
        self._tasks = tasks
        shells = min(settings.warm, 1) if find_program(Kind.SHELL, settings) else 0
        self._least = {Kind.HEADLESS: settings.warm, Kind.HEADFUL: 0, Kind.SHELL: shells}
        self._slots = {
            kind: deque(self._new_slot(kind, at_once=True) for _ in range(size))
            for kind, size in self._least.items()
        }
        # Callers take turns, or a crowd of them would all be late together.
        self._turns = asyncio.Semaphore(LAUNCHES_AT_ONCE)
        tasks.repeat(self._shrink, SHRINK_SECONDS)

    @classmethod
    @contextlib.asynccontextmanager
    async def open(cls, launcher: Launcher, settings: Settings) -> AsyncIterator["Pool"]:
        tasks = Tasks()
        try:
            yield cls(launcher, settings, tasks)
        finally:
            await tasks.cancel()

    def parked(self, kind: Kind) -> int:
        return sum(slot.ready for slot in self._slots[kind])

    def spare_memory(self) -> int:
        """The bytes that unused browsers may take. It is negative if they must give some up."""
        return free_memory() - self._settings.min_free_memory_mb * MB - _HEADROOM

    async def launch_on(self, spec: BrowserSpec, fill: Callable[[Path], None] | None = None) -> Chrome:
        """A new browser, for files that Chrome reads only as it starts."""
        async with self._turns:
            return await self._launcher.launch(spec.kind, spec.ca_certificates, fill=fill)

    async def take(self, spec: BrowserSpec, *, grow: bool = True) -> Chrome:
        """A browser that nobody has used. The caller destroys it."""
        if spec.ca_certificates:
            return await self.launch_on(spec)
        if self.parked(spec.kind) and (chrome := await self._empty_a_slot(spec.kind)):
            return chrome
        if grow:
            self._grow(spec.kind)
        async with self._turns:
            return await self._empty_a_slot(spec.kind) or await self._launcher.launch(spec.kind)

    async def _empty_a_slot(self, kind: Kind) -> Chrome | None:
        slots = self._slots[kind]
        if not (free := [slot for slot in slots if slot.free]):
            return None
        # Slots queue by when they were emptied, so among equals the first is the furthest on.
        slot = max(free, key=lambda slot: (slot.ready, slot.launching))
        slots.remove(slot)
        slots.append(slot)
        if not any(other.ready for other in free if other is not slot):
            for other in free:
                other.hurry()
        return await slot.take()

    def _new_slot(self, kind: Kind, *, at_once: bool) -> "_Slot":
        def may_launch() -> bool:
            """A grown pool fills no faster, so that it takes no more from sessions than a small one."""
            return sum(slot.launching for slot in self._slots[kind]) < self._least[kind]

        return _Slot(self._launcher, kind, self._tasks, may_launch, at_once=at_once)

    def _grow(self, kind: Kind) -> None:
        slots = self._slots[kind]
        if 0 < len(slots) < self._settings.max_warm:
            unfilled = len(slots) - self.parked(kind)
            if self.spare_memory() > (unfilled + 1) * _PARKED_BYTES:
                slots.append(self._new_slot(kind, at_once=False))

    async def _shrink(self) -> None:
        for kind, slots in self._slots.items():
            if (surplus := len(slots) - self._least[kind]) > 0:
                patience = self._settings.spare_idle_seconds if self.spare_memory() > 0 else 0
                unused = [slot for slot in slots if slot.unused_for(patience)]
                for slot in sorted(unused, key=lambda slot: slot.ready)[:surplus]:
                    slots.remove(slot)
                    slot.close()


class _Slot:
    """A place for one parked browser, which fills itself again whenever it is emptied."""

    def __init__(
        self, launcher: Launcher, kind: Kind, tasks: Tasks, may_launch: Callable[[], bool], *, at_once: bool
    ) -> None:
        self.launching = False
        self._launcher = launcher
        self._may_launch = may_launch
        self._last_used = time.monotonic()
        self._kind = kind
        self._tasks = tasks
        self._chrome: Chrome | None = None
        self._starting: ProcessTree | None = None
        self._taker: asyncio.Future[Chrome | None] | None = None
        self._wanted = asyncio.Event()
        self._hurried = asyncio.Event()
        self._failures = 0
        self._backing_off = False
        self._filling = tasks.spawn(self._keep_filled(at_once))

    @property
    def ready(self) -> bool:
        return self.free and self._chrome is not None and self._chrome.alive

    @property
    def free(self) -> bool:
        return self._taker is None and not self._backing_off

    def unused_for(self, seconds: float) -> bool:
        return self._taker is None and time.monotonic() - self._last_used >= seconds

    def close(self) -> None:
        self._filling.cancel()

    def hurry(self) -> None:
        self._hurried.set()

    async def take(self) -> Chrome | None:
        """The browser, once it has started. None if the caller had better start its own."""
        self._last_used = time.monotonic()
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

    async def _keep_filled(self, at_once: bool) -> None:
        try:
            if not at_once:
                await _briefly(self._hurried)
            while True:
                while self._taker is None and not self._may_launch():
                    await _briefly(self._wanted)
                if await self._fill_and_hand_over():
                    self._failures = 0
                    self._hurried.clear()
                    await _briefly(self._hurried)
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
        asker, self.launching = self._taker, True
        try:
            chrome = await self._launcher.launch(self._kind, spawned=self._spawned)
        except TabyardError as error:
            self._backing_off = True
            if (taker := self._claim_taker()) and taker is asker:
                taker.set_exception(error)
            elif taker:  # The launch began before it came, and may have spent its time starved.
                taker.set_result(None)
            return False
        finally:
            self.launching = False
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


async def _briefly(event: asyncio.Event) -> None:
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), HEAD_START_SECONDS)


async def _either(*events: asyncio.Event) -> None:
    waits = [asyncio.create_task(event.wait()) for event in events]
    try:
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for wait in waits:
            wait.cancel()
