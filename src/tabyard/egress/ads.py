"""Loads the filter lists behind `blockAds` from the operator's files, on first use."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tabyard.core.errors import NOT_AVAILABLE

if TYPE_CHECKING:
    from adblock import Engine

DEBIAN_LIST = Path("/usr/share/chromium/extensions/ublock-origin/assets/thirdparties/easylist/easylist.txt")
_BATCH = 2000  # The parser holds Python's lock, so it is fed in parts.


class AdLists:
    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths or [DEBIAN_LIST]
        self._loading = asyncio.Lock()
        self._loaded: tuple[list[int], Engine] | None = None

    async def engine(self) -> "Engine":
        """The filter engine for the lists.

        A list that has been updated is read again, for the sessions that start from then on.
        """
        async with self._loading:
            try:
                return await asyncio.to_thread(self._load)
            except OSError:
                raise NOT_AVAILABLE(
                    "blockAds is not available: this server cannot read a filter list. Its operator can run "
                    "`apt install webext-ublock-origin-chromium`, or name a copy of EasyList with --ad-list.",
                    param="blockAds",
                ) from None

    def _load(self) -> "Engine":
        from adblock import Engine, FilterSet

        versions = [path.stat().st_mtime_ns for path in self._paths]
        if self._loaded is None or self._loaded[0] != versions:
            filters = FilterSet(debug=True)  # So that a match names its rule.
            for path in self._paths:
                lines = path.read_text("utf-8-sig", "replace").splitlines()
                for start in range(0, len(lines), _BATCH):
                    filters.add_filters(lines[start : start + _BATCH], rule_types="networkonly")
            self._loaded = versions, Engine(filters, optimize=False)
        return self._loaded[1]
