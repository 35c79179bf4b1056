"""Follows every tab, frame and worker of a browser, from before its first script runs."""

import asyncio
import contextlib
from collections import deque
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from tabyard.cdp import CdpClosed, Channel, Connection, Json
from tabyard.core.context import MAX_SITES
from tabyard.core.limits import Breaches
from tabyard.page.prompts.notices import Prompts, PromptType

_AUTO_ATTACH: Json = {"autoAttach": True, "waitForDebuggerOnStart": True, "flatten": True}
_TOP_LEVEL = [{"type": kind} for kind in ("page", "service_worker", "shared_worker")]
_NESTED = [{"type": kind} for kind in ("iframe", "worker")]
_INTERCEPT_CHOOSERS = "Page.setInterceptFileChooserDialog"
_START = "Runtime.runIfWaitingForDebugger"
_POPUP_SECONDS = 10
_REMEMBERED_HIDDEN = 100
_CLOSE_TRIES = 10
_CLOSE_AGAIN_SECONDS = 2
"""Each request restarts the half second for which Chrome waits for the page, so this is well above that."""


@dataclass(frozen=True)
class Download:
    """The answer to a navigation that led to a file, and not to a page."""

    began: float
    url: str
    status: int
    mime_type: str
    charset: str


@dataclass(eq=False)
class Tab:
    id: str
    channel: Channel
    url: str
    opener_id: str | None
    in_default_context: bool
    frames: dict[str, Channel] = field(default_factory=dict)
    """The channels of frames that run in other processes, by frame ID."""
    dialog: Json | None = None
    """The `Page.javascriptDialogOpening` event of the dialog that is open."""
    download: Download | None = None
    """What the server's last navigation led to, if that was a file."""
    took_input: bool | None = None
    """Whether any of the present action's input has surely reached the page. None if it has sent none."""
    crashed: bool = False
    """Its renderer has died, and nothing has been loaded since."""
    hidden: bool = False
    """It is the server's own."""
    refused: bool = False
    """It is past the limit on tabs, and about to close."""
    reopening: bool = False
    """The server is sending it back to the page that it showed before a hibernation."""


@dataclass(frozen=True)
class Target:
    """Something that runs script, and has not started to yet if it is new."""

    type: str
    channel: Channel
    tab: Tab | None
    parent: Channel | None = None


