"""Decides which files of Chrome's user data are kept. Paths are relative to the user-data folder."""

from pathlib import PurePosixPath

PROFILE = "Default"
SITE_DATABASES = ("IndexedDB", "WebStorage", "File System")
"""What a browser that is already running still takes from its folder, as long as it has shown no page."""
SQLITE_LOCAL_STORAGE = f"{PROFILE}/LocalStorage"
"""Newer versions of Chrome may keep localStorage here, in place of the LevelDB in `Local Storage`."""

_LEFT_OUT = frozenset(
    {
        "blob_storage",
        "Extension Rules",
        "Extension Scripts",
        "Extension State",
        "Extensions",
        "Secure Preferences",
        "Service Worker",
        "Session Storage",
        "Sessions",
        "SessionStorage",
        "SessionStorage-wal",
        "Sessions_Encrypted",
        "Shared Dictionary",
    }
)
_COOKIES = ("Cookies", "Cookies-journal", "Cookies-wal")


def is_kept(path: PurePosixPath, *, cookies: bool = False) -> bool:
    """Whether a file, or anything in a folder, belongs in an archive. Caches and locks never do."""
    match path.parts:
        case (top,):
            return top == PROFILE
        case (top, "WebStorage", _, "CacheStorage", *_):
            return False
        case (top, part, *_) if top == PROFILE and part in SITE_DATABASES:
            return True
        case (top, part, *_) if top == PROFILE:
            return not (part in _LEFT_OUT or "Cache" in part or (path.name in _COOKIES and not cookies))
    return False
