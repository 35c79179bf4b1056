"""Checks and cleans the paths of session and project files.

A *path* is relative, like `reports/may.pdf`. A session's files are reported with `/files/` before that.
"""

import re
import unicodedata
from pathlib import PurePosixPath

from tabyard.core.errors import INVALID_REQUEST

SESSION_PREFIX = "/files/"
MAX_NAME_BYTES = 255
MAX_PATH_BYTES = 768  # With the browser's folder before it, this stays under macOS's 1,024.
_NUMBER_BYTES = 12
_FORBIDDEN = re.compile(r"[\x00-\x1f\x7f-\x9f\\\ud800-\udfff]")
_DIRECTION_MARKS = re.compile(r"[\u202a-\u202e\u2066-\u2069]")  # They can disguise an extension.
_DRIVE = re.compile(r"[A-Za-z]:")


def clean_path(text: str, param: str = "path") -> str:
    """The one spelling of a path that a caller gave. A path that could lead elsewhere is refused."""
    text = unicodedata.normalize("NFC", text).removeprefix(SESSION_PREFIX)
    names = [name for name in text.split("/") if name not in ("", ".")]
    path = "/".join(names)
    if not names:
        problem = "must name a file"
    elif _FORBIDDEN.search(path):
        problem = "cannot hold a backslash or a control character; separate folders with /"
    elif ".." in names or _DRIVE.fullmatch(names[0]):
        problem = "must stay inside the file store, so it cannot hold .. or a drive letter"
    elif len(path.encode()) > MAX_PATH_BYTES or any(len(name.encode()) > MAX_NAME_BYTES for name in names):
        problem = f"can be {MAX_PATH_BYTES} bytes long at most, and each name in it {MAX_NAME_BYTES}"
    else:
        return path
    raise INVALID_REQUEST(f"{param} {problem}.", param=param)


def safe_name(suggestion: str, fallback: str) -> str:
    """A usable name for a file whose source suggests one, short enough to be numbered."""
    name = re.split(r"[/\\]", unicodedata.normalize("NFC", suggestion))[-1]
    name = _FORBIDDEN.sub("_", _DIRECTION_MARKS.sub("", name)).strip()
    stem, extension = _split(name)
    room = MAX_NAME_BYTES - _NUMBER_BYTES - len(extension.encode())
    name = unicodedata.normalize("NFC", stem.encode()[:room].decode(errors="ignore") + extension)
    return name if name.strip(".") and not _DRIVE.fullmatch(name) else fallback


def numbered(name: str, number: int) -> str:
    """Adds a number to a file's name. It gives `report (2).pdf`, as browsers name a second copy."""
    stem, extension = _split(name)
    return f"{stem} ({number}){extension}"


def folders_of(path: str) -> list[str]:
    return [str(folder) for folder in PurePosixPath(path).parents[:-1]]


def _split(name: str) -> tuple[str, str]:
    found = re.search(r"(?<=.)(\.tar)?\.\w{1,16}\Z", name)
    return (name[: found.start()], found[0]) if found else (name, "")
