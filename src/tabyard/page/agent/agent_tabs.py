"""Tracks an agent's current tab, and keeps dialogs and file choosers open for its answer."""

import asyncio
import contextlib
import time
from typing import Protocol

from pydantic import JsonValue

from tabyard.cdp import CdpError, Json
from tabyard.page.agent.action_context import Chooser
from tabyard.page.agent.refs import POLL_SECONDS
from tabyard.page.agent.refusals import PAGE_UNRESPONSIVE, TAB_NOT_FOUND
from tabyard.page.agent.replies import TabInfo
from tabyard.page.tabs import Tab, Tabs, Target

_TRIES = 5
_CLOSE_SECONDS = 10


class DialogKeeper(Protocol):
    def keep_dialogs_open(self) -> None: ...

    def leave(self) -> None: ...


class AgentTabs:
    def __init__(self, tabs: Tabs, dialogs: DialogKeeper) -> None:
        self.choosers: dict[str, Chooser] = {}
        self._tabs = tabs
        self._dialogs = dialogs
        self._expiry: asyncio.TimerHandle | None = None
        self._current: Tab | None = None
        self._front: Tab | None = None
        tabs.prepare(self._watch)

    def extend(self, seconds: float) -> None:
        """Keep dialogs and file choosers open for the agent, for this long from now."""
        if self._expiry:
            self._expiry.cancel()
        else:
            self._dialogs.keep_dialogs_open()
            self._tabs.hold_file_choosers(self, True)
        self._expiry = asyncio.get_running_loop().call_later(seconds, self._end)

    async def follow_clients(self) -> None:
        """Go to a tab that another client has opened or brought forward. A page's popup is only reported."""
        front = await self._tabs.front()
        if front and (self._current is None or (front is not self._front and not front.opener_id)):
            self._current = front

    async def tab(self) -> Tab:
        for _ in range(_TRIES):
            # Chrome forgets a popup that closes itself a moment before it says so.
            with contextlib.suppress(CdpError):
                return await self._current_or_next()
            await asyncio.sleep(POLL_SECONDS)
        return await self._current_or_next()

    async def _current_or_next(self) -> Tab:
        tab = self._current
        if tab is None or tab.channel.closed:
            tab = self._tabs.get((tab and tab.opener_id) or "") or await self._tabs.active()
        return await self.switch(tab)

    async def switch(self, tab: Tab) -> Tab:
        self._current = self._front = tab
        if not tab.dialog:  # Chrome dismisses a dialog whose tab is switched.
            # A tab in the background draws no frames, and input waits for them.
            await self._tabs.activate(tab)
        return tab

    def named(self, name: str) -> Tab:
        tabs = self._tabs.all()
        if tab := tabs[-1] if name == "newest" and tabs else self._tabs.get(name):
            return tab
        raise TAB_NOT_FOUND(f"There is no tab {name}. The tabs are {', '.join(tab.id for tab in tabs[:20])}.")

    def listed(self) -> list[TabInfo]:
        return [
            TabInfo(id=tab.id, url=tab.url[:500], current=tab is self._current)
            for tab in self._tabs.all()[:50]
        ]

    async def with_titles(self) -> list[JsonValue]:
        titles = await self._tabs.titles()
        return [
            tab.model_dump() | {"title": titles.get(tab.id, "")[:300].encode(errors="replace").decode()}
            for tab in self.listed()
        ]

    async def close(self, tab: Tab) -> Tab:
        """Closes a tab without asking its page, and answers the one that is current afterwards."""
        if self._tabs.all() == [tab]:
            await self._tabs.open()  # Chrome may quit with its last tab.
        self._tabs.close(tab)
        deadline = time.monotonic() + _CLOSE_SECONDS
        while self._tabs.get(tab.id):
            if time.monotonic() > deadline:
                raise PAGE_UNRESPONSIVE(f"The tab {tab.id} had not closed after {_CLOSE_SECONDS} s.")
            await asyncio.sleep(POLL_SECONDS)
        return await self.tab()

    def _end(self) -> None:
        self._expiry = None
        self.choosers.clear()
        self._tabs.hold_file_choosers(self, False)
        self._dialogs.leave()

    def _watch(self, target: Target) -> None:
        if not (tab := target.tab) or target.type not in ("page", "iframe"):
            return

        def opened(event: Json) -> None:
            if "backendNodeId" in event:
                self.choosers[tab.id] = Chooser(
                    target.channel, event["frameId"], event["backendNodeId"], event["mode"] != "selectSingle"
                )

        target.channel.on("Page.fileChooserOpened", opened)
