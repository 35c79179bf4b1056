"""Tells a client of the headless shell that the server's hidden tabs are no pages, as full Chrome does."""

import asyncio
import re
from collections.abc import Callable

from websockets.frames import Opcode

from tabyard.cdp.frames import make_frame, read_header
from tabyard.core.settings import MB
from tabyard.page.tabs import Tabs

_ABOUT_TARGETS = re.compile(rb'\{"(?:method":"Target\.|id":-?\d+,"result":\{"targetInfo)')
_START_BYTES = 64
_PAGE = re.compile(rb'(\{"targetId":"(\w+)","type":)"page"')
_MAX_WAITING_BYTES = 16 * MB
_RETRY_SECONDS = 0.005


class HiddenTabs:
    """Filters Chrome's frames. Only those about targets are held whole.

    Chrome announces a tab before it tells the server the ID. So while a hidden one is being opened,
    news of any target waits, with all that follows it.
    """

    def __init__(self, tabs: Tabs, flush: Callable[[], None]) -> None:
        self._tabs = tabs
        self._flush = flush
        self._unread = b""
        self._owed = 0
        self._retry: asyncio.TimerHandle | None = None

    def filter(self, data: bytes) -> bytes:
        data, passed, at = self._unread + data, [], 0
        while True:
            passed.append(part := data[at : at + self._owed])
            at, self._owed = at + len(part), self._owed - len(part)
            if self._owed or (header := read_header(data, at)) is None:
                break
            start = at + header.size
            end = start + header.payload_size
            if min(end, start + _START_BYTES) > len(data):
                break
            if header.payload_size > _MAX_WAITING_BYTES or not _ABOUT_TARGETS.match(data, start, end):
                self._owed = end - at
            elif end > len(data):
                break
            elif self._tabs.hidden_tabs_opening and len(data) < _MAX_WAITING_BYTES:
                self._flush_soon()
                break
            else:
                passed.append(make_frame(Opcode.TEXT, _PAGE.sub(self._retyped, data[start:end])))
                at = end
        self._unread = data[at:]
        return b"".join(passed)

    def _retyped(self, page: re.Match[bytes]) -> bytes:
        return page[1] + b'"other"' if page[2].decode() in self._tabs.hidden_ids else page[0]

    def _flush_soon(self) -> None:
        if self._retry:
            self._retry.cancel()
        self._retry = asyncio.get_running_loop().call_later(_RETRY_SECONDS, self._flush)
