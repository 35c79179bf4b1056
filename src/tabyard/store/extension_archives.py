"""Checks and unpacks a Chrome extension that a stranger has packed. Everything here blocks."""

import contextlib
import io
import itertools
import json
import re
import shutil
import struct
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any

from tabyard.core.errors import INVALID_REQUEST, TOO_LARGE, TabyardError
from tabyard.core.paths import clean_path, folders_of
from tabyard.core.settings import MB
from tabyard.store.upload_formats import DAMAGED, Entry, IndexTooLarge, entries_of

MAX_ARCHIVE_BYTES = 100 * MB
MAX_UNPACKED_BYTES = 300 * MB
MAX_FILES = 20_000
_MANIFEST = "manifest.json"
_LEFT_BY_PACKERS = ("__MACOSX", "_metadata", ".DS_Store")  # Chrome refuses a name that begins with "_".
_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*+"?)|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)


def checked_name(archive: bytes) -> str:
    """The extension's name, once all of the archive has been read."""
    with _files(archive) as files:
        for entry in files.values():
            with _opened(entry) as file:
                while file.read(MB):
                    pass
        manifest = _json(files, _MANIFEST)
        if manifest.get("manifest_version") != 3:
            raise _refusal("must have manifest_version 3, since Chrome runs no other")
        if not all(isinstance(manifest.get(field), str) and manifest[field] for field in ("name", "version")):
            raise _refusal(f"needs a name and a version in its {_MANIFEST}")
        name, messages = manifest["name"], f"_locales/{manifest.get('default_locale')}/messages.json"
        if (key := re.fullmatch(r"__MSG_(\w+)__", name)) and messages in files:
            found = {each.lower(): text for each, text in _json(files, messages).items()}.get(key[1].lower())
            name = str(found.get("message", name)) if isinstance(found, dict) else name
        return "".join(filter(str.isprintable, name))[:200]


def unpack(archive: bytes, folder: Path) -> None:
    with _files(archive) as files:
        for path, entry in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            with _opened(entry) as source, (folder / path).open("xb") as target:
                shutil.copyfileobj(source, target)


@contextlib.contextmanager
def _files(archive: bytes) -> Iterator[dict[str, Entry]]:
    """By their paths from the manifest's folder, which a person often zips along with it."""
    with contextlib.ExitStack() as stack:
        with _as_refusal():
            entries = stack.enter_context(entries_of(io.BytesIO(_without_signature(archive))))
            listed = list(itertools.islice((each for each in entries if each.path.name), MAX_FILES + 1))
        if len(listed) > MAX_FILES or sum(each.size for each in listed) > MAX_UNPACKED_BYTES:
            limit = f"{MAX_FILES:,} files and {MAX_UNPACKED_BYTES // MB} MB"
            raise TOO_LARGE(f"An extension can unpack to {limit} at most.", param="file")
        kept = {
            PurePosixPath(clean_path(str(each.path), "file")): each
            for each in listed
            if set(each.path.parts).isdisjoint(_LEFT_BY_PACKERS)
        }
        roots = sorted(
            (path.parent for path in kept if path.name == _MANIFEST), key=lambda root: len(root.parts)
        )
        if not roots or len(roots[0].parts) > 1:
            raise _refusal(f"has no {_MANIFEST} at its top")
        files = {
            str(path.relative_to(roots[0])): each for path, each in kept.items() if roots[0] in path.parents
        }
        if any(folder in files for path in files for folder in folders_of(path)):
            raise _refusal("has a file and a folder of the same name")
        yield files


def _without_signature(archive: bytes) -> bytes:
    if not archive.startswith(b"Cr24"):
        return archive
    version, first, second = struct.unpack_from("<3I", archive, 4)
    return archive[16 + first + second if version == 2 else 12 + first :]


@contextlib.contextmanager
def _opened(entry: Entry) -> Iterator[IO[bytes]]:
    with _as_refusal():
        if (file := entry.open()) is None:
            raise _refusal("cannot hold a link or a device")
        with file:
            yield file


def _json(files: dict[str, Entry], path: str) -> dict[str, Any]:
    """Chrome allows comments in these."""
    with _opened(files[path]) as file:
        text = file.read(MB).decode("utf-8-sig", "replace")
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(_STRING_OR_COMMENT.sub(r"\1", text), strict=False), dict):
            return value
    raise _refusal(f"has a {path} that is not a JSON object")


@contextlib.contextmanager
def _as_refusal() -> Iterator[None]:
    try:
        yield
    except (*DAMAGED, IndexTooLarge) as error:
        if isinstance(error, OSError) and error.errno:  # Our own disk's.
            raise
        raise _refusal("is not a zip or a crx, or is damaged") from None


def _refusal(problem: str) -> TabyardError:
    return INVALID_REQUEST(f"The extension {problem}.", param="file")
