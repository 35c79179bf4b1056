"""What needs nothing of a browser but CDP, and so works on a provider's too."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeVar

from tabyard.browser.dialogs import Dialogs
from tabyard.core.errors import TabyardError
from tabyard.core.spec import Dimensions
from tabyard.page.agent.driver import Driver, Surroundings
from tabyard.page.agent.refs import RefCount
from tabyard.page.computer import Computer
from tabyard.page.logins.vault import Vault
from tabyard.page.tabs import Tabs
from tabyard.page.view.live import LiveView
from tabyard.page.view.side import SideChannels
from tabyard.page.view.thumbnails import Thumbnails

T = TypeVar("T")


class Pages(ABC):
    def __init__(self, tabs: Tabs) -> None:
        self.tabs = tabs
        self.dialogs = Dialogs(tabs)
        self._parts: dict[object, Any] = {}

    @property
    @abstractmethod
    def ref_count(self) -> RefCount: ...

    @abstractmethod
    async def size(self) -> Dimensions: ...

    @abstractmethod
    async def check_address(self, url: str, respect_robots: bool) -> None: ...

    @abstractmethod
    def explain(self, host: str, port: int) -> TabyardError | None:
        """Why the latest connection there failed, if that is known."""

    @abstractmethod
    def resolve_file(self, path: str) -> str: ...

    @property
    def vault(self) -> Vault:
        return self.part(Computer).vault

    @functools.cached_property
    def driver(self) -> Driver:
        around = Surroundings(
            self.part(Computer),
            self.dialogs,
            self.ref_count,
            self.check_address,
            self.explain,
            self.resolve_file,
        )
        return Driver(self.tabs, around)

    @functools.cached_property
    def thumbnails(self) -> Thumbnails:
        return Thumbnails(self.tabs, self.part(SideChannels))

    @functools.cached_property
    def view(self) -> LiveView:
        return LiveView(self.tabs, self.part(SideChannels), self.dialogs, self.resolve_file)

    def part(self, make: Callable[[Tabs], T]) -> T:
        """This browser's one instance of something that remembers between commands, such as the pointer."""
        if make not in self._parts:
            self._parts[make] = make(self.tabs)
        part: T = self._parts[make]
        return part

    async def close(self) -> None:
        if "driver" in vars(self):
            self.driver.attend(0)  # Or its timer would keep all this in memory.
        if "view" in vars(self):
            await self.view.close()
