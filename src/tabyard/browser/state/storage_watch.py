"""Follows changes to localStorage and sessionStorage, so that they can be saved.

CDP reads an area only through a frame that shows it, and Chrome can take a minute to write one to disk.
So both are mirrored from events, and the mirror is checked against Chrome wherever that is possible.
"""

import asyncio
import contextlib
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

import structlog

from tabyard.browser.state.mirror import LOCAL, MAX_AREAS, Change, Mirror, Mirrored
from tabyard.browser.state.storage_events import StorageEvents
from tabyard.browser.state.storage_files import read_storage_files
from tabyard.browser.state.summary import Areas
from tabyard.cdp import CdpError, CdpTimeout, Channel, Json
from tabyard.core.context import Items
from tabyard.core.origins import naming
from tabyard.core.progress import progressed, stall_timeout
from tabyard.page.context.visits import FEW_VISITS, frames_for, visiting
from tabyard.page.context.web_storage import read_items
from tabyard.page.tabs import Tab, Tabs, Target

log = structlog.get_logger()

_TAB_SECONDS = 1
_VISIT_SECONDS = 15


class StorageWatch:
    def __init__(self, tabs: Tabs, folder: Path) -> None:
        self.changes = 0
        self._tabs = tabs
        self._folder = folder
        self._mirror = Mirror()
        self.local = Mirrored(self._mirror, LOCAL)
        """localStorage as the mirror has it. Using this blocks."""
        self._has_user_data = False
        self._in_user_data: set[str] | None = set()
        """The areas that the browser's files came with. None if any may be one."""
        self._whole: set[str] = set()
        """Those of them that the mirror has been given whole. Events tell only what changes."""
        self._open: dict[Channel, set[str]] = {}
        self._written: set[str] = set()
        self._shown: dict[str, None] = {}
        """Areas that a page could have written to as it went, when its events no longer reach us.

        The latest is last.
        """
        self._unheard: set[str] = set()
        """Areas that may have changed in a way that no event told."""
        self._unverified: set[str] = set()
        """Those that the last `verify` did not get to."""
        self._behind: set[str] = set()
        """Those that the last `catch_up` left in doubt."""

    async def start(
        self, local: Areas, session: Mapping[Tab, Areas], *, user_data: bool, max_bytes: int
    ) -> None:
        if user_data:
            files = await asyncio.to_thread(read_storage_files, self._folder)
            self._has_user_data, self._in_user_data = True, set(files.areas) if files else None
            self._whole.update(local)
        self._mirror.fill(LOCAL, local, empty=user_data)
        for tab, areas in session.items():
            self._mirror.fill(tab.id, areas)
        self._mirror.limit(max_bytes)
        self._tabs.prepare(self._listen)
        self._tabs.on_gone(self._forget)

    async def close(self) -> None:
        await asyncio.to_thread(self._mirror.close)

    def add(self, key: str, items: Items) -> None:
        """Records storage that the server wrote.

        This is for what was written from a hidden tab, which sends no events.
        """
        self.changes += 1
        if self._is_followed(key):
            self._mirror.change(LOCAL, key, items)
        else:
            self._unheard.add(key)

    async def change(self, key: str, items: Change, hidden: Channel | None) -> None:
        """Sets items, or for None removes them, through a `hidden` frame or a tab that shows the area."""
        showing = (channel for channel, shown in reversed(self._open.items()) if key in shown)
        if not (channel := hidden or next(showing, None)):
            raise CdpError("DOMStorage.setDOMStorageItem", "no tab shows the area")
        area = {"storageId": {"storageKey": key, "isLocalStorage": True}}
        for name, value in sorted(items.items(), key=lambda item: item[1] is not None):
            method, more = ("remove", {}) if value is None else ("set", {"value": value})
            params = area | {"key": name} | more
            await channel.send(f"DOMStorage.{method}DOMStorageItem", params, timeout=_TAB_SECONDS)
        self._keep(key, await _read(channel, key, local=True))
        self.changes += 1

    async def verify(self) -> None:
        """Read each area that may differ. A client that pauses new tabs must be free to answer."""
        is_read = await self._read_open({key for keys in self._open.values() for key in keys})
        shown = [key for key in reversed(self._shown) if key not in is_read]
        unread = dict.fromkeys([*self._unheard, *shown[:FEW_VISITS]])
        unread |= dict.fromkeys(await asyncio.to_thread(self._doubtful, shown, is_read))
        for key in shown:
            if key not in unread:
                self._shown.pop(key, None)
        try:
            if unread:
                async with (
                    stall_timeout(_VISIT_SECONDS),
                    self._tabs.scratch() as tab,
                    visiting(tab) as visitor,
                ):
                    for key in list(unread):
                        self._keep(key, await read_items(await visitor.visit_area(key), "localStorage"))
                        self._shown.pop(key, None)
                        del unread[key]
        except (CdpError, TimeoutError) as error:
            log.warning("localStorage is saved as its events told it", cause=repr(error))
        self._unverified = set(unread)

    async def catch_up(self) -> None:
        """Read the areas that have been written to, where a page still shows them."""
        written, self._written = self._written, set()
        is_read = await self._read_open(written)
        self._behind = (self._unheard | self._unverified) - is_read

    async def local_storage(self, keys: Iterable[str] | None = None) -> dict[str, Items]:
        """A copy of these areas, or of all, which may be hundreds of megabytes."""

        def copy() -> dict[str, Items]:
            found = ((key, self.local.get(key)) for key in (self.local if keys is None else keys))
            return {key: items for key, items in found if items is not None}

        await self.catch_up()
        return await asyncio.to_thread(copy)

    async def origins_storing(self) -> list[str]:
        """Those that have localStorage of their own, and not only within another site's page."""
        keys = await asyncio.to_thread(self._mirror.filled, LOCAL)
        return [key.removesuffix("/") for key in keys if key.endswith("/")]

    def is_exact(self, key: str) -> bool:
        """Whether, after `verify`, the mirror has what Chrome has. An area that it lacks is then empty."""
        is_missing = self._mirror.has_refused or (LOCAL, key) in self._mirror.dropped
        return self._is_followed(key) and not (is_missing or key in self._unheard or key in self._unverified)

    async def session_storage(self, tab: Tab) -> Areas:
        """Using the result blocks."""
        # A popup starts with a copy of its opener's, of which no event tells.
        key = "/".join(tab.url.split("/")[:3]) + "/"
        if frames_for(key) and not tab.dialog:
            with contextlib.suppress(CdpError):
                self._mirror.fill(tab.id, {key: await _read(tab.channel, key, local=False)})
        return Mirrored(self._mirror, tab.id)

    def left_out(self, keys: Collection[str] | None = None) -> list[str]:
        """What a save of the mirror, or of these areas of it, lacks, in sentences."""

        def wanted(found: Iterable[str]) -> set[str]:
            return {key for key in found if keys is None or key in keys}

        warnings = []
        if dropped := wanted(key for _, key in self._mirror.dropped.copy()):
            warnings.append(
                f"The web storage of {naming(dropped)} was left out: the session's is past "
                "--max-web-storage-mb, or the disk is full."
            )
        if self._mirror.has_refused:
            warnings.append(f"Web storage was left out for all but the first {MAX_AREAS} storage areas.")
        if behind := wanted(self._behind):
            warnings.append(
                f"The localStorage of {naming(behind)} may lack its last changes: it could not be read."
            )
        return warnings

    def _doubtful(self, shown: Collection[str], is_read: set[str]) -> list[str]:
        """Chrome clears an area with no event, for Clear-Site-Data or for a client. This blocks."""
        keys = [key for key in self.local if key not in is_read]
        if max(len(keys), len(shown)) <= FEW_VISITS or not (files := read_storage_files(self._folder)):
            return keys
        keys += [key for key in shown if self._is_followed(key) and (LOCAL, key) not in self._mirror.dropped]
        return [key for key in dict.fromkeys(keys) if not files.agree(key, self.local.get(key, {}))]

    async def _read_open(self, keys: set[str]) -> set[str]:
        """Returns those that were read. A page gets one request at a time, since an answer may be large."""
        is_read: set[str] = set()

        async def read(channel: Channel, wanted: set[str]) -> None:
            for key in wanted:
                try:
                    self._keep(key, await _read(channel, key, local=True))
                    is_read.add(key)
                except CdpTimeout:
                    return
                except CdpError:  # No frame shows it any more.
                    self._open.get(channel, set()).discard(key)

        await asyncio.gather(*(read(channel, keys & shown) for channel, shown in self._open.items()))
        return is_read

    def _keep(self, key: str, items: Items) -> None:
        progressed()
        self._unheard.discard(key)
        self._unverified.discard(key)
        # An empty area is saved only where the browser's files could bring its items back.
        self._mirror.fill(LOCAL, {key: items}, empty=self._has_user_data)
        if self._has_user_data:
            self._whole.add(key)

    def _is_followed(self, key: str) -> bool:
        return key in self._whole or (self._in_user_data is not None and key not in self._in_user_data)

    def _listen(self, target: Target) -> None:
        tab, channel = target.tab, target.channel
        if tab is None or not tab.in_default_context or target.type not in ("page", "iframe"):
            return

        def navigated(origin: str) -> None:
            self._open[channel] = set()
            self._see(f"{origin}/", channel)

        def missed(keys: set[str]) -> None:
            self.changes += 1
            for key in keys | self._open.get(channel, set()):
                if self._see(key, channel):
                    self._written.add(key)
                    self._unheard.add(key)

        StorageEvents(target, lambda event: self._changed(tab, channel, event), navigated, missed).start()

    def _changed(self, tab: Tab, channel: Channel, event: Json) -> None:
        key: str = event["storageId"]["storageKey"]
        self.changes += 1
        if not event["storageId"]["isLocalStorage"]:
            if frames_for(key):
                self._apply(tab.id, key, event)
        elif self._see(key, channel):
            self._written.add(key)
            if self._is_followed(key):
                self._apply(LOCAL, key, event)
            else:
                self._unheard.add(key)

    def _apply(self, owner: str, key: str, event: Json) -> None:
        if "key" in event:
            self._mirror.change(owner, key, {event["key"]: event.get("newValue")})
        else:
            self._mirror.fill(owner, {key: {}})

    def _see(self, key: str, channel: Channel) -> bool:
        if not frames_for(key):
            return False
        self._open.setdefault(channel, set()).add(key)
        self._shown.pop(key, None)
        self._shown[key] = None
        if len(self._shown) > MAX_AREAS:
            del self._shown[oldest := next(iter(self._shown))]
            self._written.discard(oldest)
            if oldest in self._unheard:
                self._unheard.remove(oldest)
                self._mirror.has_refused = True
        return True

    def _forget(self, target: Target) -> None:
        self._open.pop(target.channel, None)
        if target.tab and target.channel is target.tab.channel:
            self._mirror.forget(target.tab.id)


async def _read(channel: Channel, key: str, *, local: bool) -> Items:
    area = {"storageId": {"storageKey": key, "isLocalStorage": local}}
    return dict((await channel.send("DOMStorage.getDOMStorageItems", area, timeout=_TAB_SECONDS))["entries"])