class Tabs:
    def __init__(self, connection: Connection, breaches: Breaches | None = None) -> None:
        self.connection = connection
        self.breaches = breaches or Breaches()
        self.origins: set[str] = set()
        """Every web origin that a frame of the default context has shown."""
        self.hidden_tabs_opening = 0
        """While there are any, a new tab may yet turn out to be hidden."""
        self.hidden_ids: deque[str] = deque(maxlen=_REMEMBERED_HIDDEN)
        """The latest hidden tabs. A client may hear of one after it has closed."""
        self.prompts = Prompts()
        self._tabs: dict[str, Tab] = {}
        self._active_id: str | None = None
        self._targets: dict[str, Target] = {}
        self._preparers: list[Callable[[Target], None]] = []
        self._gone_listeners: list[Callable[[Target], None]] = []
        self._default_context: str | None = None
        self._in_context: Json = {}
        self._popup_starters: set[object] = set()
        self._waiting_popups: dict[Channel, Callable[[], None]] = {}
        self._chooser_holders: set[object] = set()
        self._dismisses_choosers = False

    async def start(self, context: str | None = None) -> None:
        """A `context` takes the place of Chrome's default one."""
        browser = self.connection.browser
        self._in_context = {"browserContextId": context} if context else {}
        contexts = await browser.send("Target.getBrowserContexts")
        self._default_context = context or contexts.get("defaultBrowserContextId")
        self._follow_children(browser, None)
        await browser.send("Target.setAutoAttach", {**_AUTO_ATTACH, "filter": _TOP_LEVEL})

    def all(self) -> list[Tab]:
        """Open tabs, oldest first."""
        return list(self._tabs.values())

    def get(self, tab_id: str) -> Tab | None:
        return self._tabs.get(tab_id)

    def holding(self, frame_id: str) -> Tab | None:
        """The tab of a frame. For one in its page's own process, which is not listed, the active tab."""
        owners = (tab for tab in self._tabs.values() if frame_id == tab.id or frame_id in tab.frames)
        return next(owners, self._tabs.get(self._active_id or ""))

    async def active(self) -> Tab:
        """The tab last opened or activated, or a new one if all were closed."""
        if tab := self._tabs.get(self._active_id or ""):
            return tab
        return self.all()[-1] if self._tabs else await self.open()

    async def front(self) -> Tab | None:
        """The active tab, allowing for one that a client has brought to the front of its window."""
        found = await self.connection.browser.send("Target.getTargets", {"filter": [{"type": "tab"}]})
        # Chrome gives no ID that leads from these to their pages. The headless shell has no windows at all.
        urls = {info["url"] for info in found["targetInfos"] if info.get("embedderData", {}).get("tabActive")}
        ours = self._tabs.get(self._active_id or "")
        likeliest_first = [*([ours] if ours else []), *reversed(self.all())]
        return next((tab for tab in likeliest_first if tab.url in urls), next(iter(likeliest_first), None))

    async def activate(self, tab: Tab) -> None:
        self._active_id = tab.id
        await self.connection.browser.send("Target.activateTarget", {"targetId": tab.id})

    async def open(self) -> Tab:
        blank = {"url": "about:blank", **self._in_context}
        created = await self.connection.browser.send("Target.createTarget", blank)
        # Chrome announces an automatically attached target before it answers.
        if tab := self._tabs.get(created["targetId"]):
            # A navigation that overtook the tab's preparation would go unreported.
            await tab.channel.send("Page.getFrameTree")
            return tab
        raise CdpClosed("Target.createTarget", "the new tab closed at once")

    def close(self, tab: Tab) -> None:
        """Without asking its page. It is listed until it has gone."""

        def ask(tries: int) -> None:
            if tries and not tab.channel.closed:
                self.connection.browser.post("Target.closeTarget", {"targetId": tab.id})
                asyncio.get_running_loop().call_later(_CLOSE_AGAIN_SECONDS, ask, tries - 1)

        # Chrome forgets the request if a navigation commits just then. A page that spins never tells of one.
        tab.channel.on(
            "Page.frameNavigated", lambda moved: ask(1) if moved["frame"]["id"] == tab.id else None
        )
        ask(_CLOSE_TRIES)

    async def titles(self) -> dict[str, str]:
        """Titles by tab ID. The browser answers this itself, so a stuck tab does not delay it."""
        found = await self.connection.browser.send("Target.getTargets", {"filter": [{"type": "page"}]})
        return {target["targetId"]: target["title"] for target in found["targetInfos"]}

    def prepare(self, preparer: Callable[[Target], None]) -> Callable[[], None]:
        """Call `preparer` for every target, now and later. What it posts precedes a new target's script."""
        self._preparers.append(preparer)
        for target in self.targets():
            preparer(target)
        return lambda: self._preparers.remove(preparer)

    def on_gone(self, listener: Callable[[Target], None]) -> Callable[[], None]:
        """Call `listener` for each target that closes. Like `prepare`, it returns what stops that."""
        self._gone_listeners.append(listener)
        return lambda: self._gone_listeners.remove(listener)

    def hold_file_choosers(self, holder: object, held: bool) -> None:
        """While anyone holds them, file choosers are announced as `Page.fileChooserOpened` and wait."""
        (self._chooser_holders.add if held else self._chooser_holders.discard)(holder)
        self._intercept_all_choosers()

    def dismiss_file_choosers(self) -> None:
        """From now on, those that nobody holds are dismissed."""
        self._dismisses_choosers = True
        self._intercept_all_choosers()

    def leave_popups_to(self, client: object, starts_them: bool) -> None:
        """A client that pauses new targets must be able to set up a popup before it runs."""
        (self._popup_starters.add if starts_them else self._popup_starters.discard)(client)
        if not self._popup_starters:
            for start in list(self._waiting_popups.values()):
                start()

    def channel_of(self, target_id: str) -> Channel | None:
        """A tab's, or that of a frame in a process of its own."""
        tab = self._tabs.get(target_id)
        frames = (each.frames[target_id] for each in self._tabs.values() if target_id in each.frames)
        return tab.channel if tab else next(frames, None)

    def targets(self) -> list[Target]:
        return [target for target in self._targets.values() if not target.channel.closed]

    @contextlib.asynccontextmanager
    async def scratch(self) -> AsyncIterator[Tab]:
        """A hidden tab for the server's own use. To clients it is a target of the type `other`."""
        browser = self.connection.browser
        hidden = {"url": "about:blank", "hidden": True, "background": True, **self._in_context}
        active_id = self._active_id
        self.hidden_tabs_opening += 1
        try:
            target = {"targetId": (await browser.send("Target.createTarget", hidden))["targetId"]}
            self.hidden_ids.append(target["targetId"])
        finally:
            self.hidden_tabs_opening -= 1
        tab = None
        try:
            # The headless shell announces even a hidden tab as a page.
            if tab := self._tabs.pop(target["targetId"], None):
                self._active_id = active_id
            else:
                attached = await browser.send("Target.attachToTarget", {**target, "flatten": True})
                channel = self.connection.channel(attached["sessionId"])
                tab = Tab(target["targetId"], channel, "about:blank", None, in_default_context=True)
            tab.hidden = True
            yield tab
        finally:
            if tab:
                self.close(tab)
            else:
                browser.post("Target.closeTarget", target)

    def _follow_children(self, parent: Channel, tab: Tab | None) -> None:
        parent.on("Target.attachedToTarget", lambda event: self._attached(event, parent, tab))
        parent.on("Target.detachedFromTarget", self._detached)

    def _attached(self, event: Json, parent: Channel, tab: Tab | None) -> None:
        info = event["targetInfo"]
        # Part of a visit, or the parent of side channels.
        if info["type"] in ("other", "browser") or (info["type"] == "iframe" and tab is None):
            return
        if self._in_context and info["type"] == "page" and info["browserContextId"] != self._default_context:
            return  # The default context's tab, which is closing.
        channel = self.connection.channel(event["sessionId"])
        if info["type"] == "page" and info["targetId"] not in self._tabs:
            tab = self._add_tab(info, channel)
        elif info["type"] == "iframe" and tab:
            tab.frames[info["targetId"]] = channel
        if tab and info["type"] in ("page", "iframe"):
            owner = tab
            channel.on("Page.frameNavigated", lambda moved: self._navigated(owner, moved["frame"]))
            channel.post("Page.enable")
            channel.on("Page.fileChooserOpened", lambda _: self._chooser_opened(owner))
            if self._chooser_holders or self._dismisses_choosers:
                self._intercept_choosers(channel)
            # A frame may have navigated before its process heard that.
            channel.post(
                "Page.getFrameTree", then=lambda tree: self._navigated(owner, tree["frameTree"]["frame"])
            )
        self._follow_children(channel, tab)
        channel.post("Target.setAutoAttach", {**_AUTO_ATTACH, "filter": _NESTED})
        target = self._targets[event["sessionId"]] = Target(info["type"], channel, tab, parent)
        try:
            for preparer in self._preparers:
                preparer(target)
        finally:
            if self._popup_starters and event["waitingForDebugger"] and info.get("canAccessOpener"):
                self._start_later(channel)
            else:
                channel.post(_START)

    def _start_later(self, popup: Channel) -> None:
        """One link can start a popup's script, so that is left to the client. A navigation waits for all."""

        def start() -> None:
            if self._waiting_popups.pop(popup, None):
                timer.cancel()
                popup.post(_START)

        timer = asyncio.get_running_loop().call_later(_POPUP_SECONDS, start)
        self._waiting_popups[popup] = start
        popup.on("Page.frameStartedNavigating", lambda _: start())

    def _intercept_all_choosers(self) -> None:
        for target in self.targets():
            if target.type in ("page", "iframe"):
                self._intercept_choosers(target.channel)

    def _intercept_choosers(self, channel: Channel) -> None:
        held = bool(self._chooser_holders)
        channel.post(_INTERCEPT_CHOOSERS, {"enabled": held or self._dismisses_choosers, "cancel": not held})

    def _chooser_opened(self, tab: Tab) -> None:
        if self._dismisses_choosers and not self._chooser_holders:
            message = "The page opened a file chooser, which nobody was there to answer."
            self.prompts.tell(tab.id, PromptType.FILE_CHOOSER, "dismissed", message)

    def _add_tab(self, info: Json, channel: Channel) -> Tab:
        in_default_context = self._default_context in (None, info.get("browserContextId"))
        tab = Tab(info["targetId"], channel, info["url"], info.get("openerId"), in_default_context)
        self._tabs[tab.id] = tab
        self._active_id = tab.id

        def moved_within_document(event: Json) -> None:
            if event["frameId"] == tab.id:
                tab.url = event["url"]

        channel.on("Page.navigatedWithinDocument", moved_within_document)
        channel.on("Page.javascriptDialogOpening", lambda event: setattr(tab, "dialog", event))
        channel.on("Page.javascriptDialogClosed", lambda _: setattr(tab, "dialog", None))
        channel.on("Inspector.targetCrashed", lambda _: setattr(tab, "crashed", True))
        channel.on("Inspector.targetReloadedAfterCrash", lambda _: setattr(tab, "crashed", False))
        return tab

    def _navigated(self, tab: Tab, frame: Json) -> None:
        if frame["id"] == tab.id and frame["url"] not in ("", ":"):  # Those mean that nothing is shown yet.
            tab.url = frame.get("unreachableUrl") or frame["url"] + frame.get("urlFragment", "")
        origin = frame.get("securityOrigin", "")
        is_web = urlsplit(origin).scheme in ("http", "https")
        if is_web and tab.in_default_context and len(self.origins) < MAX_SITES:
            self.origins.add(origin)

    def _detached(self, event: Json) -> None:
        if target := self._targets.get(event["sessionId"]):
            self._forget(event["sessionId"], target)

    def _forget(self, channel_id: str, target: Target) -> None:
        # Chrome does not announce the frames and workers that go with their parent.
        for child_id, child in list(self._targets.items()):
            if child.parent is target.channel:
                self._forget(child_id, child)
        del self._targets[channel_id]
        self.connection.forget(channel_id)
        if (tab := target.tab) and target.channel is tab.channel:
            self._tabs.pop(tab.id, None)
        elif tab:
            for frame_id in [each for each, channel in tab.frames.items() if channel is target.channel]:
                del tab.frames[frame_id]
        for listener in self._gone_listeners:
            listener(target)
