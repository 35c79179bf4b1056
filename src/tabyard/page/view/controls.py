"""Carries out what a person does in an interactive view."""

import contextlib
from collections.abc import Callable, Sequence

from tabyard.cdp import CdpError, CdpTimeout
from tabyard.core.errors import CONFLICT
from tabyard.core.tasks import Tasks
from tabyard.page.input import Interrupted, deliver
from tabyard.page.navigation import web_address
from tabyard.page.tabs import Tab, Tabs
from tabyard.page.view.events import Answer, Button, Gesture, Go, Input, TabOrder
from tabyard.page.view.gestures import as_command, may_open_menu
from tabyard.page.view.questions import Questions

MAX_TABS = 100
_PAGE_SECONDS = 1


class Controls:
    def __init__(self, tabs: Tabs, questions: Questions, show: Callable[[Tab], None]) -> None:
        self._tabs = tabs
        self._questions = questions
        self._show = show
        self._tasks = Tasks()
        self._seeking: set[Tab] = set()
        self._stuck = False

    async def apply(self, tab: Tab | None, size: tuple[float, float], inputs: Sequence[Input]) -> None:
        self._stuck = False
        for position, each in enumerate(inputs, 1):
            # The tab may have closed, be stuck, or be showing a dialog. The person sees that for themselves.
            with contextlib.suppress(CdpError):
                if isinstance(each, Answer):
                    self._questions.answer(each)
                elif isinstance(each, TabOrder):
                    await self._order(each)
                elif each.type == "newTab":
                    await self._open()
                elif tab and isinstance(each, Go | Button):
                    await self._travel(tab, each)
                elif tab and isinstance(each, Gesture) and not tab.dialog:
                    await self._gesture(tab, size, each, last=position == len(inputs))

    async def close(self) -> None:
        await self._tasks.cancel()

    async def _gesture(self, tab: Tab, size: tuple[float, float], gesture: Gesture, *, last: bool) -> None:
        command = as_command(gesture, size)
        # Chrome keeps keys and buttons in order, but text overtakes them unless they have been handled.
        if self._stuck or (not last and gesture.type in ("mouseMoved", "mouseWheel", "touchMove")):
            tab.channel.post(*command)
            return
        try:
            await deliver(tab, *command, timeout=_PAGE_SECONDS)
        except CdpTimeout:
            self._stuck = True  # The rest of the batch does not wait, since it may end by closing the tab.
        except Interrupted:
            pass
        else:
            if may_open_menu(gesture) and tab not in self._seeking:
                self._seeking.add(tab)
                seeking = self._tasks.spawn(self._questions.look_for_menu(tab))
                seeking.add_done_callback(lambda _: self._seeking.discard(tab))

    async def _travel(self, tab: Tab, order: Go | Button) -> None:
        if isinstance(order, Go):
            tab.channel.post("Page.navigate", {"url": web_address(order.url)})
        elif order.type == "reload":
            tab.channel.post("Page.reload")
        elif order.type in ("back", "forward"):
            history = await tab.channel.send("Page.getNavigationHistory", timeout=_PAGE_SECONDS)
            index = history["currentIndex"] + (1 if order.type == "forward" else -1)
            if 0 <= index < len(history["entries"]):
                entry = history["entries"][index]
                web_address(entry["url"])
                tab.channel.post("Page.navigateToHistoryEntry", {"entryId": entry["id"]})

    async def _open(self) -> None:
        if len(self._tabs.all()) >= MAX_TABS:
            raise CONFLICT(f"The browser already has {MAX_TABS} tabs. Close one first.")
        self._show(await self._tabs.open())

    async def _order(self, order: TabOrder) -> None:
        if (tab := self._tabs.get(order.id)) is None:
            return
        if order.type == "activateTab":
            self._show(tab)
            if not tab.dialog:  # Chrome dismisses a dialog whose tab is switched.
                await self._tabs.activate(tab)
            return
        if len(self._tabs.all()) == 1:
            await self._open()  # A browser with a window quits with its last tab.
        await self._tabs.connection.browser.send("Target.closeTarget", {"targetId": tab.id})
