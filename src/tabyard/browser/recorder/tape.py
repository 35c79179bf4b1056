"""Stamps events, keeps them within the limit, and hands them to storage a segment at a time."""

import asyncio
import contextlib
import json
import time
from collections.abc import Awaitable, Callable

import structlog

from tabyard.browser.recorder.masking import Secrets, mask
from tabyard.core.settings import MB

log = structlog.get_logger()

Store = Callable[[int, bytes], Awaitable[None]]
"""Takes a segment's number and its events, one a line."""
_SEGMENT_SECONDS = 3
_SEGMENT_BYTES = 2 * MB
_CUSTOM_EVENT = 5
_MARK_BYTES = 200


class Tape:
    def __init__(self, max_bytes: int) -> None:
        self.secrets = Secrets()
        self.full = False
        self.blank = True
        self._room = max_bytes - _MARK_BYTES
        self._waiting: list[str] = []
        self._waiting_bytes = 0
        self._segments = 0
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
            self.full = True
            return
        self.blank = False
        self._room -= size
        self._waiting.append(stamped)
        self._waiting_bytes += size
        if self._waiting_bytes >= _SEGMENT_BYTES:
            self._due.set()

    def end(self) -> None:
        if not (self.full or self.blank):
            self._mark("end")
        self._ended = True
        self._due.set()

    async def stream(self, store: Store) -> None:
        """Returns once the tape has ended, and its last segment has been offered."""
        last = False
        while not last:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._due.wait(), _SEGMENT_SECONDS)
            self._due.clear()
            last = self._ended
            if self._waiting:
                await self._cut(store)

    async def _cut(self, store: Store) -> None:
        taken, secrets = self._waiting, self.secrets.take()
        self._waiting, self._waiting_bytes = [], 0
        lines = await asyncio.to_thread(lambda: mask("".join(taken), secrets))
        self._segments += 1
        try:
            await store(self._segments, lines.encode(errors="replace"))
        except Exception:
            log.exception("recording segment not stored")
            self._waiting.insert(0, lines)  # Later events make no sense without these.

    def _mark(self, tag: str) -> None:
        self._clock += 1  # The player's seek stops short of the events at its very last moment.
        event = {"type": _CUSTOM_EVENT, "data": {"tag": f"tabyard.{tag}", "payload": {}}}
        self._waiting.append(self._stamped(json.dumps(event)))

    def _stamped(self, lines: str) -> str:
        self._clock = max(self._clock, time.time_ns() // 1_000_000)
        ending = f',"timestamp":{self._clock}}}\n'
        return f"{lines}\n".replace("}\n", ending)
