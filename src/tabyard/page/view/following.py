"""Decides which tab the view shows: the one in which the work goes on."""

import time
from collections.abc import Callable

from tabyard.cdp import Json
from tabyard.page.tabs import Tab, Tabs, Target
from tabyard.page.view.listening import Listening

ENGAGED_SECONDS = 60
"""How long a person counts as at work after a click or a key."""
_BUSY_SECONDS = 3
"""For this long after one, another's work moves no view, or the next key would go to the wrong tab."""


class Following:
    def __init__(self, tabs: Tabs, moved: Callable[[], None]) -> None:
        self.shown: Tab | None = None
        self._tabs = tabs
        self._moved = moved
        self._listening = Listening(tabs, "work", lambda tab, _: self._note_work(tab))
        self._is_on = False
        self._front: Tab | None = None
        """The tab in front, as last allowed for."""
        self._worked_in: Tab | None = None
        self._person_at = self._chosen_at = float("-inf")
        tabs.prepare(self._watch)

    def start(self) -> None:
        self.shown = self._front = self._worked_in = None
        self._person_at = self._chosen_at = float("-inf")
        self._is_on = True
        self._listening.start()

    def stop(self) -> None:
        self._is_on = False
        self._listening.stop()

    def note_person(self) -> None:
        self._person_at, self._worked_in = time.monotonic(), None

    def choose(self, tab: Tab) -> None:
        """A person has picked or opened it."""
        self._chosen_at, self._front = time.monotonic(), tab
        self._show(tab)

    def settle(self, front: Tab | None) -> None:
        """Called now and then, with the tab that is in front."""
        shown, quiet = self.shown, time.monotonic() - self._person_at
        if shown is None or not self._tabs.get(shown.id):
            self._front = front
            self._show(self._tabs.get((shown and shown.opener_id) or "") or front)
        # An agent that only looks brings its tab forward too, and must not move a person.
        elif front is not self._front and quiet > ENGAGED_SECONDS:
            self._front = front
            self._show(front)
        else:
            self._follow_work()

    def _note_work(self, tab: Tab) -> None:
        self._worked_in = tab
        self._follow_work()

    def _follow_work(self) -> None:
        moment, tab = time.monotonic(), self._worked_in
        is_free = moment - self._person_at > _BUSY_SECONDS and moment - self._chosen_at > ENGAGED_SECONDS
        if is_free and tab and self._tabs.get(tab.id):
            self._show(tab)

    def _show(self, tab: Tab | None) -> None:
        self._worked_in = None
        if tab is not self.shown:
            self.shown = tab
            self._moved()

    def _watch(self, target: Target) -> None:
        if target.type != "page" or not (tab := target.tab):
            return
        is_pages_own = self._is_on  # A new tab's first navigation is a part of its opening.

        def requested(event: Json) -> None:
            nonlocal is_pages_own
            is_pages_own |= event["frameId"] == tab.id and event["disposition"] == "currentTab"

        def started(event: Json) -> None:
            nonlocal is_pages_own
            if event["frameId"] == tab.id:
                if self._is_on and not is_pages_own and event["navigationType"] == "differentDocument":
                    self._note_work(tab)
                is_pages_own = False

        tab.channel.on("Page.frameRequestedNavigation", requested)
        tab.channel.on("Page.frameStartedNavigating", started)
        if self._is_on and tab.opener_id:
            self._front, self._chosen_at = tab, float("-inf")
            self._show(tab)
