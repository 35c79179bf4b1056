"""Puts the localStorage of many origins into a browser at once, through its files."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import psutil
import structlog

from tabyard.browser.chrome import Chrome
from tabyard.browser.state.storage_files import read_storage_files
from tabyard.core.context import Items, SessionContext
from tabyard.page.context.visits import FEW_VISITS, visiting
from tabyard.page.context.web_storage import read_items
from tabyard.page.tabs import Tabs

log = structlog.get_logger()

_SERVICE = "--utility-sub-type=storage.mojom.StorageService"
# Any other key may not be spelled as Chrome spells it.
_PLAIN_KEY = re.compile(r"https?://[a-z0-9_.-]+(:\d+)?/(\^[!-~]+)?")
_SURELY_FITS = 2_000_000


class Preload:
    """A `saved` area replaces what the browser has for it. The contexts are laid over that, in order."""

    def __init__(self, saved: Mapping[str, Items], contexts: Sequence[SessionContext]) -> None:
        added = [{f"{site}/": items for site, items in each.local_storage.items()} for each in contexts]
        self._layers = [saved, *added]
        keys = {key for areas in self._layers for key in areas if _PLAIN_KEY.fullmatch(key)}
        # A page refuses what is past the quota, and the files do not.
        keys -= {key for areas in added for key, items in areas.items() if _length(items) > _SURELY_FITS}
        self.keys = keys if len(keys) > FEW_VISITS else set()
        self._sample: tuple[str, Items] | None = None

    def write(self, folder: Path) -> None:
        """For a browser that is yet to be launched. This blocks."""
        if self.keys and (files := read_storage_files(folder)):
            files.add(self._areas())

    def write_into(self, chrome: Chrome) -> None:
        """For a full Chrome that has shown no page. This blocks.

        It has the files open, in a process that it replaces if that one dies. Ending that process is several
        times quicker than a launch.
        """
        if self.keys and chrome.processes and (service := chrome.processes.find(_SERVICE)):
            with contextlib.suppress(psutil.NoSuchProcess):
                service.suspend()
                try:
                    self.write(chrome.folder)
                finally:
                    service.kill()

    async def confirm(self, tabs: Tabs) -> set[str]:
        """Returns the storage keys of the areas that are in place. The rest are the caller's to visit."""
        if self._sample:
            key, items = self._sample
            async with tabs.scratch() as tab, visiting(tab) as visitor:
                found = await read_items(await visitor.visit_area(key), "localStorage")
            if items.items() <= found.items():
                return self.keys
        if self.keys:
            log.warning("localStorage is restored one origin at a time", origins=len(self.keys))
        return set()

    def _areas(self) -> Iterator[tuple[str, Items, bool]]:
        """Keeps the smallest that has items, as a sample."""
        smallest = 0
        for key in self.keys:
            items = {name: value for layer in self._layers for name, value in layer.get(key, {}).items()}
            if not smallest or 0 < _length(items) < smallest:
                self._sample, smallest = (key, items), _length(items)
            yield key, items, key in self._layers[0]


def _length(items: Items) -> int:
    return sum(map(len, items)) + sum(map(len, items.values()))
