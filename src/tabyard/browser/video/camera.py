"""Takes a picture of the tab in front whenever that changes."""

import asyncio
import contextlib
from collections.abc import Callable

from tabyard.browser.video.encoder import FRAME_RATE, MAX_SIDE
from tabyard.cdp import CdpError
from tabyard.page.tabs import Tab, Tabs
from tabyard.page.view.screencast import Screencast
from tabyard.page.view.side import SideChannels

_SURVEY_SECONDS = 0.25
_LAST_PICTURE_SECONDS = 1


class Camera:
    def __init__(self, tabs: Tabs) -> None:
        self._tabs = tabs
        self._sides = SideChannels(tabs)  # A channel has one screencast, and thumbnails use the shared ones.
        self._tab: Tab | None = None
        self._cast: Screencast | None = None
        self._taken: Callable[[bytes], None] = lambda _: None
        self._turning = asyncio.Lock()

    async def run(self, taken: Callable[[bytes], None]) -> None:
        """Gives each new JPEG to `taken`, until it is cancelled."""
        self._taken = taken
        try:
            while True:
                with contextlib.suppress(CdpError):
                    await self._turn_to_front()
                await asyncio.sleep(_SURVEY_SECONDS)
                if self._cast and self._cast.frame is None:  # Its tab was between two pages.
                    self._cast.restart()
        finally:
            self._turn_away()

    async def catch_up(self) -> None:
        """Waits a moment for a picture of this instant, so that a video ends on how the page was left."""
        with contextlib.suppress(CdpError, TimeoutError):
            async with asyncio.timeout(_LAST_PICTURE_SECONDS):
                await self._turn_to_front()
                if self._cast:
                    await self._cast.refresh()

    async def _turn_to_front(self) -> None:
        async with self._turning:
            tabs = self._tabs.all()
            front = tabs[0] if len(tabs) == 1 else await self._tabs.front()
            if front is self._tab:
                return
            self._turn_away()
            if front:
                channel = await self._sides.of(front)
                self._tab = front
                self._cast = Screencast(
                    channel,
                    self._changed,
                    max_side=MAX_SIDE,
                    frame_seconds=1 / FRAME_RATE,
                    keep_drawing=False,
                )

    def _turn_away(self) -> None:
        if self._cast:
            self._cast.stop()
        self._tab = self._cast = None

    def _changed(self) -> None:
        if self._cast and self._cast.frame:
            self._taken(self._cast.frame.jpeg)
