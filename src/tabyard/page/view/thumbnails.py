"""Takes thumbnails of the tab in front."""

import asyncio
import base64

from tabyard.cdp import CdpError, Json
from tabyard.page.tabs import Tabs
from tabyard.page.view.side import SideChannels

_CAST = {"format": "jpeg", "quality": 70, "maxWidth": 640, "maxHeight": 640}
_SECONDS = 3


class Thumbnails:
    """Each is one frame of a screencast. A scaled screenshot would resize the page for a moment."""

    def __init__(self, tabs: Tabs, sides: SideChannels) -> None:
        self._tabs = tabs
        self._sides = sides
        self._one_at_a_time = asyncio.Lock()

    async def take(self) -> bytes | None:
        try:
            async with asyncio.timeout(_SECONDS), self._one_at_a_time:
                return await self._take()
        except (TimeoutError, CdpError):
            return None

    async def _take(self) -> bytes | None:
        if (tab := await self._tabs.front()) is None or tab.dialog:
            return None
        channel = await self._sides.of(tab)
        frames: asyncio.Queue[Json] = asyncio.Queue()  # Chrome sends only a few without an acknowledgement.
        with channel.listening("Page.screencastFrame", frames.put_nowait):
            try:
                await channel.send("Page.startScreencast", _CAST)
                return base64.b64decode((await frames.get())["data"])
            finally:
                channel.post("Page.stopScreencast")
