"""Keeps the newest frame of one tab's screencast. Older ones are dropped, so no viewer can fall behind."""

import asyncio
import base64
import contextlib
import functools
import time
from collections.abc import Callable

from tabyard.cdp import Channel, Json
from tabyard.page.view.updates import Frame

_SETTLE_SECONDS = 0.25


class Screencast:
    def __init__(
        self,
        channel: Channel,
        changed: Callable[[], None],
        *,
        max_side: int = 2560,
        frame_seconds: float = 0,
        keep_drawing: bool = True,
    ) -> None:
        """Frames come `frame_seconds` apart on average, or further."""
        self.frame: Frame | None = None
        self.size: tuple[float, float] | None = None
        """What the picture covers, in the CSS pixels that input is measured in."""
        self._channel = channel
        self._options = {"format": "jpeg", "quality": 75, "maxWidth": max_side, "maxHeight": max_side}
        self._frame_seconds = frame_seconds
        self._acknowledged_at = 0.0
        self._arrival = asyncio.Event()
        self._changed = changed
        self._data = ""
        self._made_visible = False
        self._settling: asyncio.TimerHandle | None = None
        self._listeners = contextlib.ExitStack()
        self._listeners.callback(channel.on("Page.screencastFrame", self._arrived))
        if keep_drawing:
            self._listeners.callback(channel.on("Page.screencastVisibilityChanged", self._keep_drawing))
        channel.post("Page.startScreencast", self._options)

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
        self._channel.post("Page.startScreencast", self._options)

    async def refresh(self) -> None:
        """Waits for a frame of how the tab looks now. The caller bounds the wait."""
        await self._channel.send("Page.stopScreencast")
        self._arrival.clear()
        self._channel.post("Page.startScreencast", self._options)
        await self._arrival.wait()

    def _arrived(self, event: Json) -> None:
        self._arrival.set()
        self._acknowledge(event)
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

    def _acknowledge(self, event: Json) -> None:
        """Chrome encodes only a few frames ahead of these, so holding them back sets its rate."""
        acknowledge = functools.partial(
            self._channel.post, "Page.screencastFrameAck", {"sessionId": event["sessionId"]}
        )
        if not self._frame_seconds or event["data"] == self._data:
            acknowledge()
            return
        loop = asyncio.get_running_loop()
        self._acknowledged_at = max(loop.time(), self._acknowledged_at + self._frame_seconds)
        loop.call_at(self._acknowledged_at, acknowledge)

    def _keep_drawing(self, event: Json) -> None:
        """A tab in the background draws nothing. This makes it draw, and leaves the tab in front there."""
        if not event["visible"] and not self._made_visible:
            self._made_visible = True
            self._channel.post("Emulation.setFocusEmulationEnabled", {"enabled": True})
