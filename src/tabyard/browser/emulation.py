"""Gives a parked browser a session's size, device, user agent, locale and time zone, in every target."""

import asyncio
import functools
from collections.abc import Callable, Collection
from weakref import WeakKeyDictionary

from tabyard.cdp import Channel, Json
from tabyard.core.spec import BrowserSpec, Dimensions
from tabyard.page.tabs import Tab, Tabs, Target

_RENEWAL_SECONDS = (0.05, 0.5, 5)
_SCROLL_BAR_PIXELS = 20
_MOBILE_USER_AGENT = (
    "Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 (KHTML, like Gecko) "
    "Chrome/{major}.0.0.0 Mobile Safari/537.36"
)


class Emulation:
    def __init__(self, tabs: Tabs, spec: BrowserSpec, version: Json) -> None:
        self._tabs = tabs
        self._spec = spec
        self._major = version["product"].partition("/")[2].partition(".")[0]
        own = _MOBILE_USER_AGENT.format(major=self._major) if spec.mobile else version["userAgent"]
        self.user_agent: str = spec.user_agent or own
        self._renewals: list[asyncio.TimerHandle] = []
        self.resized: Dimensions | None = None
        """The size that an agent chose in place of the session's own."""
        overrides = {
            "Emulation.setLocaleOverride": {"locale": spec.locale},
            "Emulation.setTimezoneOverride": {"timezoneId": spec.timezone},
        }
        self._exclusive = {method: params for method, params in overrides.items() if all(params.values())}
        """Chrome refuses each of these to a second link."""
        self._given_up: WeakKeyDictionary[Channel, set[str]] = WeakKeyDictionary()

    @property
    def has_exclusive_overrides(self) -> bool:
        return bool(self._exclusive)

    def give_way(self, target_id: str, method: str, then: Callable[[], None]) -> bool:
        """Lifts an override for a client to set its own, and then calls `then`. False if there is none."""
        channel = self._tabs.channel_of(target_id)
        if (
            not channel
            or method not in self._exclusive
            or method in self._given_up.setdefault(channel, set())
        ):
            return False
        self._given_up[channel].add(method)
        channel.post(method, dict.fromkeys(self._exclusive[method], ""))
        # That fails if the client's own is in effect in this process already, and this never does.
        channel.post("Runtime.getIsolateId", then=lambda _: then())
        return True

    def follow_window(self) -> None:
        """For a client that sizes the window, and not the viewport."""
        for tab in self._tabs.all():
            tab.channel.post("Emulation.clearDeviceMetricsOverride")

    @property
    def size(self) -> Dimensions:
        return self.resized or self._spec.dimensions

    def resize(self, size: Dimensions, tabs: Collection[Tab]) -> None:
        """Sizes these tabs, those yet to open, and the others unless a client has given them its own size."""
        before, self.resized = self.size, size

        def follow(tab: Tab, metrics: Json) -> None:
            view = metrics["cssVisualViewport"]
            gaps = (
                before.width - view["clientWidth"] * view["scale"],
                before.height - view["clientHeight"] * view["scale"],
            )
            if all(-1 < gap < _SCROLL_BAR_PIXELS for gap in gaps):
                self._size(tab)

        for tab in self._tabs.all():
            if tab in tabs:
                if size == before:  # Chrome ignores a repeat, even after a client has set another size.
                    tab.channel.post("Emulation.clearDeviceMetricsOverride")
                self._size(tab, asked=True)
            elif tab.in_default_context:
                tab.channel.post("Page.getLayoutMetrics", then=functools.partial(follow, tab))

    async def start(self) -> None:
        self._tabs.prepare(self._prepare)
        self._tabs.connection.browser.on("Target.detachedFromTarget", lambda _: self.renew())
        first = await self._tabs.active()
        # Sent last, so its answer means that the rest has reached the page too. It also fails loudly.
        await first.channel.send("Emulation.setTimezoneOverride", {"timezoneId": self._spec.timezone or ""})

    def renew(self) -> None:
        """Chrome keeps some overrides per process, and drops them when whoever set one there goes.

        A busy renderer drops them well after Chrome has reported the going, so they are sent again later.
        """
        self._identify_all()
        if self._exclusive:
            for timer in self._renewals:
                timer.cancel()
            loop = asyncio.get_running_loop()
            self._renewals = [loop.call_later(seconds, self._identify_all) for seconds in _RENEWAL_SECONDS]

    def _identify_all(self) -> None:
        for target in self._tabs.targets():
            self._identify(target)

    def _prepare(self, target: Target) -> None:
        self._identify(target)
        if target.type == "page" and target.tab:
            self._size(target.tab)

    def _identify(self, target: Target) -> None:
        spec, channel = self._spec, target.channel
        if spec.user_agent or spec.mobile or spec.locale:
            channel.post("Network.setUserAgentOverride", self._identity())
            if target.tab is None:  # No page lends such a worker its headers.
                channel.enable("Network", {"maxTotalBufferSize": 1, "maxResourceBufferSize": 1})
        for method, params in self._exclusive.items():
            if method not in self._given_up.get(channel, ()):
                channel.post(method, params)
        if spec.mobile:
            channel.post("Emulation.setTouchEmulationEnabled", {"enabled": True, "maxTouchPoints": 5})

    def _identity(self) -> Json:
        spec = self._spec
        # An empty user agent leaves Chrome's own in place, with its client hints.
        identity: Json = {"userAgent": self.user_agent if spec.user_agent or spec.mobile else ""}
        if spec.locale:
            identity["acceptLanguage"] = ",".join(dict.fromkeys([spec.locale, spec.locale.partition("-")[0]]))
        if spec.mobile and not spec.user_agent:
            identity["platform"] = "Linux armv81"
            identity["userAgentMetadata"] = {
                "brands": [{"brand": "Chromium", "version": self._major}],
                "platform": "Android",
                "platformVersion": "10.0.0",
                "architecture": "",
                "model": "K",
                "mobile": True,
            }
        return identity

    def _size(self, tab: Tab, *, asked: bool = False) -> None:
        size = self.size.model_dump()
        # The override is there before the page's first script. The window is what remains when a client's
        # screenshot or viewport clears it. A context that a client made brings its own override.
        if tab.in_default_context or asked:
            screen = {"screenWidth": size["width"], "screenHeight": size["height"]}
            metrics = size | screen | {"deviceScaleFactor": 1, "mobile": self._spec.mobile}
            tab.channel.post("Emulation.setDeviceMetricsOverride", metrics)
        browser = self._tabs.connection.browser
        browser.post(
            "Browser.getWindowForTarget",
            {"targetId": tab.id},
            then=lambda window: browser.post(
                "Browser.setContentsSize", size | {"windowId": window["windowId"]}
            ),
        )
