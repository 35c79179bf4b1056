"""Loads a session's extensions into its browser, which is already running."""

import functools
from collections.abc import Mapping

from tabyard.browser.chrome import Chrome
from tabyard.cdp import CdpClosed, CdpError
from tabyard.core.errors import INVALID_REQUEST
from tabyard.core.tasks import uninterrupted
from tabyard.store.blobs import Blobs
from tabyard.store.extension_archives import unpack

_FOLDER = "home/extensions"


async def load_extensions(chrome: Chrome, blob_keys: Mapping[str, str], blobs: Blobs) -> None:
    """Call this before any page has run. All are written first, while Chrome's folder can be trusted."""
    for extension_id, key in blob_keys.items():
        archive = b"".join([chunk async for chunk in blobs.get(key)])
        await uninterrupted(functools.partial(unpack, archive, chrome.folder / _FOLDER / extension_id))
    for extension_id in blob_keys:
        try:
            await chrome.cdp.browser.send(
                "Extensions.loadUnpacked", {"path": str(chrome.sandbox.root / _FOLDER / extension_id)}
            )
        except CdpClosed:
            raise
        except CdpError as error:
            message = f"Chrome refused the extension {extension_id}: {error.reason[:300]}"
            raise INVALID_REQUEST(message, param="extensionIds") from None
