"""Finds the profile's folder among the files of Chrome's user data."""

from collections.abc import Iterable
from pathlib import PurePosixPath

from tabyard.core.user_data import PROFILE

LANDMARKS = ("Preferences", "Cookies", "Local Storage", "LocalStorage", "IndexedDB")


class NoSingleProfile(Exception):
    """Its text finishes a sentence that starts with the name of the archive or folder."""


def profile_folder(paths: Iterable[PurePosixPath]) -> PurePosixPath:
    """The only profile, or else `Default`, which is the one that Chrome opens."""
    found = {
        PurePosixPath(*path.parts[:depth])
        for path in paths
        for depth, part in enumerate(path.parts)
        if part in LANDMARKS
    }
    # Newer versions keep the cookies in a folder of the profile.
    found = {folder.parent if folder.name == "Network" else folder for folder in found}
    outermost = sorted(folder for folder in found if found.isdisjoint(folder.parents))
    own = [folder for folder in outermost if folder.name not in ("Guest Profile", "System Profile")]
    candidates = [folder for folder in own if folder.name == PROFILE] or own
    if not candidates:
        raise NoSingleProfile(f"holds no Chrome profile: no folder has any of {', '.join(LANDMARKS)}")
    if len(candidates) > 1:
        names = ", ".join(repr(str(folder)[:80]) for folder in candidates[:5])
        raise NoSingleProfile(f"holds several profiles ({names}). Upload only the one that you want")
    return candidates[0]
