"""Keeps a reserve on the data's disks for saving logins, and turns a full disk into a temporary refusal."""

import asyncio
import contextlib
import errno
import math
import shutil
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path

import structlog

from tabyard.core.errors import STORE_UNAVAILABLE, TabyardError
from tabyard.core.settings import MB, Settings

log = structlog.get_logger()

_SMALL_BYTES = 4 * MB

_may_use_reserve = ContextVar("may_use_reserve", default=False)


class DiskFull(TabyardError):
    def __init__(self) -> None:
        super().__init__(STORE_UNAVAILABLE, "The server's disk has no room.", retry_after=30)


class Disk:
    """The folders of SQLite and of the blobs. A server with PostgreSQL and a bucket has neither."""

    def __init__(self, settings: Settings) -> None:
        self.is_low = False
        """At the last look."""
        self._reserve = settings.min_free_disk_mb * MB
        database = None if settings.database_url else settings.data_dir
        self._folders = [folder for folder in (database, settings.blob_folder) if folder]

    async def look(self) -> bool:
        """Answers whether one of them is under its reserve."""
        was_low = self.is_low
        free = await asyncio.to_thread(free_bytes, *self._folders) if self._folders else math.inf
        self.is_low = free < self._reserve
        if self.is_low and not was_low:
            log.error(
                "the disk is under its reserve, so new work is refused",
                free_mb=free // MB,
                setting="--min-free-disk-mb",
            )
        return self.is_low

    async def require_room(self) -> None:
        if await self.look():
            raise DiskFull


def free_bytes(*folders: Path) -> int:
    """On the fullest of their disks. A folder need not exist yet."""
    existing = (next(filter(Path.exists, (each, *each.absolute().parents))) for each in folders)
    return min(shutil.disk_usage(folder).free for folder in existing)


def must_stay_free(reserve: int, size: int) -> int:
    """What a blob of this size has to leave of the reserve, if it is written now.

    The database always gets the last of it. Before that comes room for small blobs, so that one browser's
    large archive cannot cost another its cookies.
    """
    if not _may_use_reserve.get():
        return reserve
    return min(reserve // 10, 8 * MB) if size <= _SMALL_BYTES else min(reserve // 4, 24 * MB)


@contextlib.contextmanager
def using_reserve() -> Iterator[None]:
    """Blobs that are written in this block may use the reserve."""
    token = _may_use_reserve.set(True)
    try:
        yield
    finally:
        _may_use_reserve.reset(token)


@contextlib.contextmanager
def refusing_when_full() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        log.warning("a disk is full", cause=str(error))
        raise DiskFull from error
