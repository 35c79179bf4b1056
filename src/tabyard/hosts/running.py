"""A session's browser on this machine, and who is using it."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass

from tabyard.browser.browser import Browser
from tabyard.browser.recorder.recorder import Recorder
from tabyard.browser.video.recorder import VideoRecorder
from tabyard.hosts.link import ChromeLink
from tabyard.hosts.protocol import BrowserGone, BrowserReport, Mode


@dataclass(frozen=True)
class Recording:
    recorder: Recorder
    period_id: str


class RunningBrowser:
    def __init__(
        self, browser: Browser, wake: Callable[[], Awaitable[object]], recording: Recording | None = None
    ) -> None:
        self.browser = browser
        self.recording = recording
        self.video: VideoRecorder | None = None
        self.give_back: Callable[[], Awaitable[None]] | None = None
        """Takes its Chrome afterwards, if that was only lent."""
        self.links: set[ChromeLink] = set()
        self._wake = wake
        self._mode = Mode.RUNNING
        self._gone = False
        self._fenced = False
        self._not_held = asyncio.Event()
        self._commands = 0
        self._last_active = self._last_attended = time.monotonic()

    def set_mode(self, mode: Mode) -> None:
        self._mode = mode
        self.browser.freezer.set_asleep(mode is Mode.FROZEN)
        if mode is Mode.HELD or self._fenced:
            self._not_held.clear()
        else:
            self._not_held.set()
        for link in tuple(self.links):
            link.set_held(not self._is_running)

    def set_fenced(self, fenced: bool) -> None:
        self._fenced = fenced
        self.browser.freezer.set_fenced(fenced)
        self.set_mode(self._mode)

    @property
    def _is_running(self) -> bool:
        return self._mode is Mode.RUNNING and not self._fenced

    def mode(self) -> Mode | None:
        return None if self._gone else self._mode

    def evict(self) -> None:
        self._gone = True
        self._not_held.set()

    async def running(self) -> None:
        """Wait out a save, and wake a sleeper. Whoever holds a browser bounds the time for which it does."""
        while not self._is_running and not self._gone:
            await (self._not_held.wait() if self._mode is Mode.HELD or self._fenced else self._wake())
        if self._gone:
            raise BrowserGone

    def touch(self) -> None:
        self._last_active = time.monotonic()

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        self._commands += 1
        try:
            yield
        finally:
            self._commands -= 1
            self.touch()

    def report(self) -> BrowserReport:
        now = time.monotonic()
        idle = 0 if self._commands else now - self._last_active
        return BrowserReport(
            idle_seconds=idle,
            unattended_seconds=0 if self.links else min(idle, now - self._last_attended),
            quiet_link_seconds=max((link.quiet_seconds for link in self.links), default=0),
            lost=not self.browser.chrome.alive,
        )

    def join(self, link: ChromeLink) -> None:
        self.links.add(link)
        link.set_held(not self._is_running)
        self.browser.client_joined()
        self.touch()

    def leave(self, link: ChromeLink) -> None:
        self.links.remove(link)
        self._last_attended = time.monotonic()
        self.browser.client_left()
