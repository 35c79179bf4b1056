"""Saves one browser's state, and knows whether it has changed since."""

import asyncio
import hashlib
import json
import sys
import tempfile
from dataclasses import dataclass

from tabyard.browser.chrome import Chrome
from tabyard.browser.emulation import Emulation
from tabyard.browser.freezer import Freezer
from tabyard.browser.state import archive
from tabyard.browser.state.left_out import LeftOut
from tabyard.browser.state.preloading import Preload
from tabyard.browser.state.restoring import Reopening, restore_storage
from tabyard.browser.state.storage_watch import StorageWatch
from tabyard.browser.state.summary import SavedTab, Summary, store_summary
from tabyard.cdp import Json
from tabyard.core.context import SessionContext
from tabyard.core.errors import TabyardError
from tabyard.core.saved import STATE_TOO_LARGE, SavedState, SaveOutcome, SaveRequest, Unsaved
from tabyard.core.settings import MB
from tabyard.core.spec import Dimensions
from tabyard.core.tasks import Tasks
from tabyard.page.agent.refs import RefCount
from tabyard.page.context import read_context, restore_context
from tabyard.page.context.cookies import read_cookies
from tabyard.page.context.visits import FEW_VISITS
from tabyard.page.logins.secrets import Secrets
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
    size: Dimensions | None


class StateKeeper:
    def __init__(self, chrome: Chrome, freezer: Freezer, secrets: Secrets, emulation: Emulation) -> None:
        self._chrome = chrome
        self._tabs = chrome.tabs
        self._freezer = freezer
        self._secrets = secrets
        self._emulation = emulation
        self.storage = StorageWatch(chrome.tabs, chrome.folder)
        self.start_warnings: list[str] = []
        """What the browser was meant to start with, and did not get."""
        self._left_out = LeftOut(chrome)
        self._preloaded: set[str] = set()
        self.ref_count = RefCount()
        self._restored: dict[Tab, SavedTab] = {}
        self._reopening = Reopening({})
        self._user_data = False
        self._mark: _Mark | None = None
        self._archived: archive.Fingerprint | None = None
        self._one_at_a_time = asyncio.Lock()
        self._tasks = Tasks()

    async def confirm(self, preload: Preload) -> None:
        """Comes before `start` and `add`, which then skip what is in place."""
        self._preloaded = await preload.confirm(self._tabs)

    async def start(self, summary: Summary | None, *, user_data: bool, max_storage_bytes: int) -> None:
        self._user_data = user_data
        if summary:
            self.ref_count.issued = summary.refs_issued
            self._secrets.restore(summary.secrets)
            if summary.size:
                self._emulation.resize(Dimensions(**summary.size), self._tabs.all())
            self._restored, self.start_warnings = await restore_storage(self._tabs, summary, self._preloaded)
        if summary and not user_data:
            self._tabs.origins |= await asyncio.to_thread(archive.origins_with_databases, self._chrome.folder)
        mirrors = {tab: saved.session_storage for tab, saved in self._restored.items()}
        local = summary.local_storage if summary else {}
        await self.storage.start(local, mirrors, user_data=user_data, max_bytes=max_storage_bytes)

    async def add(self, context: SessionContext, *, saved: bool) -> None:
        """Lays a context over what the browser has. A `saved` one is a site profile's."""
        self.start_warnings += context.warnings
        self.start_warnings += await restore_context(
            self._tabs, context, saved=saved, preloaded=self._preloaded
        )
        for origin, items in context.local_storage.items():
            self.storage.add(f"{origin}/", items)

    async def read_context(self) -> SessionContext:
        if len(self._tabs.origins) <= FEW_VISITS:
            return await read_context(self._tabs)
        await self.storage.verify()
        exact = {origin: f"{origin}/" for origin in self._tabs.origins if self.storage.is_exact(f"{origin}/")}
        areas = await self.storage.local_storage(exact.values())
        return await read_context(self._tabs, {origin: areas.get(key, {}) for origin, key in exact.items()})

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
        await self.storage.close()

    async def unsaved(self) -> Unsaved:
        _, mark = await self._take_mark()
        files = await asyncio.to_thread(archive.fingerprint, self._chrome.folder)
        return Unsaved(summary=mark != self._mark, archive=files != self._archived)

    async def save(self, request: SaveRequest, blobs: Blobs) -> SaveOutcome:
        async with self._one_at_a_time:
            cookies, mark = await self._take_mark()
            _, tabs = await asyncio.gather(self.storage.catch_up(), self._read_tabs(mark.active, request))
            resized = mark.size.model_dump() if mark.size else None
            of_tabs = (mark.refs_issued, self._secrets.typed(), resized) if request.tabs else (0, [], None)
            summary = Summary(cookies, self.storage.local, tabs, *of_tabs)
            limit = sys.maxsize if request.partial else request.max_bytes
            size = await store_summary(blobs, request.summary_key, summary, limit)
            saved = SavedState(summary_key=request.summary_key, summary_bytes=size)
            warnings = [
                *self.start_warnings,
                *self.storage.left_out(),
                *await self._left_out.warnings(cookies),
            ]
            files = self._archived
            if request.archive_key:
                files = await asyncio.to_thread(archive.fingerprint, self._chrome.folder)
                try:
                    saved = await self._add_archive(saved, request, files, blobs)
                except TabyardError as error:
                    if error.kind is not STATE_TOO_LARGE:
                        raise
                    if not request.partial:
                        raise too_large(request.max_bytes) from None
                    warnings.append(
                        f"IndexedDB was left out: the state is over {request.max_bytes // MB} MB."
                    )
            if request.mark:
                self._mark, self._archived = mark, files
            return SaveOutcome(saved=saved, warnings=tuple(warnings), cookie_count=len(cookies))

    async def _add_archive(
        self, saved: SavedState, request: SaveRequest, files: archive.Fingerprint, blobs: Blobs
    ) -> SavedState:
        user_data = request.user_data or self._user_data
        if not (request.archive_key and (files or user_data)):
            return saved
        # Compressing takes far longer than copying, so the browser stands still only for the copy.
        with tempfile.TemporaryFile(dir=self._chrome.folder.parent) as tar:
            async with self._freezer.still():
                await asyncio.to_thread(
                    archive.pack, self._chrome.folder, tar, user_data=user_data, max_bytes=request.max_bytes
                )
            size = await store_compressed(
                blobs, request.archive_key, tar, request.max_bytes - saved.summary_bytes
            )
        parts = {"archive_key": request.archive_key, "archive_bytes": size, "user_data": user_data}
        return saved.model_copy(update=parts)

    async def _take_mark(self) -> tuple[list[Json], _Mark]:
        changes = self.storage.changes
        cookies = [cookie.model_dump(exclude_none=True) for cookie in await read_cookies(self._tabs)]
        digest = hashlib.sha256(json.dumps(cookies).encode()).digest()
        urls = tuple(map(self._reopening.url_of, self._own_tabs()))
        return cookies, _Mark(
            digest, urls, await self._tabs.front(), changes, self.ref_count.issued, self._emulation.resized
        )

    async def _read_tabs(self, active: Tab | None, request: SaveRequest) -> list[SavedTab]:
        async def read(tab: Tab) -> SavedTab:
            return SavedTab(
                self._reopening.url_of(tab), tab is active, await self.storage.session_storage(tab)
            )

        return await asyncio.gather(*map(read, self._own_tabs())) if request.tabs else []

    def _own_tabs(self) -> list[Tab]:
        return [tab for tab in self._tabs.all() if tab.in_default_context]
