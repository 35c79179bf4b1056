"""Sends a tab to an address, and follows it through HTTP, script and meta redirects."""

import asyncio
import contextlib
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import urldefrag, urlsplit

from tabyard.cdp import CdpClosed, CdpTimeout, Json
from tabyard.core.errors import INVALID_REQUEST, ErrorCode, TabyardError
from tabyard.core.spec import Message
from tabyard.page.tabs import Download, Tab

NAVIGATION_FAILED = ErrorCode("navigation_failed", 502, "The address did not lead to a page.")
NAVIGATION_TIMEOUT = ErrorCode("navigation_timeout", 504, "The site did not answer in time.")

Milestone = Literal["commit", "domcontentloaded", "load", "networkidle"]
Explain = Callable[[str, int], TabyardError | None]
"""Says why the latest connection to a host and port failed, which Chrome itself is not told."""

BLANK = "about:blank"
MAX_URL_LENGTH = 32_768
MAX_DOCUMENTS = 20
# A meta refresh that waits longer than this shows a page meant to be read.
MAX_REFRESH_SECONDS = 2
# A page may ask for a navigation that never starts, such as one to mailto:.
_START_SECONDS = 1
_HAS_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:(?!\d+([/?#]|$))", re.IGNORECASE)
_PORTS = {"http": 80, "https": 443}


class Arrival(Message):
    url: str
    status: int
    """The final document's HTTP status. One that needed no request, like about:blank, has 200."""
    complete: bool
    """False if time ran out before the milestone, which leaves the page as it stands."""


def web_address(text: str) -> str:
    """The address to visit for what a caller typed. Without a scheme it is https."""
    url = text.strip()
    if url == BLANK:
        return url
    if len(url) > MAX_URL_LENGTH:
        raise INVALID_REQUEST(f"url is longer than {MAX_URL_LENGTH} characters.", param="url")
    if not _HAS_SCHEME.match(url):
        url = "https://" + url.removeprefix("//")
    if url.partition(":")[0].lower() not in _PORTS:
        raise INVALID_REQUEST("url must be an http or https address, or about:blank.", param="url")
    with contextlib.suppress(ValueError):
        host, _ = endpoint_of(url)
        if host and " " not in host:
            return url
    raise INVALID_REQUEST("url needs a valid host and port, like https://example.com/page.", param="url")


@dataclass
class _Document:
    loader_id: str
    url: str
    status: int | None = None
    error: str = ""
    is_error_page: bool = False
    reached: set[str] = field(default_factory=set)


class Navigation:
    """Where a tab's main frame goes while it is watched."""

    def __init__(self, tab: Tab, explain: Explain | None = None, *, answers_dialogs: bool = True) -> None:
        self._answers_dialogs = answers_dialogs
        self._tab = tab
        self._explain = explain
        self._shown: _Document | None = None
        self._coming: _Document | None = None
        self._redirect_due = 0.0
        self.documents = 0
        """How many have been shown."""
        self._last_answer: Json = {}
        self._crashed = False
        self._changed = asyncio.Event()

    @contextlib.contextmanager
    def watching(self) -> Iterator["Navigation"]:
        channel = self._tab.channel
        listeners: dict[str, Callable[[Json], None]] = {
            "Network.requestWillBeSent": self._requested,
            "Network.responseReceived": self._answered,
            "Network.loadingFailed": self._failed,
            "Page.frameNavigated": self._committed,
            "Page.navigatedWithinDocument": self._moved_within_document,
            "Page.lifecycleEvent": self._progressed,
            "Page.frameStoppedLoading": self._stopped,
            "Page.frameRequestedNavigation": self._redirect_asked,
            "Page.frameScheduledNavigation": self._redirect_scheduled,
            "Page.javascriptDialogOpening": self._answer_dialog,
            "Inspector.targetCrashed": lambda _: setattr(self, "_crashed", True),
        }
        with contextlib.ExitStack() as stack:
            for event, listener in listeners.items():
                stack.enter_context(channel.listening(event, listener))
                stack.enter_context(channel.listening(event, lambda _: self._changed.set()))
            if self._tab.dialog:
                self._answer_dialog(self._tab.dialog)
            # Not awaited: the page that is being left may be too busy to answer.
            stack.callback(channel.enable("Network", {"maxTotalBufferSize": 0, "maxResourceBufferSize": 0}))
            channel.post("Page.setLifecycleEventsEnabled", {"enabled": True})
            yield self

    async def go(self, url: str, wait_until: Milestone, timeout: float) -> Arrival:
        url = web_address(url)
        deadline = time.monotonic() + timeout
        self._shown, self.documents = None, 0
        self._tab.download, began = None, time.monotonic()
        try:
            started = await self._tab.channel.send("Page.navigate", {"url": url}, timeout=timeout)
        except CdpTimeout:
            raise self._give_up(url, timeout) from None
        if started.get("isDownload"):
            answer = self._last_answer
            self._tab.download = Download(
                began,
                answer.get("url", url),
                answer.get("status", 200),
                answer.get("mimeType", ""),
                answer.get("charset", ""),
            )
            raise NAVIGATION_FAILED(f"{_site(url)} answered with a file to download, not a page.")
        if started.get("errorText") == "net::ERR_ABORTED":
            raise NAVIGATION_FAILED(f"{_site(url)} answered with no page to show (net::ERR_ABORTED).")
        if "loaderId" not in started:
            # Only the fragment changed, so the document that is there stays.
            return Arrival(url=url, status=200, complete=True)
        if not await self._until(lambda: self._shown is not None, deadline):
            raise self._give_up(url, timeout)
        return await self.wait(wait_until, deadline - time.monotonic())

    @property
    def under_way(self) -> bool:
        return self._coming is not None or time.monotonic() < self._redirect_due

    @property
    def committed(self) -> bool:
        return self._shown is not None

    def expect(self) -> None:
        """Something is about to start a navigation."""
        self._redirect_due = time.monotonic() + _START_SECONDS

    async def follow(self, milestone: Milestone, timeout: float) -> Arrival | None:
        """Wait for whatever navigation the page has begun. None if no new document came of it."""
        deadline = time.monotonic() + timeout
        if not await self._until(lambda: self.committed or not self.under_way, deadline):
            raise self._give_up(self._tab.url, timeout)
        return await self.wait(milestone, deadline - time.monotonic()) if self.committed else None

    async def wait(self, milestone: Milestone, timeout: float) -> Arrival:
        """Wait until the tab shows a document that has reached `milestone` and is not about to leave."""
        deadline = time.monotonic() + timeout

        def settled() -> bool:
            return self._shown is None or (milestone in self._shown.reached and not self.under_way)

        complete = milestone == "commit"
        while not complete and await self._until(settled, deadline):
            # Chrome announces a meta refresh just after the load event; an answer from the page follows both.
            with contextlib.suppress(CdpTimeout):
                await self._tab.channel.send("Page.getFrameTree", timeout=_START_SECONDS)
            complete = settled()
        if self._coming and not complete:
            # Chrome holds back commands for a page while its successor is awaited.
            self._tab.channel.post("Page.stopLoading")
        return self._arrival(complete)

    def check_alive(self) -> None:
        if self._crashed:
            raise NAVIGATION_FAILED("The page crashed its tab.")
        if self._tab.channel.closed:
            raise CdpClosed("Page.navigate", "the tab closed")

    async def _until(self, condition: Callable[[], bool], deadline: float) -> bool:
        while True:
            self.check_alive()
            if self.documents > MAX_DOCUMENTS:
                raise NAVIGATION_FAILED(f"The page redirected more than {MAX_DOCUMENTS} times.")
            if condition():
                return True
            if (left := deadline - time.monotonic()) <= 0:
                return False
            self._changed.clear()
            # No event marks a closed channel, or a redirect that did not come.
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), min(left, 0.25))

    def _arrival(self, complete: bool) -> Arrival:
        shown = self._shown or _Document("", self._tab.url)
        status = shown.status or 200
        # A refused plain-HTTP request gets a page from the relay, which must not pass for the site's.
        if (shown.is_error_page or status >= 400) and (failure := self._failure(shown.url)):
            raise failure
        # Chrome also shows an error page in place of an HTTP error's empty body.
        if shown.is_error_page and status < 400:
            raise NAVIGATION_FAILED(f"{_site(shown.url)} could not be loaded ({shown.error or 'blocked'}).")
        return Arrival(url=self._tab.url, status=status, complete=complete)

    def _give_up(self, url: str, timeout: float) -> TabyardError:
        self._tab.channel.post("Page.stopLoading")
        url = self._coming.url if self._coming else url
        return NAVIGATION_TIMEOUT(f"{_site(url)} did not answer within {timeout:g} s.")

    def _failure(self, url: str) -> TabyardError | None:
        return self._explain(*endpoint_of(url)) if self._explain and urlsplit(url).scheme in _PORTS else None

    def _requested(self, event: Json) -> None:
        if event.get("frameId") == self._tab.id and event.get("type") == "Document":
            self._coming = _Document(event["loaderId"], event["request"]["url"])
            self._redirect_due = 0

    def _answered(self, event: Json) -> None:
        for document in (self._coming, self._shown):
            if document and document.loader_id == event["requestId"]:
                document.status = event["response"]["status"]
                self._last_answer = event["response"]

    def _failed(self, event: Json) -> None:
        if self._coming and self._coming.loader_id == event["requestId"]:
            self._coming.error = event["errorText"]
            if event.get("canceled"):
                self._coming = None

    def _committed(self, event: Json) -> None:
        frame = event["frame"]
        if frame["id"] != self._tab.id:
            return
        if self._coming and self._coming.loader_id == frame["loaderId"]:
            self._shown, self._coming = self._coming, None
        else:
            self._shown = _Document(frame["loaderId"], frame.get("unreachableUrl") or frame["url"])
        self._shown.is_error_page = "unreachableUrl" in frame
        self._shown.reached.add("commit")
        self._redirect_due = 0
        self.documents += 1

    def _moved_within_document(self, event: Json) -> None:
        if event["frameId"] == self._tab.id and event.get("navigationType") != "historyApi":
            self._redirect_due = 0

    def _progressed(self, event: Json) -> None:
        if self._shown and self._shown.loader_id == event["loaderId"]:
            self._shown.reached.add(event["name"].lower())

    def _stopped(self, event: Json) -> None:
        # A document whose redirect came to nothing, such as a download, never fires these itself.
        if self._shown and event["frameId"] == self._tab.id:
            self._shown.reached |= {"domcontentloaded", "load"}

    def _redirect_asked(self, event: Json) -> None:
        if event["frameId"] == self._tab.id and event["disposition"] == "currentTab":
            self.expect()

    def _redirect_scheduled(self, event: Json) -> None:
        elsewhere = urldefrag(event["url"]).url != urldefrag(self._tab.url).url
        if event["frameId"] == self._tab.id and elsewhere and event["delay"] <= MAX_REFRESH_SECONDS:
            self._redirect_due = time.monotonic() + event["delay"] + _START_SECONDS

    def _answer_dialog(self, event: Json) -> None:
        if self._answers_dialogs:
            self._tab.channel.post("Page.handleJavaScriptDialog", {"accept": event["type"] == "beforeunload"})


def endpoint_of(url: str) -> tuple[str, int]:
    parts = urlsplit(url)
    return parts.hostname or "", parts.port or _PORTS[parts.scheme]


def _site(url: str) -> str:
    """What an error may say of an address, whose other parts can hold secrets."""
    return urlsplit(url).netloc.rpartition("@")[2] or "The address"


async def stop_runaway_script(tab: Tab, patience: float = 5) -> None:
    """If the page is silent for `patience` seconds, end its script and let it start no other."""
    with contextlib.suppress(CdpTimeout):
        await tab.channel.send("Page.getFrameTree", timeout=patience)
        return
    # These two are among the few commands that interrupt a busy page.
    tab.channel.post("Emulation.setScriptExecutionDisabled", {"value": True})
    await tab.channel.send("Runtime.terminateExecution")
