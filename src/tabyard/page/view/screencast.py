"""The newest picture of one tab. Older ones are not kept, so no viewer can fall behind."""

import asyncio
import base64
import contextlib
import time
from collections.abc import Callable

from tabyard.cdp import Json
from tabyard.page.tabs import Tab
from tabyard.page.view.sights import Frame

_CAST = {"format": "jpeg", "quality": 75, "maxWidth": 2560, "maxHeight": 2560}
_SETTLE_SECONDS = 0.25


class Screencast:
    def __init__(self, tab: Tab, changed: Callable[[], None]) -> None:
        self.frame: Frame | None = None
        self.size: tuple[float, float] | None = None
        """What the picture covers, in the CSS pixels that input is measured in."""
        self._channel = channel = tab.channel
        self._changed = changed
        self._data = ""
        self._made_visible = False
        self._settling: asyncio.TimerHandle | None = None
        self._listeners = contextlib.ExitStack()
        self._listeners.callback(channel.on("Page.screencastFrame", self._arrived))
        self._listeners.callback(channel.on("Page.screencastVisibilityChanged", self._keep_drawing))
        channel.post("Page.startScreencast", _CAST)

    def stop(self) -> None:
        self._listeners.close()
        if self._settling:
            self._settling.cancel()
        self._channel.post("Page.stopScreencast")
        if self._made_visible:
            self._channel.post("Emulation.setFocusEmulationEnabled", {"enabled": False})

    def restart(self) -> None:
        """A new screencast begins with a frame, even of a still page."""
        self._channel.post("Page.stopScreencast")
        self._channel.post("Page.startScreencast", _CAST)

    def _arrived(self, event: Json) -> None:
        self._channel.post("Page.screencastFrameAck", {"sessionId": event["sessionId"]})
        facts = event["metadata"]
        zoom = facts["pageScaleFactor"] or 1
        self.size = facts["deviceWidth"] / zoom, facts["deviceHeight"] / zoom
        if event["data"] == self._data:
            return
        self._data = event["data"]
        self.frame = Frame(number=time.monotonic_ns(), jpeg=base64.b64decode(self._data))
        self._changed()
        # Chrome drops frames while it is busy, and the last of a burst may be among them.
        if self._settling:
            self._settling.cancel()
        self._settling = asyncio.get_running_loop().call_later(_SETTLE_SECONDS, self.restart)

    def _keep_drawing(self, event: Json) -> None:
        """A tab in the background draws nothing. This makes it draw, and leaves the tab in front there."""
        if not event["visible"] and not self._made_visible:
            self._made_visible = True
            self._channel.post("Emulation.setFocusEmulationEnabled", {"enabled": True})
