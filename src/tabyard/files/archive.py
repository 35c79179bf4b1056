"""Streams a folder as a zip archive, which is made while it is sent."""

import asyncio
import stat
import zipfile
from collections.abc import AsyncGenerator

from tabyard.files.folders import Folder
from tabyard.files.service import Files


class _Outbox:
    """A file that cannot seek, which makes `zipfile` put each size after its entry."""

    def __init__(self) -> None:
        self._written: list[bytes] = []

    def write(self, data: bytes, /) -> int:
        self._written.append(data)
        return len(data)

    def flush(self) -> None:
        pass

    def close(self) -> None:
        pass

    def take(self) -> bytes:
        written, self._written = self._written, []
        return b"".join(written)


async def zipped(files: Files, folder: Folder) -> AsyncGenerator[bytes]:
    outbox = _Outbox()
    with zipfile.ZipFile(outbox, "w") as archive:
        for path in sorted(file.path for file in await files.on(folder)):
            # An archive takes time to send, and its files may be replaced or deleted meanwhile.
            if (file := await files.at(folder, path)) is None:
                continue
            entry = zipfile.ZipInfo(file.path, file.modified_at.timetuple()[:6])
            entry.compress_type = zipfile.ZIP_DEFLATED
            entry.external_attr = (stat.S_IFREG | 0o644) << 16
            entry.file_size = file.size
            with archive.open(entry, "w") as contents:
                async for chunk in files.read(file):
                    await asyncio.to_thread(contents.write, chunk)
                    yield outbox.take()
    yield outbox.take()
