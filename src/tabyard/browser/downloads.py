"""Keeps Chrome downloading into the session's folder, whatever clients ask for, and follows each download.

Chrome has one download setting for each browser context, and the last link to set it wins. When that link
closes, Chrome returns to its default, which loses downloads. So the setting is made again at such times.
"""

import asyncio
import contextlib
import time
from collections.abc import Callable
from pathlib import PurePosixPath

import structlog

from tabyard.browser.download_log import DownloadLog
from tabyard.cdp import Channel, Json
from tabyard.core.logs import session_subject

log = structlog.get_logger()

MAX_RUNNING = 100


class Downloads:
    def __init__(
        self, browser: Channel, folder: str, max_bytes: int, on_finished: Callable[[str, str, str], None]
    ) -> None:
        """`on_finished` gets a download's GUID, its file's name in `folder`, and the site's name for it."""
        self.log = DownloadLog()
        self._subject = session_subject()
        self.last_began = 0.0
        self._browser = browser
        # "allowAndName" names each file by its download's GUID, so that a page has no say in the path.
        self._setting: Json = {"behavior": "allowAndName", "downloadPath": folder}
        self._max_bytes = max_bytes
        self._on_finished = on_finished
        self._running: dict[str, str] = {}
        self._idle = asyncio.Event()
        self._idle.set()
        self._tab_contexts: dict[str, str | None] = {}
        self._denied: set[str | None] = set()
        self._listeners = contextlib.ExitStack()

    async def start(self, context: str | None = None) -> None:
        """`context` is that of the tabs which are open already."""
        self._tab_contexts[""] = context
        for event, listener in (
            ("Browser.downloadWillBegin", self._began),
            ("Browser.downloadProgress", self._progressed),
            ("Target.attachedToTarget", self._target_opened),
            ("Target.detachedFromTarget", self._target_closed),
            ("Target.targetDestroyed", self._client_left),
        ):
            self._listeners.enter_context(self._browser.listening(event, listener))
        # Each client's link is a target of type "browser", destroyed once Chrome has undone its settings.
        self._browser.post("Target.setDiscoverTargets", {"discover": True, "filter": [{"type": "browser"}]})
        # Chrome takes commands in order, and no page can download before these.
        self._apply_everywhere()

    def stop(self) -> None:
        self._listeners.close()

    async def wait(self, seconds: float) -> None:
        """Return when no download is running, or after `seconds`."""
        if not self._browser.closed:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._idle.wait()

    def rewrite(self, params: Json) -> Json:
        """Rewrites a client's download settings.

        A client may turn downloads off and ask for events, but the folder is not its to choose.
        """
        kept = {name: params[name] for name in ("browserContextId", "eventsEnabled") if name in params}
        context = str(kept["browserContextId"]) if kept.get("browserContextId") else None
        if params.get("behavior") != "deny":
            self._denied.discard(context)
            return kept | self._setting
        self._denied = self._denied & {None, *self._tab_contexts.values()} | {context}
        return kept | {"behavior": "deny"}

    def _apply(self, context: str | None) -> None:
        if context not in self._denied:
            where = {"browserContextId": context} if context else {}
            self._browser.post("Browser.setDownloadBehavior", self._setting | where | {"eventsEnabled": True})

    def _apply_everywhere(self) -> None:
        for context in {None, *self._tab_contexts.values()}:
            self._apply(context)

    def _target_opened(self, event: Json) -> None:
        context = event["targetInfo"].get("browserContextId")
        is_new = context not in self._tab_contexts.values()
        self._tab_contexts[event["sessionId"]] = context
        if is_new:
            self._apply(context)
        # Nothing tells us when a client detaches from one tab, but most downloads begin as navigations.
        tab = self._browser.connection.channel(event["sessionId"])
        tab.on("Page.frameStartedNavigating", lambda _: self._apply(context))

    def _target_closed(self, event: Json) -> None:
        # A client may have made the setting through its link to this tab.
        self._tab_contexts.pop(event["sessionId"], None)
        self._apply_everywhere()

    def _client_left(self, _event: Json) -> None:
        self._denied.clear()
        self._apply_everywhere()

    def _began(self, event: Json) -> None:
        self.last_began = time.monotonic()
        self._apply_everywhere()  # Too late for this download, if a setting was undone, but not for the next.
        self.log.began(event["guid"], event["suggestedFilename"])
        if len(self._running) >= MAX_RUNNING:
            self._cancel(event["guid"], f"{MAX_RUNNING} others are running")
            return
        self._running[event["guid"]] = event["suggestedFilename"]
        self._idle.clear()

    def _progressed(self, event: Json) -> None:
        guid = event["guid"]
        if guid not in self._running:
            return
        if event["state"] == "inProgress":
            if max(event["receivedBytes"], event["totalBytes"]) <= self._max_bytes:
                return
            self._cancel(guid, "it is past --max-file-mb")
        name = self._running.pop(guid)
        if event["state"] == "completed":
            self._on_finished(guid, PurePosixPath(event.get("filePath") or guid).name, name)
        elif event["state"] == "canceled":
            self.log.failed(guid, "It broke off, or was cancelled.")
        if not self._running:
            self._idle.set()

    def _cancel(self, guid: str, reason: str) -> None:
        log.warning("a download was cancelled", reason=reason, **self._subject)
        self.log.failed(guid, f"It was cancelled: {reason}.")
        # The event does not say which context the download belongs to.
        for context in {None, *self._tab_contexts.values()}:
            where = {"browserContextId": context} if context else {}
            self._browser.post("Browser.cancelDownload", {"guid": guid} | where)
