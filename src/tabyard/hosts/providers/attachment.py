"""The server's own CDP connection to a provider's browser. It is made for a command, or for the timeline."""

import asyncio
import contextlib
import functools
import ssl
import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from websockets.exceptions import WebSocketException

from tabyard.browser.pages import Pages
from tabyard.cdp import over_websocket
from tabyard.core.errors import NOT_AVAILABLE, TabyardError
from tabyard.core.spec import Dimensions
from tabyard.egress.network import Network
from tabyard.egress.robots import Robots
from tabyard.hosts.link import open_upstream
from tabyard.hosts.providers.api import PROVIDER_FAILED
from tabyard.page.agent.refs import RefCount
from tabyard.page.tabs import Tab, Tabs
from tabyard.page.timeline.buffer import TimelineBuffer

_REFS_AN_ATTACHMENT = 100_000
_tls = functools.cache(ssl.create_default_context)


class RemotePages(Pages):
    def __init__(self, tabs: Tabs, network: Network, earlier_attachments: int) -> None:
        super().__init__(tabs)
        # Clients may be connected through any gateway, so none is dismissed.
        self.dialogs.keep_dialogs_open()
        self._robots = Robots(network, ())
        self._ref_count = RefCount()
        self._ref_count.issued = earlier_attachments * _REFS_AN_ATTACHMENT

    @property
    def ref_count(self) -> RefCount:
        return self._ref_count

    async def size(self) -> Dimensions:
        viewport = (await (await self.tabs.active()).channel.send("Page.getLayoutMetrics"))[
            "cssLayoutViewport"
        ]
        return Dimensions(width=viewport["clientWidth"], height=viewport["clientHeight"])

    async def resize(self, tab: Tab, size: Dimensions) -> None:
        metrics = size.model_dump() | {"deviceScaleFactor": 0, "mobile": False}
        await tab.channel.send("Emulation.setDeviceMetricsOverride", metrics)

    async def check_address(self, url: str, respect_robots: bool) -> None:
        if respect_robots and url.startswith(("http:", "https:")):
            await self._robots.check(url)

    def explain(self, host: str, port: int) -> TabyardError | None:
        return None

    def resolve_file(self, path: str) -> str:
        raise NOT_AVAILABLE("Files aren't available on a provider's session.")

    async def read_download(self, since: float, max_bytes: int) -> tuple[str, bytes]:
        raise NOT_AVAILABLE("The tab was sent to a download, which cannot be read on a provider's session.")


class Attachment:
    pages: RemotePages

    def __init__(self, timeline: TimelineBuffer | None) -> None:
        self.timeline = timeline
        self.next_claim = 0.0
        self.has_run_commands = False
        """It then holds what later ones need, such as refs, and stays when the last client leaves."""
        self.last_used = time.monotonic()
        self._resources = contextlib.AsyncExitStack()

    async def open(self, network: Network, url: str, earlier_attachments: int) -> None:
        async with contextlib.AsyncExitStack() as on_failure:
            with _as_providers_failure():
                connection = await on_failure.enter_async_context(
                    over_websocket(url, **await _way_to(network, url))
                )
            tabs = Tabs(connection)
            await tabs.start()
            self.pages = RemotePages(tabs, network, earlier_attachments)
            on_failure.push_async_callback(self.pages.close)
            self._resources = on_failure.pop_all()

    @property
    def is_open(self) -> bool:
        return not self.pages.tabs.connection.closed.is_set()

    def touch(self) -> None:
        self.last_used = time.monotonic()

    async def close(self) -> None:
        await self._resources.aclose()


async def dial_link(network: Network, url: str) -> asyncio.Transport:
    with _as_providers_failure():
        return await open_upstream(url, **await _way_to(network, url))


async def _way_to(network: Network, url: str) -> dict[str, Any]:
    """A provider names this address, so it is held to the policy like any other."""
    parts = urlsplit(url)
    secure = parts.scheme == "wss"
    tls = await asyncio.to_thread(_tls) if secure else None
    return {
        "ssl": tls,
        "sock": await network.dial(parts.hostname or "", parts.port or (443 if secure else 80)),
    }


@contextlib.contextmanager
def _as_providers_failure() -> Iterator[None]:
    """The libraries' own errors may quote the address, which is a secret."""
    try:
        yield
    except (OSError, WebSocketException, ValueError, TabyardError):
        raise PROVIDER_FAILED("The provider's browser did not accept a CDP connection.") from None
