"""Starts and stops the parts that note one browser's doings."""

import contextlib
from collections.abc import Iterator

from tabyard.core.timeline import EventKind, EventLevel
from tabyard.page.logins.secrets import Secrets
from tabyard.page.navigation import Explain
from tabyard.page.tabs import Tab, Tabs, Target
from tabyard.page.timeline.actors import Actors
from tabyard.page.timeline.buffer import TimelineBuffer
from tabyard.page.timeline.inputs import Inputs
from tabyard.page.timeline.listening import Listening
from tabyard.page.timeline.notes import Notes
from tabyard.page.timeline.requests import Requests
from tabyard.page.timeline.troubles import Troubles


class Collector:
    def __init__(self, tabs: Tabs, explain: Explain, secrets: Secrets) -> None:
        self.buffer: TimelineBuffer | None = None
        """None while the timeline is off."""
        self.actors = Actors()
        self._tabs = tabs
        self._explain = explain
        self._secrets = secrets
        self._listening: Listening | None = None
        self._stops = contextlib.ExitStack()

    @property
    def is_started(self) -> bool:
        return self._listening is not None

    def start(self, buffer: TimelineBuffer) -> None:
        """Call this after saved state has been restored, and before the first page loads."""
        self._secrets.restore(buffer.secrets.typed())  # Those of a browser that crashed.
        self.buffer, buffer.secrets = buffer, self._secrets
        self._listening = Listening(self._tabs, buffer, self._explain, self.actors.now)
        self._stops.callback(self._listening.close)
        Inputs(buffer, self.actors, self._listening.requests.before_input).start(self._tabs, self._stops)
        buffer.before_last_take = self._listening.finish

    @contextlib.contextmanager
    def troubles(self, tab: Tab) -> Iterator[Troubles]:
        """What goes wrong in a tab meanwhile. With the timeline off only requests are heard."""
        with contextlib.ExitStack() as stops:
            if self._listening:
                notes, requests = self._listening.notes, self._listening.requests
            else:
                notes = Notes(TimelineBuffer())
                requests = Requests(notes, self._explain)
                requests.watch(Target("page", tab.channel, tab), stops)
            troubles = Troubles(tab, notes.buffer.secrets)
            notes.error_listeners.append(troubles.hear)
            stops.callback(notes.error_listeners.remove, troubles.hear)
            stops.callback(requests.note_http_errors)
            yield troubles

    def blocked(self, url: str, reason: str) -> None:
        """The session's own options are about to stop a request."""
        if self._listening:
            self._listening.requests.blocked(url, reason)

    def browser_crashed(self, detail: str) -> None:
        if self._listening:
            self._listening.notes.add(EventKind.CRASH, EventLevel.ERROR, detail, type="browser")
            self._listening.finish()

    def close(self) -> None:
        self._stops.close()
        self._listening = None
