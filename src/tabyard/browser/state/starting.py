"""Gets a Chrome whose folder holds a saved state's files."""

import asyncio
import contextlib
import tempfile

from tabyard.browser.chrome import Chrome
from tabyard.browser.pool import Pool
from tabyard.browser.state.archive import unpack
from tabyard.core.saved import SavedState
from tabyard.core.spec import BrowserSpec
from tabyard.core.tasks import uninterrupted
from tabyard.store.archives import load_compressed
from tabyard.store.blobs import Blobs


async def take_chrome(pool: Pool, spec: BrowserSpec, saved: SavedState | None, blobs: Blobs) -> Chrome:
    if not (saved and saved.archive_key):
        return await pool.take(spec)
    with await asyncio.to_thread(tempfile.TemporaryFile) as tar:
        await load_compressed(blobs, saved.archive_key, tar)
        if saved.user_data:
            return await pool.launch_on(spec, lambda folder: unpack(tar, folder))
        async with contextlib.AsyncExitStack() as on_failure:
            chrome = await pool.take(spec)
            on_failure.push_async_callback(chrome.destroy)
            await uninterrupted(lambda: unpack(tar, chrome.folder))
            on_failure.pop_all()
        return chrome
