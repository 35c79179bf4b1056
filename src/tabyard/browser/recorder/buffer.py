"""Stamps events, keeps them within the limit, and hands them to storage a segment at a time."""

import asyncio
import contextlib
import json
import time
from collections.abc import Awaitable, Callable, Mapping

import structlog

from tabyard.browser.recorder.assets import AssetBuffer, Load
from tabyard.core.disk import using_reserve
from tabyard.core.errors import TabyardError
from tabyard.core.settings import MB
from tabyard.page.logins.secrets import Secrets

log = structlog.get_logger()

Store = Callable[[int, bytes], Awaitable[None]]
"""Takes a segment's number and its events, one a line."""
StoreAssets = Callable[[Mapping[str, bytes]], Awaitable[None]]
_SEGMENT_SECONDS = 3
_SEGMENT_BYTES = 2 * MB
_CUSTOM_EVENT = 5
_MARK_BYTES = 200


class EventBuffer:
    def __init__(self, max_bytes: int, secrets: Secrets) -> None:
        self.secrets = secrets
        self.full = False
        self.blank = True
        self.loss: str | None = "The recording was cut short. Storage did not answer in time."
        """What was not stored. It holds once `stream` has ended."""
        self._failure = ""
        self._room = max_bytes - _MARK_BYTES
        # Files and canvases each have a share, so that they cannot crowd out what happened.
        self._asset_room = max_bytes // 2
        self.picture_room = max_bytes // 4
        self.assets = AssetBuffer(self._grown)
        self._unstored_assets: dict[str, bytes] = {}
        self._waiting: list[str] = []
        self._waiting_bytes = 0
        self._segments = 0
        self._has_stored = False
        self._clock = 0
        self._due = asyncio.Event()
        self._ended = False

    def write(self, lines: str) -> None:
        """Takes JSON objects, one a line. One clock stamps them all, because the player sorts by time."""
        if self.full or self._ended:
            return
        stamped = self._stamped(lines)
        size = len(stamped) if stamped.isascii() else len(stamped.encode(errors="replace"))
        if size > self._room:
            self._mark("limit")
            self.full = self.assets.closed = True
            return
        self.blank = False
        self._room -= size
        self._waiting.append(stamped)
        self._waiting_bytes += size
        self._grown(self._waiting_bytes)

    def end(self) -> None:
        if not (self.full or self.blank):
            self._mark("end")
        self._ended = True
        self._due.set()

    async def stream(self, store: Store, store_assets: StoreAssets) -> None:
        """Returns once the buffer has ended, and its last segment has been offered."""
        last = False
        while not last:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._due.wait(), _SEGMENT_SECONDS)
            self._due.clear()
            last = self._ended
            masked = self.secrets.masker().lines
            loads = self.assets.take()
            if self._waiting:
                await self._cut(store, masked)
            if loads or self.assets.unreported or self._unstored_assets:
                await self._cut_assets(store_assets, loads, masked)
        if self._waiting:
            self.loss = f"The recording was cut short. {self._failure}"
            await self._store_cut_mark(store)
        else:
            lacking = f"The recording lacks some images, fonts or styles. {self._failure}"
            self.loss = lacking if self._unstored_assets else None

    async def _store_cut_mark(self, store: Store) -> None:
        """So that whoever reads only the events can tell. A mark alone would be no recording."""
        if self._has_stored:
            self._waiting = []
            self._mark("cut")
            with using_reserve():
                await self._cut(store, str)

    def _failed(self, what: str, error: Exception) -> None:
        if isinstance(error, TabyardError):
            self._failure = error.message
            log.warning(what, reason=error.message)
        else:
            self._failure = "There was a fault in the server. Its log has the details."
            log.error(what, exc_info=error)

    def _grown(self, waiting_bytes: int) -> None:
        if waiting_bytes >= _SEGMENT_BYTES:
            self._due.set()

    async def _cut_assets(self, store: StoreAssets, loads: list[Load], masked: Callable[[str], str]) -> None:
        room = min(self._room, self._asset_room)
        lines = await asyncio.to_thread(self.assets.lines, loads, room, masked)
        size = sum(map(len, lines.values()))
        self._room -= size
        self._asset_room -= size
        self._unstored_assets |= lines
        try:
            if self._unstored_assets:
                await store(self._unstored_assets)
            self._unstored_assets = {}
        except Exception as error:
            self._failed("recording's assets not stored", error)

    async def _cut(self, store: Store, masked: Callable[[str], str]) -> None:
        taken = self._waiting
        self._waiting, self._waiting_bytes = [], 0
        lines = await asyncio.to_thread(lambda: masked("".join(taken)))
        self._segments += 1
        try:
            await store(self._segments, lines.encode(errors="replace"))
            self._has_stored = True
        except Exception as error:
            self._failed("recording segment not stored", error)
            self._waiting.insert(0, lines)  # Later events make no sense without these.

    def _mark(self, tag: str) -> None:
        self._clock += 1  # The player's seek stops short of the events at its very last moment.
        event = {"type": _CUSTOM_EVENT, "data": {"tag": f"tabyard.{tag}", "payload": {}}}
        self._waiting.append(self._stamped(json.dumps(event)))

    def _stamped(self, lines: str) -> str:
        self._clock = max(self._clock, time.time_ns() // 1_000_000)
        ending = f',"timestamp":{self._clock}}}\n'
        return f"{lines}\n".replace("}\n", ending)
