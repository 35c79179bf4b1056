"""Listens to every tab, frame and worker of a browser, for as long as each lasts."""

import contextlib
import math
import time
from collections.abc import Callable

from tabyard.core.limits import Breach
from tabyard.core.timeline import Actor, EventKind, EventLevel
from tabyard.page.navigation import Explain
from tabyard.page.tabs import Tabs, Target
from tabyard.page.timeline.browsing import Browsing
from tabyard.page.timeline.buffer import TimelineBuffer
from tabyard.page.timeline.console import Console
from tabyard.page.timeline.notes import Notes
from tabyard.page.timeline.requests import Requests

_BREACH_SECONDS = 60


class Listening:
    def __init__(
        self, tabs: Tabs, buffer: TimelineBuffer, explain: Explain, acting: Callable[[], Actor]
    ) -> None:
        self.notes = Notes(buffer)
        self.requests = Requests(self.notes, explain)
        self._console = Console(self.notes)
        self._browsing = Browsing(tabs, self.notes, acting)
        self._already_there = set(tabs.targets())
        self._watched: dict[Target, contextlib.ExitStack] = {}
        self._stops = contextlib.ExitStack()
        self._breached_at: dict[Breach, float] = {}
        self._stops.enter_context(tabs.breaches.listening(self._breached))
        self._browsing.start(self._stops)
        self._stops.callback(tabs.prepare(self._watch))
        self._stops.callback(tabs.on_gone(self._gone))
        self._already_there.clear()

    def finish(self) -> None:
        """Note what is still open as the session gives up its browser."""
        self.requests.give_up("when the browser stopped")
        self._browsing.finish()
        self._browsing.note_open_tabs()

    def close(self) -> None:
        self.requests.give_up("when listening ended")
        self._browsing.finish()
        self._stops.close()
        while self._watched:
            self._watched.popitem()[1].close()

    def _breached(self, breach: Breach) -> None:
        """Each is noted once a minute, since a page decides how often it happens."""
        if time.monotonic() - self._breached_at.get(breach, -math.inf) > _BREACH_SECONDS:
            self._breached_at[breach] = time.monotonic()
            self.notes.add(EventKind.LIMIT, EventLevel.ERROR, breach.message, type=breach.limit.value)

    def _watch(self, target: Target) -> None:
        stops = self._watched[target] = contextlib.ExitStack()
        is_new = target not in self._already_there
        self.requests.watch(target, stops)
        self._console.watch(target, stops, is_new=is_new)
        self._browsing.watch(target, stops, is_new=is_new)

    def _gone(self, target: Target) -> None:
        if stops := self._watched.pop(target, None):
            stops.close()
            what = {"page": "tab", "iframe": "frame"}.get(target.type, "worker")
            self.requests.give_up(f"when its {what} closed", lambda each: each.target is target)
            self._browsing.gone(target)
