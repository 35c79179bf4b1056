"""Carries files between this machine and a session. Everything here blocks."""

import hashlib
import itertools
import re
import tempfile
import threading
from pathlib import Path

from tabyard.client._transport import Transport
from tabyard.client._wire import ApiError

MAX_FOLDER_FILES = 1000
_SESSIONS_OWN = "/files/"
_UNSAFE = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|\ud800-\udfff]')
_MAX_NAME_BYTES = 200


class SessionFiles:
    def __init__(self, server: Transport, session_id: str) -> None:
        self._server = server
        self._path = f"/v1/sessions/{session_id}"
        self._sent: dict[str, tuple[int, int]] = {}
        self._naming = threading.Lock()

    def send(self, given: str) -> str:
        """Answers the path by which the session knows a local file or folder."""
        local = Path(given).absolute()
        if given.startswith(_SESSIONS_OWN) and not local.exists():
            return given
        # Files of one name from two folders must not replace each other.
        remote = f"local/{hashlib.sha256(bytes(local.parent)).hexdigest()[:8]}/{local.name}"
        if not local.is_dir():
            self._send_file(local, remote)
            return _SESSIONS_OWN + remote
        files = list(itertools.islice(filter(Path.is_file, local.rglob("*")), MAX_FOLDER_FILES + 1))
        if not 0 < len(files) <= MAX_FOLDER_FILES:
            raise ApiError(f"{local} must hold from 1 to {MAX_FOLDER_FILES} files.")
        # A folder that has lost a file must not show the earlier copy.
        names = hashlib.sha256(b"\0".join(sorted(map(bytes, files)))).hexdigest()[:8]
        remote = f"local/{names}/{local.name}"
        for file in files:
            self._send_file(file, f"{remote}/{file.relative_to(local).as_posix()}")
        return _SESSIONS_OWN + remote

    def fetch(self, guid: str, folder: Path, name: str) -> Path:
        """Saves a download, whole or not at all. The name is the page's, and so cannot leave the folder."""
        name = (
            _UNSAFE.sub("_", name).strip(". ").encode()[-_MAX_NAME_BYTES:].decode(errors="ignore")
            or "download"
        )
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".") as drafts:
            draft = Path(drafts, "part.crdownload")
            with draft.open("wb") as file:
                self._server.download(f"{self._path}/downloads/{_UNSAFE.sub('_', guid)}", file)
            stem, suffix = Path(name).stem, Path(name).suffix
            names = itertools.chain([name], (f"{stem} ({number}){suffix}" for number in itertools.count(1)))
            with self._naming:
                return draft.rename(next(folder / each for each in names if not (folder / each).exists()))

    def _send_file(self, local: Path, remote: str) -> None:
        if not local.is_file():
            raise ApiError(f"There is no file at {local}.")
        version = (local.stat().st_mtime_ns, local.stat().st_size)
        if self._sent.get(remote) != version:
            with local.open("rb") as file:
                self._server.upload("POST", f"{self._path}/files", {"path": remote}, {"file": file})
            self._sent[remote] = version
