"""Notes navigations, tabs, dialogs, Chrome's prompts, downloads and crashes."""

import asyncio
import contextlib
import functools
import time
from collections.abc import Callable
from typing import Any

from tabyard.cdp import Json
from tabyard.core.timeline import Actor, EventKind, EventLevel
from tabyard.page.logins.masking import MASK
from tabyard.page.logins.well_known import asks_for_a_secret
from tabyard.page.navigation import BLANK
from tabyard.page.prompts.notices import Prompt
from tabyard.page.tabs import Tab, Tabs, Target
from tabyard.page.timeline.notes import MAX_URL, Notes, cut, is_ours, place_of, short

_MAX_REMEMBERED = 200
_MAX_NAME = 255
_HIDDEN_TAB_SECONDS = 0.02
_CAUSES = {
    "anchorClick": "link",
    "formSubmissionGet": "form",
    "formSubmissionPost": "form",
    "httpHeaderRefresh": "refresh",
    "metaTagRefresh": "refresh",
    "reload": "reload",
}
_VERBS = {"reload": "Reloaded", "history": "Went back or forward to", "restored": "Reopened"}


class Browsing:
    def __init__(self, tabs: Tabs, notes: Notes, acting: Callable[[], Actor]) -> None:
        self._tabs = tabs
        self._notes = notes
        self._acting = acting
        self._asked: dict[str, str] = {}
        """By frame, how a page asked for the navigation that is about to start."""
        self._started: dict[str, tuple[str, Actor | None]] = {}
        self._dialogs: dict[Target, tuple[Json, float]] = {}
        self._downloads: dict[str, tuple[Json, float]] = {}
        self._shown: dict[Tab, str] = {}

    def start(self, stops: contextlib.ExitStack) -> None:
        browser = self._tabs.connection.browser
        stops.enter_context(self._tabs.prompts.listening(self._prompted))
        stops.enter_context(browser.listening("Browser.downloadWillBegin", self._download_began))
        stops.enter_context(browser.listening("Browser.downloadProgress", self._download_moved))

    def watch(self, target: Target, stops: contextlib.ExitStack, *, is_new: bool) -> None:
        if target.type not in ("page", "iframe"):
            return
        listeners: dict[str, Callable[[Json], object]] = {
            "Page.frameRequestedNavigation": self._navigation_asked,
            "Page.frameStartedNavigating": functools.partial(self._navigation_started, target),
            "Page.frameNavigated": functools.partial(self._navigated, target),
            "Page.navigatedWithinDocument": functools.partial(self._moved, target),
            "Page.javascriptDialogOpening": functools.partial(self._dialog_opened, target),
            "Page.javascriptDialogClosed": functools.partial(self._dialog_closed, target),
            # At a provider only these come: to ask for the browser's own would undo a client's setting.
            "Page.downloadWillBegin": self._download_began,
            "Page.downloadProgress": self._download_moved,
            "Inspector.targetCrashed": lambda _: self._crashed(target),
        }
        for event, listener in listeners.items():
            stops.enter_context(target.channel.listening(event, listener))
        if target.type == "page" and target.tab and not is_new:
            self._shown[target.tab] = (
                BLANK if is_ours(target, target.tab.url) else cut(target.tab.url, MAX_URL)
            )
        elif target.type == "page" and target.tab:
            if target.tab.opener_id:
                _remember(self._asked, target.tab.id, "script")  # Or it would pass for a client's.
            self._opened(target)

    def gone(self, target: Target) -> None:
        self._dialog_closed(target, {})
        if target.type == "page" and (tab := target.tab):
            self._shown.pop(tab, None)
            self._note(target, EventKind.TAB, f"Closed the tab at {short(tab.url)}", type="closed")

    def finish(self) -> None:
        """Note the dialogs and downloads whose end will not be heard."""
        for target in list(self._dialogs):
            self._dialog_closed(target, {})
        for guid in list(self._downloads):
            self._download_moved({"guid": guid, "state": "unfinished"})

    def note_open_tabs(self) -> None:
        for target in self._tabs.targets():
            if target.type == "page" and (tab := target.tab) and self._shown.pop(tab, BLANK) != BLANK:
                self._note(
                    target, EventKind.TAB, f"A tab was still open at {short(tab.url)}", type="left_open"
                )

    def _opened(self, target: Target) -> None:
        if self._tabs.hidden_tabs_opening:
            asyncio.get_running_loop().call_later(_HIDDEN_TAB_SECONDS, self._opened, target)
        elif target.tab and target.tab.opener_id:
            self._note(target, EventKind.TAB, "A page opened a tab", type="opened")
        else:
            self._note(target, EventKind.TAB, "Opened a tab", type="opened")

    def _navigation_asked(self, event: Json) -> None:
        if event["disposition"] == "currentTab":
            _remember(self._asked, event["frameId"], _CAUSES.get(event["reason"], "script"))

    def _navigation_started(self, target: Target, event: Json) -> None:
        frame_id, how, tab = event["frameId"], event["navigationType"], target.tab
        cause, actor = self._asked.pop(frame_id, None), None
        if tab is None or frame_id != tab.id:
            return
        if tab.reopening:
            cause = "restored"
        elif how.startswith("history"):
            cause = "history"  # Chrome does not say whether the page asked for it.
        elif cause is None:
            cause, actor = "reload" if how.startswith("reload") else "goto", self._acting()
        _remember(self._started, frame_id, (cause, actor))

    def _navigated(self, target: Target, event: Json) -> None:
        frame = event["frame"]
        url = frame.get("unreachableUrl") or frame["url"] + frame.get("urlFragment", "")
        self._arrived(target, frame["id"], url, "script", failed="unreachableUrl" in frame)

    def _moved(self, target: Target, event: Json) -> None:
        if (
            target.tab
            and event["frameId"] == target.tab.id
            and cut(event["url"], MAX_URL) != self._shown.get(target.tab)
        ):
            self._asked.pop(event["frameId"], None)
            self._arrived(target, event["frameId"], event["url"], "same_document")

    def _arrived(self, target: Target, frame_id: str, url: str, cause: str, *, failed: bool = False) -> None:
        tab, url = target.tab, cut(url, MAX_URL)
        if tab is None or is_ours(target, url):
            return
        if frame_id != tab.id:
            if not url.startswith("about:"):
                text = f"A frame {'could not load' if failed else 'loaded'} {short(url)}"
                self._note(target, EventKind.NAVIGATION, text, frame_id=frame_id, type="frame", url=url)
            return
        cause, actor = self._started.pop(frame_id, (cause, None))
        if url == BLANK and self._shown.get(tab, BLANK) == BLANK:
            return
        self._shown[tab] = url
        # The request says why it failed, and is the one error.
        level = EventLevel.WARNING if failed else EventLevel.INFO
        text = f"{'Could not load' if failed else _VERBS.get(cause, 'Went to')} {short(url)}"
        self._note(target, EventKind.NAVIGATION, text, level, type=cause, actor=actor, url=url)

    def _dialog_opened(self, target: Target, event: Json) -> None:
        self._dialogs[target] = ({"type": event["type"], "message": cut(event["message"])}, time.monotonic())

    def _dialog_closed(self, target: Target, event: Json) -> None:
        if target not in self._dialogs:
            return
        dialog, since = self._dialogs.pop(target)
        accepted = dialog["accepted"] = event.get("result")
        if accepted and dialog["type"] == "prompt":
            dialog["value"] = cut(event["userInput"])
            if asks_for_a_secret(dialog["message"]):
                self._notes.buffer.secrets.notice(event["userInput"])
                dialog["value"] = MASK
        answer = {True: "was accepted", False: "was dismissed", None: "was never answered"}[accepted]
        self._note(
            target,
            EventKind.DIALOG,
            f'The {dialog["type"]} dialog "{cut(dialog["message"], _MAX_NAME)}" {answer}',
            EventLevel.WARNING if accepted is None else EventLevel.INFO,
            type=dialog["type"],
            dialog=dialog,
            duration_ms=_milliseconds_since(since),
        )

    def _prompted(self, prompt: Prompt) -> None:
        if tab := self._tabs.get(prompt.tab_id):
            level = EventLevel.INFO if prompt.outcome == "answered" else EventLevel.WARNING
            self._note(
                Target("page", tab.channel, tab),
                EventKind.DIALOG,
                prompt.message,
                level,
                type=prompt.type.value,
            )

    def _download_began(self, event: Json) -> None:
        self._started.pop(event["frameId"], None)
        kept = {"name": cut(event["suggestedFilename"], _MAX_NAME), "url": cut(event["url"], MAX_URL)}
        _remember(self._downloads, event["guid"], (kept | {"frame": event["frameId"]}, time.monotonic()))

    def _download_moved(self, event: Json) -> None:
        if event["state"] == "inProgress" or event["guid"] not in self._downloads:
            return
        download, since = self._downloads.pop(event["guid"])
        name, tab = download["name"], self._tabs.get(download["frame"])
        state, level, text = {
            "completed": (
                "completed",
                EventLevel.INFO,
                f"Downloaded {name} ({event.get('receivedBytes', 0):.0f} bytes)",
            ),
            "canceled": ("failed", EventLevel.ERROR, f"The download of {name} failed or was cancelled"),
            "unfinished": ("unfinished", EventLevel.WARNING, f"The download of {name} had not finished"),
        }[event["state"]]
        self._notes.add(
            EventKind.DOWNLOAD,
            level,
            text,
            type=state,
            # Such an address is the file itself.
            url="data:" if download["url"].startswith("data:") else download["url"],
            duration_ms=_milliseconds_since(since),
            **(place_of(Target("page", tab.channel, tab)) if tab else {}),
        )

    def _crashed(self, target: Target) -> None:
        what = "tab" if target.type == "page" else "frame"
        self._note(target, EventKind.CRASH, f"A {what} crashed", EventLevel.ERROR, type=what)

    def _note(
        self,
        target: Target,
        kind: EventKind,
        text: str,
        level: EventLevel = EventLevel.INFO,
        frame_id: str | None = None,
        **fields: Any,
    ) -> None:
        if not is_ours(target):
            self._notes.add(kind, level, text, **place_of(target, frame_id), **fields)


def _remember(known: dict[str, Any], key: str, value: object) -> None:
    known[key] = value
    if len(known) > _MAX_REMEMBERED:
        del known[next(iter(known))]


def _milliseconds_since(moment: float) -> float:
    return round((time.monotonic() - moment) * 1000, 1)
