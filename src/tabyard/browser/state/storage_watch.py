"""Follows localStorage and sessionStorage.

CDP reads an area only through a frame that shows it, and Chrome can take a minute to write one to disk.
So both are mirrored from events, and the mirror is checked against Chrome wherever that is possible.
"""

import asyncio
import contextlib
from weakref import WeakKeyDictionary

import structlog

from tabyard.browser.state.summary import Areas
from tabyard.cdp import CdpError, Channel, Json
from tabyard.core.context import Items
from tabyard.page.context.visits import frames_for, visiting
from tabyard.page.context.web_storage import read_items
from tabyard.page.tabs import MAX_ORIGINS, Tab, Tabs, Target

log = structlog.get_logger()

_EVENTS = ("domStorageItemAdded", "domStorageItemUpdated", "domStorageItemRemoved", "domStorageItemsCleared")
_TAB_SECONDS = 1
_VISITS_SECONDS = 15
# A page that writes more than this in a second is not listened to for the rest of that second.
_FLOOD_CHARACTERS = 4_000_000
_CHARACTERS_AN_EVENT = 2000


class StorageWatch:
    def __init__(self, tabs: Tabs) -> None:
        self.changes = 0
        self._tabs = tabs
        self._local: Areas = {}
        self._session: WeakKeyDictionary[Tab, Areas] = WeakKeyDictionary()
        self._began_empty = True
        self._last_seen_in: dict[str, Channel] = {}
        self._written: set[str] = set()
        self._shown: set[str] = set()
        """Areas that a page could have written to as it went, when its events no longer reach us."""

    def start(self, local: Areas, session: dict[Tab, Areas], *, user_data: bool) -> None:
        """User data can hold areas that we have never seen, and events alone cannot tell all of those."""
        self._local = dict(local)
        self._session.update(session)
        self._began_empty = not user_data
        self._tabs.prepare(self._listen)

    def add(self, key: str, items: Items) -> None:
        """For what was written from a hidden tab, which sends no events."""
        if self._began_empty or key in self._local:
            self._local.setdefault(key, {}).update(items)
        self._shown.add(key)

    async def verify(self) -> None:
        """Read every area that no tab shows. A client that pauses new tabs must be free to answer."""
        unread = await self._read_open(self._local.keys() | self._shown)
        if not unread:
            return
        try:
            async with (
                asyncio.timeout(_VISITS_SECONDS),
                self._tabs.scratch() as tab,
                visiting(tab) as visitor,
            ):
                for key in sorted(unread, key=lambda key: key not in self._shown):
                    self._keep(key, await read_items(await visitor.visit_area(key), "localStorage"))
                    self._shown.discard(key)
        except (CdpError, TimeoutError) as error:
            log.warning("localStorage is saved as its events told it", cause=repr(error))

    async def local_storage(self) -> Areas:
        written, self._written = self._written, set()
        await self._read_open(written)
        return {key: dict(items) for key, items in self._local.items()}

    async def session_storage(self, tab: Tab) -> Areas:
        mirror = self._session.setdefault(tab, {})
        # A popup starts with a copy of its opener's, of which no event tells.
        key = "/".join(tab.url.split("/")[:3]) + "/"
        items = await _read(tab.channel, key, local=False) if frames_for(key) and not tab.dialog else None
        if items is not None:
            mirror[key] = items
        return {key: dict(items) for key, items in mirror.items() if items}

    async def _read_open(self, keys: set[str]) -> set[str]:
        """Returns those that could not be read."""

        async def read(key: str) -> None:
            channel = self._last_seen_in.get(key)
            if channel and (items := await _read(channel, key, local=True)) is not None:
                self._keep(key, items)
                unread.remove(key)

        unread = set(keys)
        await asyncio.gather(*map(read, keys))
        return unread

    def _keep(self, key: str, items: Items) -> None:
        if items or key in self._local or not self._began_empty:
            self._local[key] = items

    def _listen(self, target: Target) -> None:
        tab, channel = target.tab, target.channel
        if tab is None or not tab.in_default_context or target.type not in ("page", "iframe"):
            return
        loop = asyncio.get_running_loop()
        weight, window_end = 0, 0.0

        def changed(event: Json) -> None:
            nonlocal weight, window_end
            self._mirror(tab, channel, event)
            if loop.time() > window_end:
                weight, window_end = 0, loop.time() + 1
            before = weight
            weight += _CHARACTERS_AN_EVENT + len(event.get("newValue", "")) + len(event.get("oldValue", ""))
            if before <= _FLOOD_CHARACTERS < weight:
                channel.post("DOMStorage.disable")
                loop.call_at(window_end, lambda: channel.post("DOMStorage.enable", then=catch_up))

        def catch_up(_: Json) -> None:
            self._written.update(key for key, seen_in in self._last_seen_in.items() if seen_in is channel)
            self.changes += 1

        def navigated(event: Json) -> None:
            if event["frame"]["id"] == tab.id:
                self._see(event["frame"]["securityOrigin"] + "/", channel)

        for name in _EVENTS:
            channel.on(f"DOMStorage.{name}", changed)
        channel.on("Page.frameNavigated", navigated)
        channel.post("DOMStorage.enable")

    def _mirror(self, tab: Tab, channel: Channel, event: Json) -> None:
        key: str = event["storageId"]["storageKey"]
        self.changes += 1
        if not event["storageId"]["isLocalStorage"]:
            if frames_for(key):
                _apply(event, self._session.setdefault(tab, {}).setdefault(key, {}))
        elif self._see(key, channel):
            self._written.add(key)
            if self._began_empty or key in self._local:
                _apply(event, self._local.setdefault(key, {}))

    def _see(self, key: str, channel: Channel) -> bool:
        followed = key in self._last_seen_in or bool(
            frames_for(key) and len(self._last_seen_in) < MAX_ORIGINS
        )
        if followed:
            self._last_seen_in[key] = channel
            self._shown.add(key)
        return followed


def _apply(event: Json, items: Items) -> None:
    if "newValue" in event:
        items[event["key"]] = event["newValue"]
    elif "key" in event:
        items.pop(event["key"], None)
    else:
        items.clear()


async def _read(channel: Channel, key: str, *, local: bool) -> Items | None:
    """None if the area is no longer shown there, or the page does not answer."""
    with contextlib.suppress(CdpError):
        area = {"storageId": {"storageKey": key, "isLocalStorage": local}}
        found = await channel.send("DOMStorage.getDOMStorageItems", area, timeout=_TAB_SECONDS)
        return dict(found["entries"])
    return None
