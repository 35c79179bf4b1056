"""Stores and loads a saved state's summary, its cookies, storage and tabs, as gzipped JSON.

Each storage area is on a line of its own, so that a large summary is never in memory all at once.
"""

import asyncio
import json
import os
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import IO

from tabyard.cdp import Json
from tabyard.core.context import Items
from tabyard.core.progress import progressed
from tabyard.core.settings import MB
from tabyard.core.tasks import uninterrupted
from tabyard.store.archives import load_compressed, store_compressed
from tabyard.store.blobs import Blobs
from tabyard.store.sealing import DATA_DAMAGED

_FORMAT = 1
_IN_MEMORY_BYTES = MB
_encode = json.JSONEncoder(separators=(",", ":")).encode
Areas = Mapping[str, Items]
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
    secrets: list[str] = field(default_factory=list)
    """Those that were typed, which the tabs' addresses and storage may show again."""
    size: Json | None = None
    """The width and height to which an agent resized the tabs."""


async def store_summary(blobs: Blobs, key: str, summary: Summary, max_bytes: int) -> int:
    def write() -> None:
        for line in _lines(summary):
            text.write(f"{line}\n".encode())
            progressed()

    with tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES) as text:
        await uninterrupted(write)
        return await store_compressed(blobs, key, text, max_bytes)


async def load_summary(blobs: Blobs, key: str) -> Summary:
    with tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES) as text:
        await load_compressed(blobs, key, text)
        stored = await asyncio.to_thread(_parse, text)
    tabs = [SavedTab(**tab) for tab in stored["tabs"]]
    return Summary(
        stored["cookies"],
        stored["local_storage"],
        tabs,
        stored["refs_issued"],
        stored.get("secrets", []),
        stored.get("size"),
    )


def _lines(summary: Summary) -> Iterator[str]:
    """A line that ends with an opening brace is followed by that map's areas, which alone are indented."""
    plain = {name: value for name, value in vars(summary).items() if name not in ("local_storage", "tabs")}
    yield _encode({"format": _FORMAT, **plain})[:-1] + ',"local_storage":{'
    yield from _area_lines(summary.local_storage, with_empty=True)
    yield '},"tabs":['
    for index, tab in enumerate(summary.tabs):
        opening = _encode({"url": tab.url, "active": tab.active})[:-1]
        yield ("," if index else "") + opening + ',"session_storage":{'
        yield from _area_lines(tab.session_storage, with_empty=False)
        yield "}}"
    yield "]}"


def _area_lines(areas: Areas, *, with_empty: bool) -> Iterator[str]:
    comma = ""
    for key in areas:
        if (items := areas.get(key)) or (with_empty and items is not None):
            yield f" {comma}{_encode(key)}:{_encode(items)}"
            comma = ","


def _parse(text: IO[bytes]) -> Json:
    is_large = text.seek(0, os.SEEK_END) > _IN_MEMORY_BYTES
    text.seek(0)
    outline, maps = [], list[dict[str, tuple[int, int]]]()
    for line in text:
        if is_large and line.startswith(b" "):
            key, _ = _area(line)
            maps[-1][key] = text.tell() - len(line), len(line)
            progressed()
        else:
            outline.append(line)
            maps += [{}] if is_large and line.endswith(b"{\n") else []
    stored: Json = json.loads(b"".join(outline))
    if stored["format"] != _FORMAT:
        raise DATA_DAMAGED("This state was saved by a newer Tabyard. Upgrade Tabyard to use it.")
    holders = [(stored, "local_storage"), *((tab, "session_storage") for tab in stored["tabs"])]
    for (holder, name), places in zip(holders, maps, strict=False):  # Release 0.1.0 wrote a single line.
        holder[name] = _AreasInFile(text, places)
    return stored


def _area(line: bytes) -> tuple[str, Items]:
    area: tuple[str, Items] = json.loads(b"{%s}" % line.lstrip(b" ,")).popitem()
    return area


class _AreasInFile(Areas):
    """Reads each area when it is asked for. The file stays open for as long as this is in use."""

    def __init__(self, file: IO[bytes], places: dict[str, tuple[int, int]]) -> None:
        self._descriptor = os.dup(file.fileno())
        self._places = places
        weakref.finalize(self, os.close, self._descriptor)

    def __getitem__(self, key: str) -> Items:
        offset, length = self._places[key]
        return _area(os.pread(self._descriptor, length, offset))[1]

    def __contains__(self, key: object) -> bool:
        return key in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)
