"""Checks each address that a tab is sent to during a call: by an action, a link or a redirect."""

import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable

from tabyard.cdp import Json
from tabyard.core.errors import TabyardError
from tabyard.core.tasks import Tasks
from tabyard.page.tabs import Tab, Tabs, Target

Check = Callable[[str], Awaitable[None]]
_DOCUMENTS = {"patterns": [{"resourceType": "Document"}]}
_FINISH_SECONDS = 10


class AddressChecker:
    def __init__(self, tabs: Tabs) -> None:
        self.refusals: list[TabyardError] = []
        self._tabs = tabs
        self._check: Check | None = None
        self._judging = Tasks()
        tabs.prepare(self._watch)

    @contextlib.asynccontextmanager
    async def checking(self, check: Check) -> AsyncIterator[None]:
        self._check = check
        for tab in self._tabs.all():
            tab.channel.post("Fetch.enable", _DOCUMENTS)
        try:
            yield
            await self.decided()
        finally:
            self._check = None
            for tab in self._tabs.all():
                tab.channel.post("Fetch.disable")

    async def decided(self) -> None:
        await self._judging.drain(_FINISH_SECONDS)

    def _watch(self, target: Target) -> None:
        if target.type == "page" and (tab := target.tab):
            target.channel.on("Fetch.requestPaused", lambda paused: self._paused(tab, paused))
            if self._check:
                target.channel.post("Fetch.enable", _DOCUMENTS)

    def _paused(self, tab: Tab, paused: Json) -> None:
        # The headless shell announces the server's own hidden tabs too, and they answer for themselves.
        if self._check and self._tabs.get(tab.id):
            self._judging.spawn(self._judge(tab, paused, self._check))

    async def _judge(self, tab: Tab, paused: Json, check: Check) -> None:
        request, verdict = {"requestId": paused["requestId"]}, "Fetch.failRequest"
        try:
            if paused["frameId"] == tab.id:
                await check(paused["request"]["url"])
            verdict = "Fetch.continueRequest"
        except TabyardError as refusal:
            self.refusals.append(refusal)
        finally:
            # An aborted navigation leaves the page as it was.
            tab.channel.post(verdict, request | ({"errorReason": "Aborted"} if "fail" in verdict else {}))
