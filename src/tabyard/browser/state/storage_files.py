"""Reads and adds to the files in which Chrome keeps localStorage. Everything here blocks.

Over CDP each origin costs a page load, so this is the only quick way to thousands of them. The layout is
Chrome's own affair: callers check the outcome in a page, and have a slower way to fall back on.
"""

import itertools
import os
import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

import structlog

from tabyard.browser.guarded_folder import GuardedFolder
from tabyard.browser.state import leveldb
from tabyard.core.context import Items
from tabyard.core.progress import progressed
from tabyard.core.settings import MB
from tabyard.core.user_data import PROFILE, SQLITE_LOCAL_STORAGE

log = structlog.get_logger()

_FOLDER = PurePosixPath("profile", PROFILE, "Local Storage", "leveldb")
_NUMBERED = re.compile(r"(\d{1,18})\.(log|ldb|sst)")
_VERSION: leveldb.Write = b"VERSION", b"1"
_MAX_INDEX_BYTES = 32 * MB
_BYTES_AN_ENTRY = 200
_SECONDS_FROM_1601_TO_1970 = 11_644_473_600


@dataclass
class StorageFiles:
    """What the files held when they were read. Chrome may be some seconds ahead of them."""

    folder: Path
    areas: dict[str, dict[bytes, int]] = field(default_factory=dict)
    """By storage key, the hash of each item's value."""
    last_sequence: int = 0
    last_number: int = 0

    def agree(self, key: str, items: Items) -> bool:
        hashes = {_encoded(name): hash(_encoded(value)) for name, value in items.items()}
        return hashes == self.areas.get(key, {})

    def add(self, areas: Iterable[tuple[str, Items, bool]]) -> None:
        """Each area comes with whether it replaces what is there. The browser must have shown no page."""
        (self.folder / _FOLDER).mkdir(parents=True, exist_ok=True)
        batches = itertools.chain([[_VERSION]], (list(self._writes(*area)) for area in areas))
        # LevelDB may give the next few numbers to tables of its own as it recovers.
        with GuardedFolder(self.folder).create(_FOLDER / f"{self.last_number + 1000:06}.log") as file:
            leveldb.write_log(file, self.last_sequence + 1, batches)

    def _writes(self, key: str, items: Items, replaces: bool) -> Iterator[leveldb.Write]:
        progressed()
        name, size = key.removesuffix("/").encode(), 0
        prefix = b"_" + name + b"\0"
        if replaces:
            yield from ((prefix + stale, None) for stale in self.areas.get(key, ()))
            yield b"META:" + name, None
        for item, value in items.items():
            stored_name, stored_value = _encoded(item), _encoded(value)
            size += len(stored_name) + len(stored_value)
            yield prefix + stored_name, stored_value
        if items:  # A protocol buffer of when the area changed, and its size.
            changed = int((time.time() + _SECONDS_FROM_1601_TO_1970) * 1e6)
            yield b"META:" + name, b"\x08" + leveldb.varint(changed) + b"\x10" + leveldb.varint(size)


def read_storage_files(folder: Path) -> StorageFiles | None:
    """None if they are not LevelDB's, hold too many items, or changed too much as they were read."""
    if (folder / "profile" / SQLITE_LOCAL_STORAGE).exists():
        return None
    files = StorageFiles(folder)
    latest: dict[bytes, tuple[int, int | None]] = {}
    room = _MAX_INDEX_BYTES
    try:
        for number, (sequence, key, value) in _entries(folder):
            if key not in latest and (room := room - len(key) - _BYTES_AN_ENTRY) < 0:
                raise ValueError("there are too many items")
            if key not in latest or sequence > latest[key][0]:
                latest[key] = sequence, None if value is None else hash(value)
            files.last_sequence = max(files.last_sequence, sequence)
            files.last_number = max(files.last_number, number)
    except (OSError, ValueError) as error:
        log.info("localStorage's files were not read", cause=repr(error))
        return None
    for key, (_, digest) in latest.items():
        if key.startswith(b"_") and digest is not None:
            name, _, item = key[1:].partition(b"\0")
            area = name.decode(errors="replace") + ("" if b"^" in name else "/")
            files.areas.setdefault(area, {})[item] = digest
    return files


def _entries(folder: Path) -> Iterator[tuple[int, leveldb.Entry]]:
    """Each with the number of its file."""
    for name in filter(None, [_NUMBERED.fullmatch(path.name) for path in (folder / _FOLDER).glob("*")]):
        with GuardedFolder(folder).open(_FOLDER / name[0]) as file:
            if (size := os.fstat(file.fileno()).st_size) > leveldb.MAX_BYTES:
                raise ValueError("a file is too large")
            data = file.read(size)
        read = leveldb.read_log if name[2] == "log" else leveldb.read_table
        yield from ((int(name[1]), entry) for entry in read(data))
        progressed()


def _encoded(text: str) -> bytes:
    try:
        return b"\1" + text.encode("latin-1")
    except UnicodeEncodeError:
        return b"\0" + text.encode("utf-16-le", "surrogatepass")
