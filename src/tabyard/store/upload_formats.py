"""Lists the files of a zip, tar or tar.gz that a stranger made. Everything here blocks."""

import contextlib
import gzip
import io
import math
import stat
import struct
import tarfile
import time
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import IO

from tabyard.core.settings import MB
from tabyard.store.archives import MAX_FILES

DAMAGED = (
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    EOFError,
    OSError,
    OverflowError,
    RuntimeError,
    ValueError,
)
_ZIP_INDEX_BYTES = 300 * MAX_FILES
_ZIP_INDEX_ENTRY = b"PK\x01\x02"
_TAR_HEADER_BYTES = 32 * 1024
_TAR_AVERAGE_HEADER_BYTES = 4096
_TAR_ATTRIBUTES = 10 * MAX_FILES
_TAR_PADDING_BYTES = 16 * MB


class IndexTooLarge(Exception):
    pass


@dataclass(frozen=True)
class Entry:
    path: PurePosixPath
    """Empty for a folder."""
    size: int
    modified: float
    open: Callable[[], IO[bytes] | None]
    """Gives None for a link or a device."""


class _Metered(io.BufferedIOBase):
    """Both libraries take a header of any declared size into memory, so reads are counted while they list."""

    def __init__(self, source: IO[bytes] | gzip.GzipFile, room: float) -> None:
        self._source = source
        self.room = room

    def read(self, size: int | None = -1) -> bytes:
        if size is not None and size > self.room:
            raise IndexTooLarge
        data = self._source.read(MB if size is None or size < 0 else size)
        self.room -= len(data)
        # zipfile makes an object of every entry in the index before any can be counted.
        if self.room < math.inf and data.count(_ZIP_INDEX_ENTRY) > MAX_FILES:
            raise IndexTooLarge
        return data

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._source.seek(offset, whence)

    def seekable(self) -> bool:
        return True


@contextlib.contextmanager
def entries_of(upload: IO[bytes]) -> Iterator[Iterator[Entry]]:
    """List to the end before opening any entry."""
    upload.seek(0)
    magic = upload.read(4)
    upload.seek(0)
    if magic in (b"PK\x03\x04", b"PK\x05\x06"):
        source = _Metered(upload, _ZIP_INDEX_BYTES)
        with zipfile.ZipFile(source) as zipped:
            source.room = math.inf
            yield (_zip_entry(zipped, info) for info in zipped.infolist())
    else:
        plain = gzip.GzipFile(fileobj=upload, mode="rb") if magic.startswith(b"\x1f\x8b") else upload
        source = _Metered(plain, _TAR_HEADER_BYTES)
        with tarfile.TarFile(fileobj=source) as tar:
            yield _tar_entries(tar, source)


def _zip_entry(zipped: zipfile.ZipFile, info: zipfile.ZipInfo) -> Entry:
    # zipfile expands the other methods without a bound.
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise zipfile.BadZipFile
    name = info.filename.replace("\\", "/")  # As some Windows programs write it.
    is_link = stat.S_ISLNK(info.external_attr >> 16)
    modified = time.mktime((*info.date_time, 0, 0, -1))
    path = PurePosixPath("" if name.endswith("/") else name)
    return Entry(path, info.file_size, modified, lambda: None if is_link else zipped.open(info))


def _tar_entries(tar: tarfile.TarFile, source: _Metered) -> Iterator[Entry]:
    attributes = 0
    for info in tar:
        if info.size < 0:
            raise tarfile.ReadError
        # tarfile keeps all that it has listed, with a copy of the archive's global attributes in each entry.
        attributes += len(info.pax_headers) + len(info.sparse or ())
        if attributes > _TAR_ATTRIBUTES:
            raise IndexTooLarge
        info.pax_headers, info.linkname, info.uname, info.gname = {}, "", "", ""
        source.room = min(source.room + _TAR_AVERAGE_HEADER_BYTES, _TAR_HEADER_BYTES)
        yield _tar_entry(tar, info)
    # tarfile takes a cut or garbled header for the end, and gzip checks its sum only after the last byte.
    source.room = _TAR_PADDING_BYTES
    source.seek(tar.offset)
    if source.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
        raise tarfile.ReadError
    while source.read(MB):
        pass
    source.room = math.inf


def _tar_entry(tar: tarfile.TarFile, info: tarfile.TarInfo) -> Entry:
    path = PurePosixPath("" if info.isdir() else info.name)
    return Entry(path, info.size, info.mtime, lambda: tar.extractfile(info) if info.isreg() else None)
