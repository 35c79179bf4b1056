"""Reads what a browser changes in a shared profile, and writes the other sessions' changes into it."""

import asyncio
import contextlib
import json
import time
from collections.abc import Callable, Mapping, Sequence

import structlog

from tabyard.browser.browser import Browser
from tabyard.cdp import CdpClosed, CdpError, CdpTimeout, Channel, Json
from tabyard.core.context import Items
from tabyard.core.entries import (
    WEAK,
    Edit,
    Entries,
    News,
    cookie_entries,
    entries_of,
    in_scope,
    is_cookie,
    item_key,
    item_place,
)
from tabyard.core.merging import Replica
from tabyard.core.tasks import Tasks
from tabyard.page.context.visits import Visitor, visiting
from tabyard.page.tabs import Target

log = structlog.get_logger()

_UNSEEN_MS = 1000
"""A change that is found after a longer gap, such as a sleep, was made as the gap began."""
_VISIT_PAUSE_SECONDS = 0.5
_WHOLE_READ_SECONDS = 2
"""How often all localStorage is compared while it changes, for writes of which no event told."""
_ITEM_EVENTS = (
    "domStorageItemAdded",
    "domStorageItemUpdated",
    "domStorageItemRemoved",
    "domStorageItemsCleared",
)
_Touches = dict[tuple[str, str | None], int]
"""When each item of an area was last written to. None stands for clearing it."""


