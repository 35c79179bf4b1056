"""Follows localStorage and sessionStorage.

CDP reads an area only through a frame that shows it, and Chrome can take a minute to write one to disk.
So events say which localStorage areas to read again, and sessionStorage is mirrored from them.
"""

import asyncio
import contextlib
from collections.abc import Iterable
from weakref import WeakKeyDictionary

from tabyard.browser.state.summary import Areas
from tabyard.cdp import CdpError, Channel, Json
from tabyard.core.context import Items
from tabyard.core.errors import BROWSER_ERROR
from tabyard.page.context.visits import frames_for, visiting
from tabyard.page.context.web_storage import read_items
from tabyard.page.tabs import MAX_ORIGINS, Tab, Tabs, Target

_EVENTS = ("domStorageItemAdded", "domStorageItemUpdated", "domStorageItemRemoved", "domStorageItemsCleared")
_TAB_SECONDS = 1
_VISITS_SECONDS = 30
# A page that writes more than this in a second is not listened to for the rest of that second.
_FLOOD_CHARACTERS = 4_000_000
_CHARACTERS_AN_EVENT = 2000


class StorageWatch:
    def __init__(self, tabs: Tabs) -> None:
        self.changes = 0
        self._tabs = tabs
        self._local: Areas = {}
        self._session: WeakKeyDictionary[Tab, Areas] = WeakKeyDictionary()
        self._last_seen_in: dict[str, Channel] = {}
        self._written: set[str] = set()
        self._shown: set[str] = set()
        """Areas that a page could have written to as it went, when its events no longer reach us."""

    def start(self, local: Areas, session: dict[Tab, Areas]) -> None:
        self._local = dict(local)
        self._session.update(session)
        self._tabs.prepare(self._listen)

    def expect(self, keys: Iterable[str]) -> None:
        self._written.update(keys)

    async def local_storage(self, *, thorough: bool) -> Areas:
        """Unless `thorough`, only areas that were heard to change are read again."""
        written, self._written = self._written, set()
        keys = written | (self._local.keys() | self._shown if thorough else set())
        try:
            found = dict(zip(keys, await asyncio.gather(*map(self._read_open, keys)), strict=True))
            closed = [key for key, items in found.items() if items is None]
            found |= await self._read_closed(closed)
        except BaseException:
            self._written |= written
            raise
        self._shown.difference_update(closed)
        known = written | self._local.keys()
        self._local |= {key: items or {} for key, items in found.items() if items or key in known}
        return dict(self._local)

    async def session_storage(self, tab: Tab) -> Areas:
        mirror = self._session.setdefault(tab, {})
        # A popup starts with a copy of its opener's, of which no event tells.
        key = "/".join(tab.url.split("/")[:3]) + "/"
        if (
            frames_for(key)
            and not tab.dialog
            and (items := await _read(tab.channel, key, local=False)) is not None
        ):
            mirror[key] = items
        return {key: dict(items) for key, items in mirror.items() if items}

    async def _read_open(self, key: str) -> Items | None:
        channel = self._last_seen_in.get(key)
        return await _read(channel, key, local=True) if channel else None

    async def _read_closed(self, keys: list[str]) -> Areas:
        found: Areas = {}
        if not keys:
            return found
        try:
            async with (
                asyncio.timeout(_VISITS_SECONDS),
                self._tabs.scratch() as tab,
                visiting(tab) as visitor,
            ):
                for key in sorted(keys):
                    found[key] = await read_items(await visitor.visit_area(key), "localStorage")
        except TimeoutError:
            raise BROWSER_ERROR(f"localStorage was not read in {_VISITS_SECONDS} s.") from None
        return found

    def _listen(self, target: Target) -> None:
        tab, channel = target.tab, target.channel
        if tab is None or not tab.in_default_context or target.type not in ("page", "iframe"):
            return
        loop = asyncio.get_running_loop()
        heard: set[str] = set()
        weight, window_end = 0, 0.0

        def changed(event: Json) -> None:
            nonlocal weight, window_end
            heard.add(self._note(tab, channel, event))
            if loop.time() > window_end:
                weight, window_end = 0, loop.time() + 1
            before = weight
            weight += _CHARACTERS_AN_EVENT + len(event.get("newValue", "")) + len(event.get("oldValue", ""))
            if before <= _FLOOD_CHARACTERS < weight:
                channel.post("DOMStorage.disable")
                loop.call_at(window_end, lambda: channel.post("DOMStorage.enable", then=catch_up))

        def catch_up(_: Json) -> None:
            self._written |= heard & self._last_seen_in.keys()
            self.changes += 1

        def navigated(event: Json) -> None:
            if event["frame"]["id"] == tab.id:
                self._see(event["frame"]["securityOrigin"] + "/", channel, self._shown)

        for name in _EVENTS:
            channel.on(f"DOMStorage.{name}", changed)
        channel.on("Page.frameNavigated", navigated)
        channel.post("DOMStorage.enable")

    def _note(self, tab: Tab, channel: Channel, event: Json) -> str:
        key: str = event["storageId"]["storageKey"]
        self.changes += 1
        if event["storageId"]["isLocalStorage"]:
            self._see(key, channel, self._written)
        elif frames_for(key):
            items = self._session.setdefault(tab, {}).setdefault(key, {})
            if "newValue" in event:
                items[event["key"]] = event["newValue"]
            elif "key" in event:
                items.pop(event["key"], None)
            else:
                items.clear()
        return key

    def _see(self, key: str, channel: Channel, among: set[str]) -> None:
        if key in self._last_seen_in or (frames_for(key) and len(self._last_seen_in) < MAX_ORIGINS):
            self._last_seen_in[key] = channel
            among.add(key)


async def _read(channel: Channel, key: str, *, local: bool) -> Items | None:
    """None if the area is no longer shown there, or the page does not answer."""
    with contextlib.suppress(CdpError):
        area = {"storageId": {"storageKey": key, "isLocalStorage": local}}
        return dict(
            (await channel.send("DOMStorage.getDOMStorageItems", area, timeout=_TAB_SECONDS))["entries"]
        )
    return None
