"""Closes each tab that a browser opens past its limit."""

import asyncio

from tabyard.browser.chrome import Chrome
from tabyard.core.limits import BROWSER_LIMIT, Breach, Limit
from tabyard.page.tabs import Tab, Target
from tabyard.page.timeline.allowance import Allowance

_HIDDEN_TAB_SECONDS = 0.02
_CLOSINGS_A_SECOND, _CLOSINGS_AT_ONCE = 0.1, 50


class TabLimit:
    def __init__(self, chrome: Chrome, most: int) -> None:
        self._chrome = chrome
        self._tabs = chrome.tabs
        self._most = most
        self._admitted: set[Tab] = set()
        self._closings = Allowance(_CLOSINGS_A_SECOND, _CLOSINGS_AT_ONCE)
        self._breach = Breach(
            Limit.TABS, f"A new tab was refused: the browser is at its limit of {most} tabs (--session-tabs)."
        )

    def start(self) -> None:
        """The tabs that are open already stay, such as those of a saved state."""
        self._admitted = set(self._tabs.all())
        self._tabs.prepare(self._opened)

    def require_room(self) -> None:
        """For a client that is about to ask for a tab, and can be told why it gets none."""
        if self._is_full():
            self._tabs.breaches.tell(self._breach)
            raise BROWSER_LIMIT(self._breach.message)

    def _is_full(self) -> bool:
        self._admitted.intersection_update(self._tabs.all())
        return len(self._admitted) >= self._most

    def _opened(self, target: Target) -> None:
        tab = target.tab
        if target.type != "page" or tab is None or tab.hidden or tab.channel.closed or tab in self._admitted:
            return
        if not self._is_full():
            self._admitted.add(tab)
        elif self._tabs.hidden_tabs_opening:
            asyncio.get_running_loop().call_later(_HIDDEN_TAB_SECONDS, self._opened, target)
        elif self._closings.take():
            tab.refused = True
            self._tabs.close(tab)
            self._tabs.breaches.tell(self._breach)
        else:  # Each tab costs the server too, so a page may not go on for ever.
            self._chrome.end_for(Limit.TABS)
