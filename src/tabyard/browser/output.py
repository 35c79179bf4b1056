"""What Chrome prints."""

import asyncio
import re

_KEPT_BYTES = 4096
_ANNOUNCEMENT = re.compile(rb"DevTools listening on ws://127\.0\.0\.1:(\d+)(/devtools/browser/\S+)\n")


class Output(asyncio.Protocol):
    """Keeps the last few lines, and picks out the DevTools address."""

    def __init__(self) -> None:
        self._tail = b""
        self._devtools: tuple[int, str] | None = None
        self._settled = asyncio.Event()

    def data_received(self, data: bytes) -> None:
        text = self._tail + data
        if self._devtools is None and (found := _ANNOUNCEMENT.search(text)):
            self._devtools = int(found[1]), found[2].decode()
            self._settled.set()
            text = text.replace(found[0], b"")
        self._tail = text[-_KEPT_BYTES:]

    def connection_lost(self, exc: Exception | None) -> None:
        self._settled.set()

    async def devtools(self) -> tuple[int, str]:
        """The debugging port and the browser's path on it."""
        await self._settled.wait()
        if self._devtools is None:
            raise ConnectionError("Chrome ended before it opened its debugging port")
        return self._devtools

    def tail(self) -> str:
        """Leaves out complaints about the desktop's bus, which every launch makes."""
        lines = self._tail.decode(errors="replace").splitlines()
        return "\n".join(line for line in lines if line and "dbus/" not in line)
