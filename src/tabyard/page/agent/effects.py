"""Watches what an action sets off, and reports it once the page has settled."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterator

from tabyard.cdp import Json
from tabyard.core.limits import Limit
from tabyard.page.agent.action_context import Result
from tabyard.page.agent.probe import Probes
from tabyard.page.agent.replies import Dialog
from tabyard.page.agent.settling import ACTION_SECONDS, Settling
from tabyard.page.navigation import Arrival, Explain, Navigation
from tabyard.page.prompts.notices import Prompt
from tabyard.page.tabs import Tab, Tabs, Target
from tabyard.page.timeline.troubles import Troubles

_WINDOW_SECONDS = 2
_MAX_PROMPTS = 5

WatchTroubles = Callable[[Tab], contextlib.AbstractContextManager[Troubles]]


def dialog_of(event: Json, *, still_open: bool = True) -> Dialog:
    message = event["message"][:2000].encode(errors="replace").decode()
    return Dialog(type=event["type"], message=message, open=still_open)


class Effects:
    def __init__(
        self,
        tabs: Tabs,
        tab: Tab,
        probes: Probes,
        explain: Explain,
        watch_troubles: WatchTroubles,
        *,
        leaving: bool,
    ) -> None:
        """While `leaving` a page on purpose, its dialogs are answered and only reported."""
        self.navigation = Navigation(tab, explain, answers_dialogs=leaving)
        self.settling = Settling(tab, probes, also=self._awaits_window)
        self.arrival: Arrival | None = None
        self.unfinished: str | None = None
        """Why the page had not settled."""
        self.interrupted = asyncio.Event()
        """A dialog opened or the tab closed, so the page answers nothing more."""
        self._tabs = tabs
        self._tab = tab
        self._leaving = leaving
        self._url = tab.url
        self._known_tabs = set(tabs.all())
        self._dialog: Json | None = None
        self._downloads: list[str] = []
        self._watch_troubles = watch_troubles
        self._troubles: Troubles | None = None
        self._windows_asked = 0
        self._window_due = 0.0
        self._prompts: list[Prompt] = []
        self._limits: dict[Limit, str] = {}

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        channel, browser = self._tab.channel, self._tabs.connection.browser
        with (
            self.navigation.watching(),
            self._tabs.prompts.listening(self._prompts.append),
            self._tabs.breaches.gathering() as self._limits,
            channel.listening("Page.javascriptDialogOpening", self._dialog_opened),
            self._watch_troubles(self._tab) as self._troubles,
            channel.listening("Page.windowOpen", self._window_asked),
            browser.listening("Target.detachedFromTarget", self._target_closed),
            browser.listening(
                "Browser.downloadWillBegin", lambda e: self._downloads.append(e["suggestedFilename"])
            ),
            self.settling.watching(),
            contextlib.ExitStack() as others,
        ):

            def hear(target: Target) -> None:
                if target.tab is self._tab and target.channel is not channel:
                    others.enter_context(self.settling.traffic.hearing(target.channel))

            others.callback(self._tabs.prepare(hear))
            yield

    async def settle(self, navigation_seconds: float) -> None:
        self.arrival = await self.settling.follow(
            self.navigation, "domcontentloaded", navigation_seconds, each=ACTION_SECONDS
        )
        self.unfinished = self.settling.unsettled

    def report(self) -> Result:
        tab, effects = self._tab, Result()
        if self.arrival or tab.url != self._url:
            status = {"httpStatus": self.arrival.status} if self.arrival else {}
            effects["navigation"] = {"url": tab.url, "sameDocument": not self.navigation.committed, **status}
        if self._dialog:
            still_open = bool(tab.dialog) and not self._leaving
            effects["dialog"] = dialog_of(self._dialog, still_open=still_open).model_dump()
        if opened := self._new_tabs():
            effects["newTabs"] = [{"id": each.id, "url": each.url} for each in opened]
        ours = {tab.id, *(each.id for each in opened)}
        if prompts := {each.message: each for each in self._prompts if each.tab_id in ours}:
            effects["prompts"] = [
                {"type": each.type.value, "outcome": each.outcome, "message": each.message}
                for each in [*prompts.values()][:_MAX_PROMPTS]
            ]
        if self._limits:
            effects["limits"] = [{"type": each.value, "message": text} for each, text in self._limits.items()]
        if tab.channel.closed:
            effects["tabClosed"] = True
        if self._downloads:
            effects["downloads"] = [name.encode(errors="replace").decode() for name in self._downloads[:20]]
        if errors := self._troubles and self._troubles.lines():
            effects["errors"] = [*errors]
        if self.unfinished:
            effects |= {"settled": False, "warning": self.unfinished}
        return effects

    def _new_tabs(self) -> list[Tab]:
        return [each for each in self._tabs.all() if each not in self._known_tabs and not each.refused]

    def _awaits_window(self) -> bool:
        is_refused = Limit.TABS in self._limits
        return (
            not is_refused
            and self._windows_asked > len(self._new_tabs())
            and time.monotonic() < self._window_due
        )

    def _window_asked(self, _event: Json) -> None:
        self._windows_asked += 1
        self._window_due = time.monotonic() + _WINDOW_SECONDS

    def _dialog_opened(self, event: Json) -> None:
        self._dialog = event
        if not self._leaving:
            self.interrupted.set()

    def _target_closed(self, _event: Json) -> None:
        if self._tab.channel.closed:
            self.interrupted.set()
