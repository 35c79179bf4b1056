"""Gets a Chrome whose folder holds a saved state's files."""

import asyncio
import contextlib
import tempfile
from pathlib import Path

from tabyard.browser.chrome import Chrome
from tabyard.browser.pool import Pool
from tabyard.browser.state.archive import unpack
from tabyard.browser.state.preloading import Preload
from tabyard.core.saved import SavedState
from tabyard.core.spec import BrowserSpec, Kind
from tabyard.core.tasks import uninterrupted
from tabyard.store.archives import load_compressed
from tabyard.store.blobs import Blobs


async def take_chrome(
    pool: Pool, spec: BrowserSpec, saved: SavedState | None, blobs: Blobs, preload: Preload
) -> Chrome:
    saved = saved or SavedState()
    if not (saved.archive_key or preload.keys):
        return await pool.take(spec)
    with await asyncio.to_thread(tempfile.TemporaryFile) as tar:
        if saved.archive_key:
            await load_compressed(blobs, saved.archive_key, tar)

        def fill(folder: Path, chrome: Chrome | None = None) -> None:
            if saved.archive_key:
                # A summary has all the cookies, and an upload's own would bring back those deleted since.
                unpack(tar, folder, cookies=not saved.summary_key)
            if chrome:
                preload.write_into(chrome)
            else:
                preload.write(folder)

        # The shell keeps localStorage open in its main process.
        if saved.user_data or (preload.keys and spec.kind is Kind.SHELL):
            return await pool.launch_on(spec, fill)
        async with contextlib.AsyncExitStack() as on_failure:
            chrome = await pool.take(spec)
            on_failure.push_async_callback(chrome.destroy)
            await uninterrupted(lambda: fill(chrome.folder, chrome))
            on_failure.pop_all()
        return chrome
