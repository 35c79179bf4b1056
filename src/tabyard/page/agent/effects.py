"""Watches what an action sets off, and waits for the page to come to rest."""

import asyncio
import contextlib
import time
from collections.abc import Iterator

from tabyard.cdp import Json
from tabyard.page.agent.probe import DocumentGone, Probe
from tabyard.page.agent.replies import Dialog
from tabyard.page.agent.scene import Result
from tabyard.page.navigation import Arrival, Explain, Navigation
from tabyard.page.tabs import Tab, Tabs

_QUIET_SECONDS = 0.06
_RESTLESS_SECONDS = 0.5
_REQUEST_SECONDS = 2


def dialog_of(event: Json, *, still_open: bool = True) -> Dialog:
    message = event["message"][:2000].encode(errors="replace").decode()
    return Dialog(type=event["type"], message=message, open=still_open)


async def comes_to_rest(probe: Probe, seconds: float = _RESTLESS_SECONDS) -> bool:
    """Wait for a moment in which the document does not change. It must be watched."""
    deadline, count = time.monotonic() + seconds, None
    while count != (count := await probe.call("mutations")):
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(_QUIET_SECONDS)
    return True


class Effects:
    def __init__(self, tabs: Tabs, tab: Tab, explain: Explain, *, leaving: bool) -> None:
        """While `leaving` a page on purpose, its dialogs are answered and only reported."""
        self.navigation = Navigation(tab, explain, answers_dialogs=leaving)
        self.arrival: Arrival | None = None
        self.interrupted = asyncio.Event()
        """A dialog opened or the tab closed, so the page answers nothing more."""
        self._tabs = tabs
        self._tab = tab
        self._leaving = leaving
        self._url = tab.url
        self._known_tabs = set(tabs.all())
        self._dialog: Json | None = None
        self._downloads: list[str] = []
        self._requests: set[str] = set()
        self._windows_asked = 0

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        channel, browser = self._tab.channel, self._tabs.connection.browser
        with (
            self.navigation.watching(),
            channel.listening("Page.javascriptDialogOpening", self._dialog_opened),
            channel.listening("Network.requestWillBeSent", self._requested),
            channel.listening("Network.loadingFinished", lambda e: self._requests.discard(e["requestId"])),
            channel.listening("Network.loadingFailed", lambda e: self._requests.discard(e["requestId"])),
            channel.listening("Page.windowOpen", self._window_asked),
            browser.listening("Target.detachedFromTarget", self._target_closed),
            browser.listening(
                "Browser.downloadWillBegin", lambda e: self._downloads.append(e["suggestedFilename"])
            ),
        ):
            yield

    async def settle(self, probe: Probe | None, navigation_seconds: float) -> None:
        """Let a navigation reach its document, or else requests finish and the page redraw."""
        await asyncio.sleep(_QUIET_SECONDS / 3)
        deadline = time.monotonic() + _REQUEST_SECONDS
        while self._is_busy() and not self.navigation.under_way and time.monotonic() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(_QUIET_SECONDS / 3)
        if probe and not self.navigation.under_way:
            # A navigation that begins meanwhile would hold this back until it commits.
            with contextlib.suppress(DocumentGone, TimeoutError):
                await asyncio.wait_for(comes_to_rest(probe), 2 * _RESTLESS_SECONDS)
        self.arrival = await self.navigation.follow("domcontentloaded", navigation_seconds)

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
        if tab.channel.closed:
            effects["tabClosed"] = True
        if self._downloads:
            effects["downloads"] = [name.encode(errors="replace").decode() for name in self._downloads[:20]]
        return effects

    def _new_tabs(self) -> list[Tab]:
        return [each for each in self._tabs.all() if each not in self._known_tabs]

    def _is_busy(self) -> bool:
        return bool(self._requests) or self._windows_asked > len(self._new_tabs())

    def _window_asked(self, _event: Json) -> None:
        self._windows_asked += 1

    def _dialog_opened(self, event: Json) -> None:
        self._dialog = event
        if not self._leaving:
            self.interrupted.set()

    def _target_closed(self, _event: Json) -> None:
        if self._tab.channel.closed:
            self.interrupted.set()

    def _requested(self, event: Json) -> None:
        if event.get("type") in ("XHR", "Fetch"):
            self._requests.add(event["requestId"])
