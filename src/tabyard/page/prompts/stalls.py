"""Frees a tab from a prompt for HTTP authentication that was not intercepted.

Chrome announces nothing of it. The signs are a request with no answer, and a tab that drops input.
"""

import asyncio
import contextlib
import re
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from tabyard.cdp import CdpError, Channel
from tabyard.core.tasks import Tasks
from tabyard.page.input import drops_input
from tabyard.page.tabs import Tab

_REQUEST = re.compile(rb'"requestId":"([^"]+)"')
_SITE = re.compile(rb'"url":"(https?://[^"/]{1,300}/)')
_ENDS = ("Network.responseReceived", "Network.loadingFailed", "Network.loadingFinished")
_TICK_SECONDS = 0.25
_GIVE_UP_SECONDS = 60
_MAX_WAITING = 500


@dataclass
class _Waiting:
    site: str
    began: float = field(default_factory=time.monotonic)
    patience: float = _TICK_SECONDS
    """It doubles with each look, so a long poll causes few."""


class Stalls:
    """One for each tab."""

    def __init__(
        self, tab: Tab, tasks: Tasks, on_stopped: Callable[[Tab, list[str]], Awaitable[None]]
    ) -> None:
        self._tab = tab
        self._tasks = tasks
        self._on_stopped = on_stopped
        self._waiting: dict[bytes, _Waiting] = {}
        self._is_looking = False

    def watch(self, channel: Channel, stops: contextlib.ExitStack) -> None:
        stops.enter_context(channel.listening_raw("Network.requestWillBeSent", self._began))
        for event in _ENDS:
            stops.enter_context(channel.listening_raw(event, self._ended))

    def _began(self, _event: str, message: bytes) -> None:
        request, site = _REQUEST.search(message), _SITE.search(message)
        is_next_page = b'"type":"Document"' in message and self._tab.id.encode() in message
        if request and site and not is_next_page and len(self._waiting) < _MAX_WAITING:
            self._waiting[request[1]] = _Waiting(site[1].decode(errors="replace"))
            if not self._is_looking:
                self._is_looking = True
                self._tasks.spawn(self._look_while_any_wait())

    def _ended(self, _event: str, message: bytes) -> None:
        if request := _REQUEST.search(message):
            self._waiting.pop(request[1], None)

    async def _look_while_any_wait(self) -> None:
        while self._waiting and not self._tab.channel.closed:
            await asyncio.sleep(_TICK_SECONDS)
            now = time.monotonic()
            self._waiting = {
                key: each for key, each in self._waiting.items() if now - each.began < _GIVE_UP_SECONDS
            }
            if overdue := [each for each in self._waiting.values() if now - each.began > each.patience]:
                for each in overdue:
                    each.patience = 2 * (now - each.began)
                with contextlib.suppress(CdpError):
                    await self._stop_if_blocked()
        self._is_looking = False

    async def _stop_if_blocked(self) -> None:
        if await drops_input(self._tab) and (sites := [each.site for each in self._waiting.values()]):
            self._waiting.clear()
            self._tab.channel.post("Page.stopLoading")  # Nothing else closes the prompt.
            await self._on_stopped(self._tab, sites)