class SharedLogin:
    """Its caller makes one call at a time."""

    def __init__(self, browser: Browser) -> None:
        self.freezer = browser.freezer
        self.on_change: Callable[[], None] = lambda: None
        """Chrome has no event for cookies. This hears of those in responses, and polling finds the rest."""
        self.wrote_databases = False
        self.origins: Sequence[str] | None = None
        """The profile's scope as last heard. None for all."""
        self._browser = browser
        self._cdp = browser.tabs.connection.browser
        self._storage = browser.state.storage
        self._replica = Replica({})
        self._cookies: list[Json] | None = None
        self._areas: dict[str, Items] = {}
        self._read_whole_after = -1
        self._next_whole_read = 0.0
        self._stirred: set[str] = set()
        """Areas that have been written to since the last look."""
        self._touched: _Touches = {}
        self._read_at_ms = _now_ms()
        self._unwritten: Entries = {}
        self._writing: asyncio.Task[None] | None = None
        self._next_visit = 0.0
        self._tasks = Tasks()

    @property
    def is_closed(self) -> bool:
        return self._browser.tabs.connection.closed.is_set()

    async def start(self, origins: Sequence[str] | None, *, offers_cookies: bool) -> None:
        """What the browser holds now is no change, unless it `offers_cookies` that the profile lacks."""
        self.origins = origins
        cookies, self._areas = await self._read_cookies(), await self._storage.local_storage()
        held = await asyncio.to_thread(entries_of, [] if offers_cookies else cookies, self._areas)
        self._replica = Replica({key: value for key, value in held.items() if in_scope(key, origins)})
        self._note_cookies(cookies, WEAK)
        self._browser.tabs.prepare(self._listen)

    async def close(self) -> None:
        await self._tasks.cancel()

    async def changes(self, *, thorough: bool = False) -> dict[str, Edit]:
        """Those that have not been acknowledged. A `thorough` look finds storage of which no event told."""
        await self._look(thorough=thorough)
        self._write_soon()
        return dict(self._replica.unsent)

    async def apply(self, sent: Mapping[str, Edit], news: News) -> None:
        """Cookies are in place when this returns. Storage follows, so that a busy tab delays no cookie."""
        self._replica.acknowledge(sent)
        if news.origins != self.origins:
            self._rescope(news.origins)
        if not (news.entries or news.is_whole):
            return
        await self._look()
        writes = self._replica.accept(news)
        self._unwritten |= {key: value for key, value in writes.items() if not is_cookie(key)}
        if cookies := {key: value for key, value in writes.items() if is_cookie(key)}:
            await asyncio.gather(*(self._write_cookie(key, value) for key, value in cookies.items()))
            self._cookies = None
            await self._look()
        self._write_soon()

    def left_out(self) -> list[str]:
        """Which localStorage could not be followed, and so was not shared."""
        return self._storage.left_out(self._areas_in_scope())

    async def finish_writing(self, seconds: float) -> None:
        """Wait for storage, which goes on being written afterwards if this is too short."""
        with contextlib.suppress(TimeoutError), self.freezer.running():
            async with asyncio.timeout(seconds):
                while self._unwritten and not self.is_closed:
                    self._next_visit = 0
                    self._write_soon()
                    assert self._writing
                    await asyncio.wait([self._writing])

    async def _look(self, *, thorough: bool = False) -> None:
        cookies = await self._read_cookies()
        at_ms, self._read_at_ms = min(_now_ms(), self._read_at_ms + _UNSEEN_MS), _now_ms()
        self._note_cookies(cookies, at_ms)
        changes = self._storage.changes
        is_overdue = changes != self._read_whole_after and time.monotonic() >= self._next_whole_read
        if thorough or is_overdue:
            self._read_whole_after, self._next_whole_read = changes, time.monotonic() + _WHOLE_READ_SECONDS
            await self._look_at_storage(None, at_ms)
        elif self._stirred:
            await self._look_at_storage(self._stirred, at_ms)

    async def _look_at_storage(self, wanted: set[str] | None, at_ms: int) -> None:
        touched, self._touched, self._stirred = self._touched, {}, set()
        areas = await self._storage.local_storage(wanted or self._areas_in_scope())
        # An area that the mirror lacks is empty, unless it was too large to follow.
        emptied = filter(self._storage.is_exact, (wanted or self._areas.keys()) - areas.keys())
        for area in [*areas, *emptied]:
            self._note_area(area, areas.get(area, {}), touched, at_ms)

    def _areas_in_scope(self) -> list[str] | None:
        return None if self.origins is None else [f"{origin}/" for origin in self.origins]

    async def _read_cookies(self) -> list[Json]:
        found = await self._cdp.send("Storage.getCookies")
        return [cookie for cookie in found["cookies"] if not cookie.get("partitionKeyOpaque")]

    def _note_cookies(self, cookies: list[Json], at_ms: int) -> None:
        if cookies != self._cookies:
            self._cookies, held, seen = cookies, cookie_entries(cookies), self._replica.seen
            for key in held.keys() | set(filter(is_cookie, seen)):
                if held.get(key) != seen.get(key):
                    self._note(key, held.get(key), at_ms)

    def _note_area(self, area: str, items: Items, touched: _Touches, at_ms: int) -> None:
        before, self._areas[area] = self._areas.get(area), items
        if before is None:  # It may come from user data, and then only events tell what has changed.
            gone = [
                name for where, name in touched if where == area and name is not None and name not in items
            ]
            before, at_ms = dict.fromkeys(gone, ""), WEAK
            for name in gone:
                self._replica.seen.setdefault(item_key(area, name), '""')
        for name in {name for name, _ in items.items() ^ before.items()}:
            value = json.dumps(items[name]) if name in items else None
            self._note(
                item_key(area, name), value, touched.get((area, name)) or touched.get((area, None), at_ms)
            )

    def _note(self, key: str, value: str | None, at_ms: int) -> None:
        # The other sessions may not hold the credential, and then would not mask its password.
        if in_scope(key, self.origins) and not (value and self._holds_password(key, value)):
            self._replica.note(key, value, at_ms)

    def _holds_password(self, key: str, value: str) -> bool:
        stored = json.loads(value)
        name, text = (stored["name"], stored["value"]) if is_cookie(key) else (item_place(key)[1], stored)
        return bool(self._browser.vault.passwords.finds(f"{name}={text}"))

    def _rescope(self, origins: Sequence[str] | None) -> None:
        """What comes into scope is offered to the profile, and what leaves it stays with the browser."""
        earlier, self.origins, replica = self.origins, origins, self._replica
        replica.seen = {key: value for key, value in replica.seen.items() if in_scope(key, origins)}
        for key, value in entries_of(self._cookies or [], self._areas).items():
            if not in_scope(key, earlier):
                self._note(key, value, WEAK)
        self._read_whole_after, self._next_whole_read = -1, 0
        self.on_change()

    async def _write_cookie(self, key: str, value: str | None) -> None:
        """The browser's own channel does it, since a tab may be stuck or frozen."""
        if not (text := value or self._replica.seen.get(key)):
            return
        cookie = json.loads(text) | ({} if value else {"expires": 1})
        try:
            await self._cdp.send("Storage.setCookies", {"cookies": [cookie]})
        except (CdpClosed, CdpTimeout):
            raise
        except CdpError:
            log.warning("shared cookie left out, since Chrome refused it")

    def _write_soon(self) -> None:
        if self._unwritten and (self._writing is None or self._writing.done()):
            self._writing = self._tasks.spawn(self._write_storage())

    async def _write_storage(self) -> None:
        """Through a tab that shows the area, whose page then gets a `storage` event, or else a hidden one."""
        unshown = []
        for area in {item_place(key)[0] for key in self._unwritten}:
            try:
                await self._write_area(area, None)
            except CdpError:
                unshown.append(area)
        if not unshown or time.monotonic() < self._next_visit:
            return
        with contextlib.suppress(CdpError):  # The next look tries again.
            async with self._browser.tabs.scratch() as tab, visiting(tab) as visitor:
                for area in unshown:
                    await self._write_hidden(visitor, area)
        self._next_visit = time.monotonic() + _VISIT_PAUSE_SECONDS

    async def _write_hidden(self, visitor: Visitor, area: str) -> None:
        try:
            await self._write_area(area, (await visitor.visit_area(area)).channel)
        except (CdpClosed, CdpTimeout):
            raise
        except CdpError:
            log.warning("shared localStorage left out, since Chrome refused it")
            self._unwritten = {
                key: value for key, value in self._unwritten.items() if item_place(key)[0] != area
            }

    async def _write_area(self, area: str, hidden: Channel | None) -> None:
        due = {key: value for key, value in self._unwritten.items() if item_place(key)[0] == area}
        items = {
            item_place(key)[1]: value and json.loads(value)
            for key, value in due.items()
            if self._replica.awaits(key)
        }
        if items:
            await self._storage.change(area, items, hidden)
            self._stirred.add(area)
        for key, value in due.items():
            if self._unwritten.get(key) == value:
                self._unwritten.pop(key, None)
        self.on_change()

    def _listen(self, target: Target) -> None:
        def touched(event: Json) -> None:
            if event["storageId"]["isLocalStorage"]:
                self._stirred.add(area := event["storageId"]["storageKey"])
                self._touched[area, event.get("key")] = _now_ms()

        def answered(event: Json) -> None:
            if "set-cookie" in map(str.lower, event["headers"]):
                self.on_change()

        def track_databases(url: str) -> None:
            if self.origins is None and url.startswith(("http:", "https:")):
                key = "/".join(url.split("/")[:3]) + "/"
                channel.post("Storage.trackIndexedDBForStorageKey", {"storageKey": key})

        channel = target.channel
        if target.type in ("page", "iframe") and target.tab and target.tab.in_default_context:
            for name in _ITEM_EVENTS:
                channel.on(f"DOMStorage.{name}", touched)
            # The first comes before the page can write, and the second follows redirects.
            channel.on("Page.frameStartedNavigating", lambda event: track_databases(event["url"]))
            channel.on("Page.frameNavigated", lambda event: track_databases(event["frame"]["url"]))
            channel.on("Storage.indexedDBContentUpdated", lambda _: setattr(self, "wrote_databases", True))
            # It comes while the timeline or a tool has the domain turned on.
            channel.on("Network.responseReceivedExtraInfo", answered)


def _now_ms() -> int:
    return time.time_ns() // 1_000_000
