"""Follows every tab, frame and worker of a browser, from before its first script runs."""

import contextlib
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from tabyard.cdp import CdpClosed, Channel, Connection, Json

_AUTO_ATTACH: Json = {"autoAttach": True, "waitForDebuggerOnStart": True, "flatten": True}
_TOP_LEVEL = [{"type": kind} for kind in ("page", "service_worker", "shared_worker")]
_NESTED = [{"type": kind} for kind in ("iframe", "worker")]
_INTERCEPT_CHOOSERS = "Page.setInterceptFileChooserDialog"
MAX_ORIGINS = 2000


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


@dataclass(frozen=True)
class Target:
    """Something that runs script, and has not started to yet if it is new."""

    type: str
    channel: Channel
    tab: Tab | None


class Tabs:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.origins: set[str] = set()
        """Every web origin that a frame of the default context has shown."""
        self._tabs: dict[str, Tab] = {}
        self._active_id: str | None = None
        self._targets: dict[str, Target] = {}
        self._preparers: list[Callable[[Target], None]] = []
        self._default_context: str | None = None
        self._chooser_holders: set[object] = set()

    async def start(self) -> None:
        browser = self.connection.browser
        contexts = await browser.send("Target.getBrowserContexts")
        self._default_context = contexts.get("defaultBrowserContextId")
        self._follow_children(browser, None)
        await browser.send("Target.setAutoAttach", {**_AUTO_ATTACH, "filter": _TOP_LEVEL})

    def all(self) -> list[Tab]:
        """Open tabs, oldest first."""
        return list(self._tabs.values())

    def get(self, tab_id: str) -> Tab | None:
        return self._tabs.get(tab_id)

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
        created = await self.connection.browser.send("Target.createTarget", {"url": "about:blank"})
        # Chrome announces an automatically attached target before it answers.
        if tab := self._tabs.get(created["targetId"]):
            # A navigation that overtook the tab's preparation would go unreported.
            await tab.channel.send("Page.getFrameTree")
            return tab
        raise CdpClosed("Target.createTarget", "the new tab closed at once")

    async def titles(self) -> dict[str, str]:
        """Titles by tab ID. The browser answers this itself, so a stuck tab does not delay it."""
        found = await self.connection.browser.send("Target.getTargets", {"filter": [{"type": "page"}]})
        return {target["targetId"]: target["title"] for target in found["targetInfos"]}

    def prepare(self, preparer: Callable[[Target], None]) -> None:
        """Call `preparer` for every target, now and later. What it posts precedes a new target's script."""
        self._preparers.append(preparer)
        for target in self.targets():
            preparer(target)

    def hold_file_choosers(self, holder: object, held: bool) -> None:
        """While anyone holds them, file choosers are announced as `Page.fileChooserOpened` and wait."""
        (self._chooser_holders.add if held else self._chooser_holders.discard)(holder)
        for target in self.targets():
            if target.type in ("page", "iframe"):
                target.channel.post(_INTERCEPT_CHOOSERS, {"enabled": bool(self._chooser_holders)})

    def targets(self) -> list[Target]:
        return [target for target in self._targets.values() if not target.channel.closed]

    @contextlib.asynccontextmanager
    async def scratch(self) -> AsyncIterator[Tab]:
        """A hidden tab for the server's own use. Clients of full Chrome do not list it."""
        browser = self.connection.browser
        hidden = {"url": "about:blank", "hidden": True, "background": True}
        active_id = self._active_id
        target = {"targetId": (await browser.send("Target.createTarget", hidden))["targetId"]}
        try:
            # The headless shell announces even a hidden tab as a page.
            if tab := self._tabs.pop(target["targetId"], None):
                self._active_id = active_id
            else:
                attached = await browser.send("Target.attachToTarget", {**target, "flatten": True})
                channel = self.connection.channel(attached["sessionId"])
                tab = Tab(target["targetId"], channel, "about:blank", None, in_default_context=True)
            yield tab
        finally:
            browser.post("Target.closeTarget", target)

    def _follow_children(self, parent: Channel, tab: Tab | None) -> None:
        parent.on("Target.attachedToTarget", lambda event: self._attached(event, tab))
        parent.on("Target.detachedFromTarget", self._detached)

    def _attached(self, event: Json, tab: Tab | None) -> None:
        info = event["targetInfo"]
        # Part of a visit, or the parent of side channels.
        if info["type"] in ("other", "browser") or (info["type"] == "iframe" and tab is None):
            return
        channel = self.connection.channel(event["sessionId"])
        if info["type"] == "page" and info["targetId"] not in self._tabs:
            tab = self._add_tab(info, channel)
        elif info["type"] == "iframe" and tab:
            tab.frames[info["targetId"]] = channel
        if tab and info["type"] in ("page", "iframe"):
            owner = tab
            channel.on("Page.frameNavigated", lambda moved: self._navigated(owner, moved["frame"]))
            channel.post("Page.enable")
            if self._chooser_holders:
                channel.post(_INTERCEPT_CHOOSERS, {"enabled": True})
            # A frame may have navigated before its process heard that.
            channel.post(
                "Page.getFrameTree", then=lambda tree: self._navigated(owner, tree["frameTree"]["frame"])
            )
        self._follow_children(channel, tab)
        channel.post("Target.setAutoAttach", {**_AUTO_ATTACH, "filter": _NESTED})
        target = self._targets[event["sessionId"]] = Target(info["type"], channel, tab)
        try:
            for preparer in self._preparers:
                preparer(target)
        finally:
            channel.post("Runtime.runIfWaitingForDebugger")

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
        return tab

    def _navigated(self, tab: Tab, frame: Json) -> None:
        if frame["id"] == tab.id and frame["url"] not in ("", ":"):  # Those mean that nothing is shown yet.
            tab.url = frame.get("unreachableUrl") or frame["url"] + frame.get("urlFragment", "")
        origin = frame.get("securityOrigin", "")
        is_web = urlsplit(origin).scheme in ("http", "https")
        if is_web and tab.in_default_context and len(self.origins) < MAX_ORIGINS:
            self.origins.add(origin)

    def _detached(self, event: Json) -> None:
        target = self._targets.pop(event["sessionId"], None)
        if target is None or (tab := target.tab) is None:
            return
        if target.channel is tab.channel:
            self._tabs.pop(tab.id, None)
            # Chrome does not announce the frames and workers that go with a tab.
            for channel_id, child in list(self._targets.items()):
                if child.tab is tab:
                    del self._targets[channel_id]
                    self.connection.forget(channel_id)
        elif tab.frames.get(event.get("targetId", "")) is target.channel:
            del tab.frames[event["targetId"]]
