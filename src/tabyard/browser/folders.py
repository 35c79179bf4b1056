"""Creates and removes the folder that holds everything a browser writes."""

import contextlib
import hashlib
import os
import shutil
import signal
import tempfile
import time
from pathlib import Path

import psutil

PARTS = ("profile", "home", "tmp", "downloads", "files")
# Chrome binds a Unix socket some 75 characters below here, and such a path may have 107.
_LONGEST_ROOT = 30
_PASSES, _PAUSE_SECONDS = 20, 0.1


class Folders:
    """The folders of one server, named after its data folder so that it knows them after a crash."""

    def __init__(self, data_dir: Path, *, short: bool) -> None:
        root = Path(tempfile.gettempdir()).resolve()
        self.root = Path("/tmp").resolve() if short and len(bytes(root)) > _LONGEST_ROOT else root
        self._prefix = f"tabyard-{hashlib.sha256(bytes(data_dir.resolve())).hexdigest()[:8]}-"

    def make(self) -> Path:
        folder = Path(tempfile.mkdtemp(prefix=self._prefix, dir=self.root))
        try:
            for part in PARTS:
                (folder / part).mkdir(0o700)
        except OSError:
            remove(folder)
            raise
        return folder

    def sweep(self) -> None:
        """Remove what an earlier run left, with any browser that was too stuck to quit when it ended."""
        for folder in self.root.glob(f"{self._prefix}*"):
            if folder.lstat().st_uid == os.geteuid() and not folder.is_symlink():
                _clear_away(folder)


def remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)


def _clear_away(folder: Path) -> None:
    """A browser that was just starting goes on writing there for a moment, so one pass can fail."""
    for _ in range(_PASSES):
        _kill_users(folder)
        remove(folder)
        if not folder.exists():
            return
        time.sleep(_PAUSE_SECONDS)


def _kill_users(folder: Path) -> None:
    # Chrome, its screen, and a sandbox that was still being made.
    marks = (f"--user-data-dir={folder}/profile", f"-auth {folder}/home/", f"--bind {folder}/profile ")
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            # Chrome's processes rewrite their arguments as one string.
            if any(mark in " ".join(process.cmdline()) for mark in marks):
                # Not all of its helpers name the folder, and a sleeping one would never notice a death.
                if (group := os.getpgid(process.pid)) == os.getsid(process.pid) != os.getsid(0):
                    os.killpg(group, signal.SIGKILL)
                process.kill()
