"""Keeps a tab that does not answer from a new client, which would otherwise wait for it for ever."""

import asyncio
import functools
import re
from collections.abc import Callable

from tabyard.cdp.frames import read_header
from tabyard.core.settings import MB
from tabyard.page.tabs import Tabs

PATIENCE_SECONDS = 10
"""A tab may only be busy or loading, and a script expects to find its page."""
_ATTACHED = re.compile(rb'\{"method":"Target\.attachedToTarget".*?"targetId":"(\w+)"')
_MAX_EVENT_BYTES = 4 * MB
_MAX_WAITING_BYTES = 16 * MB


class StuckTabs:
    """Filters Chrome's frames until every tab has answered, which nearly always precedes the first of them.

    The news that a client is attached to a silent tab waits, with all that follows it. Once patience is
    over, or at once if a dialog is open, the rest goes on. The client hears of that tab when it answers.
    """

    def __init__(self, tabs: Tabs, flush: Callable[[], None]) -> None:
        self._tabs = tabs
        self._flush = flush
        self._silent = {tab.id for tab in tabs.all()}
        self._is_patient = True
        self._unread = b""
        self._owed = 0
        self._withheld: list[tuple[str, bytes]] = []
        self._timer = asyncio.get_running_loop().call_later(PATIENCE_SECONDS, self._give_up)
        for tab in tabs.all():
            tab.channel.post("Page.getFrameTree", then=functools.partial(self._answered, tab.id))

    @property
    def is_done(self) -> bool:
        return not (self._silent or self._unread or self._withheld)

    def filter(self, data: bytes) -> bytes:
        data, passed, at = self._unread + data, [], 0
        self._silent &= {tab.id for tab in self._tabs.all()}
        while True:
            passed.append(part := data[at : at + self._owed])
            at, self._owed = at + len(part), self._owed - len(part)
            if self._owed:
                break
            passed += [
                frame
                for tab_id, frame in self._withheld
                if tab_id not in self._silent and self._tabs.get(tab_id)
            ]
            self._withheld = [each for each in self._withheld if each[0] in self._silent]
            if (header := read_header(data, at)) is None:
                break
            end = at + header.size + header.payload_size
            if header.payload_size <= _MAX_EVENT_BYTES and end > len(data):
                break
            found = _ATTACHED.match(data, at + header.size, end) if end <= len(data) else None
            tab = self._tabs.get(found[1].decode()) if found else None
            if not (tab and tab.id in self._silent):
                self._owed = end - at
            elif self._is_patient and not tab.dialog and len(data) < _MAX_WAITING_BYTES:
                break
            else:
                self._withheld.append((tab.id, data[at:end]))
                at = end
        self._unread = data[at:]
        return b"".join(passed)

    def _answered(self, tab_id: str, _tree: object) -> None:
        self._silent.discard(tab_id)
        if not self._silent:
            self._timer.cancel()
        self._flush()

    def _give_up(self) -> None:
        self._is_patient = False
        self._flush()
