"""The parts of a browser that need only CDP, and so work at a provider too: tabs, dialogs, driver, view."""

import contextlib
import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeVar

from tabyard.core.errors import TabyardError
from tabyard.core.spec import Dimensions
from tabyard.page.agent.driver import Driver, DriverContext
from tabyard.page.agent.refs import RefCount
from tabyard.page.agent.replies import Download
from tabyard.page.computer import Computer
from tabyard.page.logins.secrets import Secrets
from tabyard.page.logins.vault import Vault
from tabyard.page.tabs import Tab, Tabs, Target
from tabyard.page.timeline.collector import Collector
from tabyard.page.view.live import LiveView
from tabyard.page.view.side import SideChannels
from tabyard.page.view.thumbnails import Thumbnails

T = TypeVar("T")


class Pages(ABC):
    def __init__(self, tabs: Tabs) -> None:
        self.tabs = tabs
        self.dialogs = Dialogs(tabs)
        self.secrets = Secrets()
        """These are masked in the timeline and the recording."""
        self.timeline = Collector(tabs, self.explain, self.secrets)
        self._parts: dict[object, Any] = {}

    @property
    @abstractmethod
    def ref_count(self) -> RefCount: ...

    @abstractmethod
    async def size(self) -> Dimensions: ...

    @abstractmethod
    async def resize(self, tab: Tab, size: Dimensions) -> None: ...

    @abstractmethod
    async def check_address(self, url: str, respect_robots: bool) -> None: ...

    @abstractmethod
    def explain(self, host: str, port: int) -> TabyardError | None:
        """Why the latest connection there failed, if that is known."""

    @abstractmethod
    def resolve_file(self, path: str) -> str: ...

    @abstractmethod
    async def read_download(self, since: float, max_bytes: int) -> tuple[str, bytes]:
        """The name and the content of the download that began at that moment."""

    async def report_downloads(self, seconds: float, is_expected: bool) -> list[Download]:
        """Those that the agent has not been told of. Only our own browsers keep any."""
        return []

    def newest_downloads(self) -> list[Download]:
        return []

    def expecting_challenges(self, pages_only: bool) -> contextlib.AbstractAsyncContextManager[None]:
        """Meanwhile HTTP authentication is answered without a prompt. A provider sees to its own."""
        return contextlib.nullcontext()

    @property
    def vault(self) -> Vault:
        return self.part(Computer).vault

    @functools.cached_property
    def driver(self) -> Driver:
        context = DriverContext(
            self.part(Computer),
            self.dialogs,
            self.ref_count,
            self.check_address,
            self.explain,
            self.resolve_file,
            self.timeline.troubles,
            self.resize,
            self.read_download,
            self.report_downloads,
            self.expecting_challenges,
        )
        return Driver(self.tabs, context)

    @functools.cached_property
    def thumbnails(self) -> Thumbnails:
        return Thumbnails(self.tabs, self.part(SideChannels))

    @functools.cached_property
    def view(self) -> LiveView:
        return LiveView(
            self.tabs,
            self.part(SideChannels),
            self.dialogs,
            self.resolve_file,
            newest_downloads=self.newest_downloads,
            holds_credential=lambda text: self.vault.concealer.finds(text),
        )

    def part(self, make: Callable[[Tabs], T]) -> T:
        """This browser's one instance of something that remembers between commands, such as the pointer."""
        if make not in self._parts:
            self._parts[make] = make(self.tabs)
        part: T = self._parts[make]
        return part

    async def close(self) -> None:
        self.timeline.close()
        if "driver" in vars(self):
            self.driver.keep_dialogs_open(0)  # Or its timer would keep all this in memory.
        if "view" in vars(self):
            await self.view.close()


class Dialogs:
    """Leaves dialogs to whoever is connected, and dismisses those that nobody could answer."""

    def __init__(self, tabs: Tabs) -> None:
        self._tabs = tabs
        self._keepers = 0
        tabs.prepare(self._watch)

    def keep_dialogs_open(self) -> None:
        self._keepers += 1

    def leave(self) -> None:
        self._keepers -= 1
        for tab in self._tabs.all():
            self._dismiss_unless_kept(tab)

    def _watch(self, target: Target) -> None:
        if target.type == "page" and (tab := target.tab):
            target.channel.on("Page.javascriptDialogOpening", lambda _: self._dismiss_unless_kept(tab))

    def _dismiss_unless_kept(self, tab: Tab) -> None:
        if tab.dialog and not self._keepers:
            # Dismissing "Leave this page?" would cancel the navigation that someone asked for.
            tab.channel.post("Page.handleJavaScriptDialog", {"accept": tab.dialog["type"] == "beforeunload"})
