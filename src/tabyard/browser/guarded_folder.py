"""Reads and writes safely in folders that Chrome can change too.

The server may have more rights than the browser, so nothing here follows a symbolic link: each step of a
path is opened from the one before it.
"""

import contextlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import BinaryIO

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class GuardedFolder:
    """Paths are relative to `root`, which Chrome cannot replace. Every method blocks."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def open(self, path: PurePosixPath) -> BinaryIO:
        with self._parent(path) as parent:
            # Without O_NONBLOCK, a named pipe in the file's place would hold this thread for good.
            descriptor = os.open(path.name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            os.close(descriptor)
            raise OSError(f"{path} is not a regular file")
        return os.fdopen(descriptor, "rb")

    def create(self, path: PurePosixPath) -> BinaryIO:
        with self._parent(path) as parent:
            descriptor = os.open(path.name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644, dir_fd=parent)
        return os.fdopen(descriptor, "wb")

    def move(self, source: PurePosixPath, target: PurePosixPath) -> None:
        """Replace `target` in one step, making the folders above it."""
        with self._parent(source) as old, self._parent(target, make=True) as new:
            os.replace(source.name, target.name, src_dir_fd=old, dst_dir_fd=new)

    def remove(self, path: PurePosixPath, *, up_to: PurePosixPath | None = None) -> None:
        """Remove a file if it is there, and the folders below `up_to` that this leaves empty."""
        with contextlib.suppress(OSError):
            with self._parent(path) as parent:
                os.unlink(path.name, dir_fd=parent)
            while up_to and (path := path.parent) != up_to:
                with self._parent(path) as parent:
                    os.rmdir(path.name, dir_fd=parent)

    @contextlib.contextmanager
    def _parent(self, path: PurePosixPath, *, make: bool = False) -> Iterator[int]:
        current = os.open(self._root, _FOLDER)
        try:
            for name in path.parent.parts:
                if make:
                    with contextlib.suppress(FileExistsError):
                        os.mkdir(name, 0o755, dir_fd=current)
                above, current = current, os.open(name, _FOLDER, dir_fd=current)
                os.close(above)
            yield current
        finally:
            os.close(current)
