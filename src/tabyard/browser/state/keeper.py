"""Saves one browser's state, and knows whether it has changed since."""

import asyncio
import hashlib
import json
import sys
import tempfile
from dataclasses import dataclass

from tabyard.browser.chrome import Chrome
from tabyard.browser.freezer import Freezer
from tabyard.browser.state import archive
from tabyard.browser.state.restoring import Reopening, restore_storage
from tabyard.browser.state.storage_watch import StorageWatch
from tabyard.browser.state.summary import SavedTab, Summary, store_summary
from tabyard.cdp import Json
from tabyard.core.context import SessionContext
from tabyard.core.errors import TabyardError
from tabyard.core.saved import STATE_TOO_LARGE, SavedState, SaveOrder, SaveOutcome, Unsaved
from tabyard.core.settings import MB
from tabyard.core.tasks import Tasks
from tabyard.page.agent.refs import RefCount
from tabyard.page.context.cookies import read_cookies
from tabyard.page.tabs import Tab
from tabyard.store.archives import store_compressed, too_large
from tabyard.store.blobs import Blobs

_PAGES_SECONDS = 3
"""How long a start waits for its restored pages. Slower ones go on loading afterwards."""


@dataclass(frozen=True)
class _Mark:
    """Stands for a summary, and is far cheaper to take."""

    cookies: bytes
    urls: tuple[str, ...]
    active: Tab | None
    storage_changes: int
    refs_issued: int


class StateKeeper:
    def __init__(self, chrome: Chrome, freezer: Freezer) -> None:
        self._chrome = chrome
        self._tabs = chrome.tabs
        self._freezer = freezer
        self.storage = StorageWatch(chrome.tabs)
        self.ref_count = RefCount()
        self._restored: dict[Tab, SavedTab] = {}
        self._reopening = Reopening({})
        self._user_data = False
        self._mark: _Mark | None = None
        self._archived: archive.Fingerprint | None = None
        self._one_at_a_time = asyncio.Lock()
        self._tasks = Tasks()

    async def start(self, summary: Summary | None, *, user_data: bool) -> None:
        self._user_data = user_data
        if summary:
            self.ref_count.issued = summary.refs_issued
            self._restored = await restore_storage(self._tabs, summary)
        mirrors = {tab: saved.session_storage for tab, saved in self._restored.items()}
        self.storage.start(summary.local_storage if summary else {}, mirrors, user_data=user_data)

    def note(self, context: SessionContext) -> None:
        for origin, items in context.local_storage.items():
            self.storage.add(f"{origin}/", items)

    async def reopen_tabs(self) -> None:
        if not (restored := self._restored):
            return
        self._restored, self._reopening = {}, Reopening(restored)
        for tab, saved in restored.items():
            if saved.active and len(restored) > 1:
                await self._tabs.activate(tab)
        await asyncio.wait(
            [self._tasks.spawn(self._reopening.reopen(tab)) for tab in restored], timeout=_PAGES_SECONDS
        )

    async def close(self) -> None:
        await self._tasks.cancel()

    async def unsaved(self) -> Unsaved:
        _, mark = await self._take_mark()
        files = await asyncio.to_thread(archive.fingerprint, self._chrome.folder)
        return Unsaved(summary=mark != self._mark, archive=files != self._archived)

    async def save(self, order: SaveOrder, blobs: Blobs) -> SaveOutcome:
        async with self._one_at_a_time:
            cookies, mark = await self._take_mark()
            local, tabs = await asyncio.gather(
                self.storage.local_storage(), self._read_tabs(mark.active, order)
            )
            summary = Summary(cookies, local, tabs, mark.refs_issued if order.tabs else 0)
            limit = sys.maxsize if order.partial else order.max_bytes
            size = await store_summary(blobs, order.summary_key, summary, limit)
            saved = SavedState(summary_key=order.summary_key, summary_bytes=size)
            warnings = await self._other_contexts()
            files = self._archived
            if order.archive_key:
                files = await asyncio.to_thread(archive.fingerprint, self._chrome.folder)
                try:
                    saved = await self._add_archive(saved, order, files, blobs)
                except TabyardError as error:
                    if error.kind is not STATE_TOO_LARGE:
                        raise
                    if not order.partial:
                        raise too_large(order.max_bytes) from None
                    warnings.append(f"IndexedDB was left out: the state is over {order.max_bytes // MB} MB.")
            if order.mark:
                self._mark, self._archived = mark, files
            return SaveOutcome(saved=saved, warnings=tuple(warnings))

    async def _add_archive(
        self, saved: SavedState, order: SaveOrder, files: archive.Fingerprint, blobs: Blobs
    ) -> SavedState:
        user_data = order.user_data or self._user_data
        if not (order.archive_key and (files or user_data)):
            return saved
        # Compressing takes far longer than copying, so the browser stands still only for the copy.
        with tempfile.TemporaryFile(dir=self._chrome.folder.parent) as tar:
            async with self._freezer.still():
                await asyncio.to_thread(
                    archive.pack, self._chrome.folder, tar, user_data=user_data, max_bytes=order.max_bytes
                )
            size = await store_compressed(
                blobs, order.archive_key, tar, order.max_bytes - saved.summary_bytes
            )
        parts = {"archive_key": order.archive_key, "archive_bytes": size, "user_data": user_data}
        return saved.model_copy(update=parts)

    async def _take_mark(self) -> tuple[list[Json], _Mark]:
        changes = self.storage.changes
        cookies = [cookie.model_dump(exclude_none=True) for cookie in await read_cookies(self._tabs)]
        digest = hashlib.sha256(json.dumps(cookies).encode()).digest()
        urls = tuple(map(self._reopening.url_of, self._own_tabs()))
        return cookies, _Mark(digest, urls, await self._tabs.front(), changes, self.ref_count.issued)

    async def _read_tabs(self, active: Tab | None, order: SaveOrder) -> list[SavedTab]:
        async def read(tab: Tab) -> SavedTab:
            return SavedTab(
                self._reopening.url_of(tab), tab is active, await self.storage.session_storage(tab)
            )

        return await asyncio.gather(*map(read, self._own_tabs())) if order.tabs else []

    def _own_tabs(self) -> list[Tab]:
        return [tab for tab in self._tabs.all() if tab.in_default_context]

    async def _other_contexts(self) -> list[str]:
        count = len((await self._chrome.cdp.browser.send("Target.getBrowserContexts"))["browserContextIds"])
        return (
            [f"Only the default browser context is kept, and clients have made {count} more."]
            if count
            else []
        )
