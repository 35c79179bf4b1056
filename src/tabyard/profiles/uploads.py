"""Rewrites an uploaded archive of Chrome's user data as one of our own. Everything here blocks."""

import contextlib
import lzma
import stat
import tarfile
import time
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import IO

from tabyard.core.errors import INVALID_REQUEST, TOO_LARGE, TabyardError
from tabyard.core.settings import MB
from tabyard.core.user_data import PROFILE, is_kept
from tabyard.store.archives import MAX_EXPANSION, MAX_FILES

_LANDMARKS = ("Preferences", "Cookies", "Local Storage", "IndexedDB")
_UNREADABLE = (
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    RuntimeError,
    OSError,
)
_PARAM = "userDataDir"


@dataclass(frozen=True)
class _Entry:
    path: PurePosixPath
    size: int
    modified: float
    open: Callable[[], IO[bytes] | None]
    """Gives None for a link or a device."""


def repack(upload: IO[bytes], target: IO[bytes], max_bytes: int) -> None:
    """Keep one profile's regular files, without caches, wherever in the archive that profile is."""
    try:
        with _entries(upload) as listed, tarfile.open(fileobj=target, mode="w") as tar:
            entries = list(_within_limits(listed, max_bytes))
            root = _profile_folder(entries)
            kept = {PROFILE / e.path.relative_to(root): e for e in entries if root in e.path.parents}
            if clash := next((path for path in kept if not kept.keys().isdisjoint(path.parents)), None):
                raise _refusal(f"has a file where {str(clash)[:200]} needs a folder")
            for path, entry in kept.items():
                if is_kept(path, cookies=True) and (data := entry.open()):
                    copy = tarfile.TarInfo(str(path))
                    copy.size, copy.mtime = entry.size, entry.modified
                    with data:
                        tar.addfile(copy, data)
    except _UNREADABLE:
        raise _refusal("is not a whole zip or tar archive, or has a password") from None


@contextlib.contextmanager
def _entries(upload: IO[bytes]) -> Iterator[Iterator[_Entry]]:
    upload.seek(0)
    is_zip = upload.read(2) == b"PK"
    upload.seek(0)
    if is_zip:
        with zipfile.ZipFile(upload) as zipped:
            yield (_zip_entry(zipped, info) for info in zipped.infolist() if not info.is_dir())
    else:
        with tarfile.open(fileobj=upload) as tar:
            yield (_tar_entry(tar, info) for info in tar)


def _zip_entry(zipped: zipfile.ZipFile, info: zipfile.ZipInfo) -> _Entry:
    is_link = stat.S_ISLNK(info.external_attr >> 16)
    modified = time.mktime((*info.date_time, 0, 0, -1))
    path = PurePosixPath(info.filename.replace("\\", "/"))  # As some Windows programs write it.
    return _Entry(path, info.file_size, modified, lambda: None if is_link else zipped.open(info))


def _tar_entry(tar: tarfile.TarFile, info: tarfile.TarInfo) -> _Entry:
    path = PurePosixPath("" if info.isdir() else info.name)
    return _Entry(path, info.size, info.mtime, lambda: tar.extractfile(info) if info.isreg() else None)


def _within_limits(entries: Iterator[_Entry], max_bytes: int) -> Iterator[_Entry]:
    room = MAX_EXPANSION * max_bytes
    for count, entry in enumerate(entries):
        room -= entry.size
        if room < 0 or count >= MAX_FILES:
            limits = f"{MAX_EXPANSION * max_bytes // MB} MB or {MAX_FILES} files"
            raise TOO_LARGE(f"{_PARAM} unpacks to more than {limits}. Leave out the caches.", param=_PARAM)
        if entry.path.is_absolute() or ".." in entry.path.parts:
            raise _refusal(f"has a path that leads outside it: {str(entry.path)[:200]!r}")
        if len(entry.path.parts) > 32 or any(len(part) > 200 for part in entry.path.parts):
            raise _refusal("has a path that is too long")
        if entry.path.parts and "__MACOSX" not in entry.path.parts and not entry.path.name.startswith("._"):
            yield entry


def _profile_folder(entries: list[_Entry]) -> PurePosixPath:
    found = {
        PurePosixPath(*entry.path.parts[:depth])
        for entry in entries
        for depth, part in enumerate(entry.path.parts)
        if part in _LANDMARKS
    }
    # Newer versions keep the cookies in a folder of the profile.
    found = {folder.parent if folder.name == "Network" else folder for folder in found}
    outermost = sorted(folder for folder in found if found.isdisjoint(folder.parents))
    own = [folder for folder in outermost if folder.name not in ("Guest Profile", "System Profile")]
    candidates = [folder for folder in own if folder.name == PROFILE] or own
    if not candidates:
        raise _refusal(f"holds no Chrome profile: no folder has any of {', '.join(_LANDMARKS)}")
    if len(candidates) > 1:
        names = ", ".join(str(folder)[:80] for folder in candidates[:5])
        raise _refusal(f"holds several profiles ({names}). Archive the one that you want")
    return candidates[0]


def _refusal(problem: str) -> TabyardError:
    return INVALID_REQUEST(f"{_PARAM} {problem}.", param=_PARAM)
