"""The summary, and its stored form: gzipped JSON."""

import asyncio
import dataclasses
import io
import json
from dataclasses import dataclass, field

from tabyard.cdp import Json
from tabyard.core.context import Items
from tabyard.store.archives import load_compressed, store_compressed
from tabyard.store.blobs import Blobs
from tabyard.store.sealing import DATA_DAMAGED

_FORMAT = 1
Areas = dict[str, Items]
"""Web storage by Chrome's storage key, which is an origin with the partition that it is in."""


@dataclass(frozen=True)
class SavedTab:
    url: str
    active: bool
    session_storage: Areas = field(repr=False)


@dataclass(frozen=True, repr=False)
class Summary:
    cookies: list[Json] = field(default_factory=list)
    local_storage: Areas = field(default_factory=dict)
    """An empty area overrides whatever the archive holds for it."""
    tabs: list[SavedTab] = field(default_factory=list)
    refs_issued: int = 0


async def store_summary(blobs: Blobs, key: str, summary: Summary, max_bytes: int) -> int:
    def encode() -> bytes:
        return json.dumps({"format": _FORMAT, **dataclasses.asdict(summary)}, separators=(",", ":")).encode()

    return await store_compressed(blobs, key, io.BytesIO(await asyncio.to_thread(encode)), max_bytes)


async def load_summary(blobs: Blobs, key: str) -> Summary:
    text = io.BytesIO()
    await load_compressed(blobs, key, text)
    stored = await asyncio.to_thread(json.load, text)
    if stored["format"] != _FORMAT:
        raise DATA_DAMAGED("This state was saved by a newer Tabyard. Upgrade Tabyard to use it.")
    tabs = [SavedTab(**tab) for tab in stored["tabs"]]
    return Summary(stored["cookies"], stored["local_storage"], tabs, stored["refs_issued"])
