"""Rewrites an uploaded archive of Chrome's user data as one of our own. Everything here blocks."""

import errno
import os
import tarfile
import time
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import IO

from tabyard.core.errors import INVALID_REQUEST, TOO_LARGE, TabyardError
from tabyard.core.settings import MB
from tabyard.core.user_data import PROFILE, is_kept
from tabyard.profiles.keyring_cookies import MAX_BYTES, keyring_cookies
from tabyard.profiles.layout import NoSingleProfile, profile_folder
from tabyard.store.archives import MAX_EXPANSION, MAX_FILES
from tabyard.store.upload_formats import DAMAGED, Entry, IndexTooLarge, entries_of

_PARAM = "userDataDir"
_COOKIE_FILES = (f"{PROFILE}/Cookies", f"{PROFILE}/Network/Cookies")
_OUR_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EIO)


def repack(upload: IO[bytes], target: IO[bytes], max_bytes: int) -> None:
    """Keep one profile's regular files, without caches, wherever in the archive that profile is."""
    try:
        with entries_of(upload) as listed, tarfile.open(fileobj=target, mode="w") as tar:
            for path, entry in _kept(list(_within_limits(listed, max_bytes))).items():
                _copy(entry, path, tar)
    except NoSingleProfile as problem:
        raise _refusal(str(problem)) from None
    except IndexTooLarge:
        raise _too_large(max_bytes) from None
    except DAMAGED as error:
        if isinstance(error, OSError) and error.errno in _OUR_DISK:
            raise
        raise _refusal("is not a whole tar, tar.gz or plain zip archive, or has a password") from None


def upload_warnings(upload: IO[bytes], max_bytes: int) -> list[str]:
    """What will not work here, of an archive that `repack` has taken."""
    upload.seek(0)
    with entries_of(upload) as listed:
        kept = _kept(list(_within_limits(listed, max_bytes))).items()
        found = (entry for path, entry in kept if str(path) in _COOKIE_FILES and entry.size <= MAX_BYTES)
        locked = sum(keyring_cookies(file.read()) for entry in found if (file := entry.open()))
    if not locked:
        return []
    advice = "Export them from that browser, and import them into a site profile."
    return [f"Cookies that need their own machine's keyring will not carry over: {locked}. {advice}"]


def _within_limits(entries: Iterator[Entry], max_bytes: int) -> Iterator[Entry]:
    room = MAX_EXPANSION * max_bytes
    for count, entry in enumerate(entries):
        room -= entry.size
        if room < 0 or count >= MAX_FILES:
            raise _too_large(max_bytes)
        path = entry.path
        if path.is_absolute() or ".." in path.parts:
            raise _refusal(f"has a path that leads outside it: {_quoted(path)}")
        name = os.fsencode(path)
        too_long = len(name) > 1024 or len(path.parts) > 32 or max(map(len, name.split(b"/"))) > 255
        if too_long or b"\0" in name:
            raise _refusal(f"has a path that is too long, or that no file can have: {_quoted(path)}")
        if path.parts and "__MACOSX" not in path.parts and not path.name.startswith("._"):
            yield entry


def _kept(entries: list[Entry]) -> dict[PurePosixPath, Entry]:
    """In the archive's own order, because each step back in a gzip stream starts it over."""
    root = profile_folder(entry.path for entry in entries)
    kept: dict[PurePosixPath, Entry] = {}
    for entry in entries:
        if root in entry.path.parents:
            path = PROFILE / entry.path.relative_to(root)
            if is_kept(path, cookies=True):
                kept.pop(path, None)
                kept[path] = entry
    if clash := next((path for path in kept if not kept.keys().isdisjoint(path.parents)), None):
        raise _refusal(f"has a file or a link where {_quoted(clash)} needs a folder")
    return kept


def _copy(entry: Entry, path: PurePosixPath, tar: tarfile.TarFile) -> None:
    # Leaving a link out could leave the sign-in out with it.
    if (data := entry.open()) is None:
        raise _refusal(f"has a link or a device at {_quoted(entry.path)}. Archive the file itself")
    copy = tarfile.TarInfo(str(path))
    copy.size, copy.mtime = entry.size, int(max(0, min(entry.modified, time.time())))
    with data:
        tar.addfile(copy, data)


def _quoted(path: PurePosixPath) -> str:
    return repr(str(path)[:200])


def _too_large(max_bytes: int) -> TabyardError:
    limits = f"{MAX_EXPANSION * max_bytes // MB} MB or {MAX_FILES} files"
    return TOO_LARGE(f"{_PARAM} unpacks to more than {limits}. Leave out the caches.", param=_PARAM)


def _refusal(problem: str) -> TabyardError:
    return INVALID_REQUEST(f"{_PARAM} {problem}.", param=_PARAM)
