"""Moves files between this machine and a session, within the folders that the user allowed.

Only this process reads a local path. The server is sent contents, and is never told where they lie.
"""

import hashlib
import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tabyard.accounts.callers import FORBIDDEN
from tabyard.cli.output import Mistake
from tabyard.client import Transport
from tabyard.core.errors import INVALID_REQUEST
from tabyard.core.paths import SESSION_PREFIX, numbered, safe_name

_MOST_FILES = 1000


class LocalFiles:
    def __init__(self, folders: Sequence[Path]) -> None:
        self.folders = [each.expanduser().resolve() for each in folders]
        if missing := [each for each in self.folders if not each.is_dir()]:
            raise Mistake(f"--allow-folder {missing[0]} is not a folder.")

    def with_uploads_sent(self, server: Transport, session_id: str, actions: list[Any]) -> list[Any]:
        """The actions, with each local path replaced by that of a copy in the session."""
        uploads = [each for each in actions if _is_upload(each)]
        found = {
            path: self._files_at(path) for each in uploads for path in each["files"] if self._is_local(path)
        }
        copies = {path: _send(server, session_id, files) for path, files in found.items()}
        return [
            each | {"files": [copies.get(path, path) for path in each["files"]]} if _is_upload(each) else each
            for each in actions
        ]

    def destination(self, save_to: object) -> Path:
        """Checks where a download should go: a new file, or a folder."""
        if not isinstance(save_to, str):
            raise INVALID_REQUEST("save_to should be a path.")
        target = self._allowed(save_to)
        if save_to.endswith("/"):
            target.mkdir(parents=True, exist_ok=True)
        elif target.exists() and not target.is_dir():
            raise INVALID_REQUEST(
                f"{save_to} exists, and is never overwritten. Give a new name, or a folder."
            )
        return target

    def save(self, server: Transport, session_id: str, path: str, destination: Path) -> Path:
        relative = path.removeprefix(SESSION_PREFIX)
        if destination.is_dir():
            name = safe_name(relative, "download")
            places = (destination / (numbered(name, copy) if copy else name) for copy in itertools.count())
            destination = next(each for each in places if not os.path.lexists(each))
        destination.parent.mkdir(parents=True, exist_ok=True)
        with destination.open("xb") as file:  # This follows no link, and replaces nothing.
            try:
                server.download(f"{_files_route(session_id)}/{quote(relative)}", file)
            except BaseException:
                destination.unlink()
                raise
        return destination

    def _is_local(self, path: str) -> bool:
        if path.startswith(SESSION_PREFIX):
            return any(Path(path).is_relative_to(each) for each in self.folders) and os.path.lexists(path)
        return path.startswith(("/", "~/"))

    def _allowed(self, text: str) -> Path:
        """Where a path really leads, through any links and `..`."""
        if not text.startswith(("/", "~/")) or "\0" in text:
            raise INVALID_REQUEST(f"A local path should be whole, like /home/ada/cv.pdf. {self._rule()}")
        real = Path(os.path.realpath(Path(text).expanduser()))
        if not any(real.is_relative_to(each) for each in self.folders):
            raise FORBIDDEN(f"{text} does not lead to an allowed folder. {self._rule()}")
        return real

    def _rule(self) -> str:
        if self.folders:
            return f"The user has allowed {', '.join(map(str, self.folders))}."
        return "None is allowed. The user can start tabyard with --allow-folder DIR."

    def _files_at(self, text: str) -> dict[str, Path]:
        """A file, or all in a folder, each by the name that the page should see."""
        real, top = self._allowed(text), Path(os.path.normpath(text)).name
        paths = list(itertools.islice(_walk(real), _MOST_FILES + 1)) if real.is_dir() else [real]
        if not 1 <= len(paths) <= _MOST_FILES:
            raise INVALID_REQUEST(f"The folder {text} should hold 1 to {_MOST_FILES:,} files.")
        files = {(top / each.relative_to(real)).as_posix(): self._allowed(str(each)) for each in paths}
        for each in files.values():
            if not each.is_file():
                problem = "is not an ordinary file" if each.exists() else "does not exist"
                raise INVALID_REQUEST(f"{each} {problem}.")
        return files


def _is_upload(action: object) -> bool:
    files = action.get("files") if isinstance(action, dict) and action.get("type") == "upload" else None
    return isinstance(files, list) and all(isinstance(each, str) for each in files)


def _walk(folder: Path) -> Iterator[Path]:
    for each in sorted(folder.iterdir()):
        if each.is_dir() and not each.is_symlink():
            yield from _walk(each)
        else:
            yield each


def _send(server: Transport, session_id: str, files: dict[str, Path]) -> str:
    # The folder is named after what is sent, so no other file is replaced, and a repeat is the same call.
    versions = [(name, path, path.stat().st_size, path.stat().st_mtime_ns) for name, path in files.items()]
    folder = f"local-{hashlib.sha256(repr(versions).encode()).hexdigest()[:8]}"
    for name, path in files.items():
        with path.open("rb") as file:
            server.upload("POST", _files_route(session_id), {"path": f"{folder}/{name}"}, {"file": file})
    return f"{SESSION_PREFIX}{folder}/{next(iter(files)).partition('/')[0]}"


def _files_route(session_id: str) -> str:
    return f"/v1/sessions/{quote(session_id, safe='')}/files"
