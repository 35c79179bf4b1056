"""Remembers what became of each download, so that an agent can be told which file it is."""

import asyncio
import contextlib
from collections.abc import Callable

from tabyard.page.agent.replies import DOWNLOAD_PREFIX, Download

_REMEMBERED = 1000
_REPORTED_AT_ONCE = 20


class DownloadLog:
    def __init__(self) -> None:
        self._downloads: dict[str, Download] = {}
        self._unreported: list[str] = []
        self._changed = asyncio.Event()

    def began(self, guid: str, name: str) -> None:
        readable = name.encode(errors="replace").decode()
        self._downloads[guid] = Download(id=DOWNLOAD_PREFIX + guid[:8], name=readable)
        self._unreported = [*self._unreported, guid][-_REPORTED_AT_ONCE:]
        if len(self._downloads) > _REMEMBERED:
            del self._downloads[next(iter(self._downloads))]
        self._changed.set()

    def stored(self, guid: str, path: str, size: int) -> None:
        self._end(guid, state="stored", path=path, size=size)

    def failed(self, guid: str, error: str) -> None:
        self._end(guid, state="failed", error=error)

    def newest(self) -> list[Download]:
        return list(self._downloads.values())[-_REPORTED_AT_ONCE:]

    async def report(self, seconds: float, is_expected: bool) -> list[Download]:
        """Those that began since the last report, once they have ended or `seconds` have passed."""
        if is_expected:
            await self._until(lambda: bool(self._unreported), seconds)
        guids, self._unreported = self._unreported, []

        def now() -> list[Download]:
            return [self._downloads[guid] for guid in guids if guid in self._downloads]

        await self._until(lambda: all(each.state != "running" for each in now()), seconds)
        return now()

    async def wait(self, download_id: str | None, seconds: float) -> Download | None:
        """The one with that ID, or else the newest, once it has ended or `seconds` have passed."""

        def now() -> Download | None:
            return next(
                (each for each in reversed(self._downloads.values()) if download_id in (None, each.id)), None
            )

        await self._until(lambda: not (found := now()) or found.state != "running", seconds)
        return now()

    def _end(self, guid: str, **outcome: object) -> None:
        if guid in self._downloads:
            self._downloads[guid] = self._downloads[guid].model_copy(update=outcome)
        self._changed.set()

    async def _until(self, holds: Callable[[], bool], seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not holds():
                    self._changed.clear()
                    await self._changed.wait()
