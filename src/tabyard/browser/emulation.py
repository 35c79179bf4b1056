"""Gives a parked browser a session's size, device, user agent, locale and time zone, in every target."""

import asyncio

from tabyard.cdp import Json
from tabyard.core.spec import BrowserSpec
from tabyard.page.tabs import Tab, Tabs, Target

_RENEWAL_SECONDS = (0.05, 0.5, 5)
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
        if self._spec.locale or self._spec.timezone:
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
                channel.post("Network.enable", {"maxTotalBufferSize": 1, "maxResourceBufferSize": 1})
        if spec.locale:
            channel.post("Emulation.setLocaleOverride", {"locale": spec.locale})
        if spec.timezone:
            channel.post("Emulation.setTimezoneOverride", {"timezoneId": spec.timezone})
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

    def _size(self, tab: Tab) -> None:
        size = self._spec.dimensions.model_dump()
        # The override is there before the page's first script. The window is what remains when a client's
        # screenshot or viewport clears it. A context that a client made brings its own override.
        if tab.in_default_context:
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
