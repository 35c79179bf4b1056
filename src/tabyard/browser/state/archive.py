"""Packs and unpacks the files of a browser's folder. Everything here blocks."""

import contextlib
import os
import re
import stat
import tarfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from tabyard.browser.guarded_folder import GuardedFolder
from tabyard.core.progress import progressed
from tabyard.core.user_data import PROFILE, SITE_DATABASES, is_kept
from tabyard.store.archives import MAX_EXPANSION, MAX_FILES, too_large

_USER_DATA = PurePosixPath("profile")
_ORIGIN_FOLDER = re.compile(r"(https?)_([\w.-]+)_(\d+)(\.indexeddb\.leveldb)?")
Fingerprint = frozenset[tuple[PurePosixPath, int, int]]


def fingerprint(folder: Path) -> Fingerprint:
    """Changes when a site writes to a database."""
    return frozenset(
        (path, found.st_size, found.st_mtime_ns)
        for path, found in _kept_files(folder, user_data=False)
        # Chrome notes each use of a database in these.
        if not path.name.startswith(("QuotaManager", "LOG"))
    )


def origins_with_databases(folder: Path) -> set[str]:
    """Chrome names a folder after each origin that has IndexedDB, with 0 for the usual port."""
    entries = (folder / _USER_DATA / PROFILE / "IndexedDB").glob("*")
    names = filter(None, (_ORIGIN_FOLDER.fullmatch(entry.name) for entry in entries))
    return {f"{name[1]}://{name[2]}:{name[3]}".removesuffix(":0") for name in names}


def pack(folder: Path, target: IO[bytes], *, user_data: bool, max_bytes: int) -> None:
    """Write a tar. The browser must be still."""
    files = dict(_kept_files(folder, user_data=user_data))
    if len(files) > MAX_FILES or sum(found.st_size for found in files.values()) > MAX_EXPANSION * max_bytes:
        raise too_large(max_bytes)
    guarded = GuardedFolder(folder)
    with tarfile.open(fileobj=target, mode="w") as tar:
        for path, found in files.items():
            entry = tarfile.TarInfo(str(path))
            # Chrome refuses to read an IndexedDB Blob whose file has another time than it recorded.
            entry.size, entry.mtime = found.st_size, found.st_mtime
            with guarded.open(_USER_DATA / path) as file:
                tar.addfile(entry, file)
            progressed()


def unpack(source: IO[bytes], folder: Path, *, cookies: bool = True) -> None:
    """Unpacks an archive into a browser's folder.

    It is for a browser that has shown no page yet, and so can have laid no link in the way.
    """
    with tarfile.open(fileobj=source, mode="r:") as tar:
        for entry in tar:
            path = PurePosixPath(entry.name)
            if entry.isreg() and ".." not in path.parts and is_kept(path, cookies=cookies):
                target = folder / _USER_DATA / path
                target.parent.mkdir(parents=True, exist_ok=True)
                tar.makefile(entry, str(target))
                os.utime(target, (entry.mtime, entry.mtime))
                progressed()


def _kept_files(folder: Path, *, user_data: bool) -> Iterator[tuple[PurePosixPath, os.stat_result]]:
    root = folder / _USER_DATA
    for top in [PROFILE] if user_data else [f"{PROFILE}/{part}" for part in SITE_DATABASES]:
        if (root / top).is_symlink():
            continue
        for parent, folders, names in os.walk(root / top):
            above = PurePosixPath(parent).relative_to(root)
            folders[:] = [name for name in folders if is_kept(above / name)]
            for name in names:
                with contextlib.suppress(FileNotFoundError):
                    found = (root / above / name).lstat()
                    if stat.S_ISREG(found.st_mode) and is_kept(above / name):
                        yield above / name, found
