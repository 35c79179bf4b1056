"""Listens to one page's or frame's storage events, and stops listening while it floods them."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from tabyard.cdp import Json
from tabyard.page.tabs import Target

_EVENTS = ("domStorageItemAdded", "domStorageItemUpdated", "domStorageItemRemoved", "domStorageItemsCleared")
# A page that writes more than this in a second is not listened to for the rest of that second.
_FLOOD_CHARACTERS = 4_000_000
_CHARACTERS_AN_EVENT = 2000
_MAX_FRAMES = 1000


@dataclass
class StorageEvents:
    target: Target
    on_change: Callable[[Json], None]
    on_navigation: Callable[[str], None]
    """Gets the origin of the tab's new page."""
    on_missed: Callable[[set[str]], None]
    """Gets the storage keys of areas whose events may have gone unheard."""
    _weight: int = 0
    _window_end: float = 0
    _is_deaf: bool = False
    _origins: set[str] = field(default_factory=set)
    """Of the frames in this process, which are of one site and so share a partition."""
    _partition: str = ""

    def start(self) -> None:
        channel = self.target.channel
        for name in _EVENTS:
            channel.on(f"DOMStorage.{name}", self._changed)
        channel.on("Page.frameNavigated", lambda event: self._navigated(event["frame"]))
        channel.post("DOMStorage.enable")

    def _changed(self, event: Json) -> None:
        self.on_change(event)
        loop, channel = asyncio.get_running_loop(), self.target.channel
        if loop.time() > self._window_end:
            self._weight, self._window_end = 0, loop.time() + 1
        self._weight += _CHARACTERS_AN_EVENT + len(event.get("newValue", "")) + len(event.get("oldValue", ""))
        if self._weight > _FLOOD_CHARACTERS and not self._is_deaf:
            self._is_deaf = True
            self._partition = "".join(event["storageId"]["storageKey"].partition("^")[1:])
            channel.post("DOMStorage.disable")
            self._tell_missed()
            loop.call_at(self._window_end, lambda: channel.post("DOMStorage.enable", then=self._hears_again))

    def _hears_again(self, _: Json) -> None:
        self._is_deaf = False
        self._tell_missed()

    def _navigated(self, frame: Json) -> None:
        if self.target.tab and frame["id"] == self.target.tab.id:
            self._origins.clear()
            self.on_navigation(frame["securityOrigin"])
        if len(self._origins) < _MAX_FRAMES:
            self._origins.add(frame["securityOrigin"])
        if self._is_deaf:
            self._tell_missed()

    def _tell_missed(self) -> None:
        self.on_missed({f"{origin}/{self._partition}" for origin in self._origins})
