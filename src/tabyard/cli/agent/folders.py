"""Picks a data folder for a private server: the first free one, so that a lone run finds what it left."""

import contextlib
import fcntl
import os
import secrets
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from tabyard.cli.agent.tethered import GRACE_SECONDS
from tabyard.cli.output import Mistake

_MOST_AT_ONCE = 100


@contextlib.contextmanager
def claimed_folder(data_dir: Path) -> Iterator[Path]:
    for number in range(1, _MOST_AT_ONCE + 1):
        folder = data_dir / "private" / str(number)
        for level in (data_dir, folder.parent, folder):
            level.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (folder / "claim").open("a") as claim:
            if _take(claim) and _is_vacated(folder):
                yield folder
                return
    raise Mistake(f"{_MOST_AT_ONCE} private servers are running already. Share one with TABYARD_URL.")


def key_of(folder: Path) -> str:
    """Kept between runs, because a server takes a key from its environment only when it is new."""
    with os.fdopen(os.open(folder / "api-key", os.O_RDWR | os.O_CREAT, 0o600), "r+") as file:
        if not (key := file.read().strip()):
            key = f"tby_{secrets.token_hex(24)}"
            file.write(key)
        return key


def _is_vacated(folder: Path) -> bool:
    """The server of a run that was just killed may still be saving the browsers that this run wants."""
    deadline = time.monotonic() + GRACE_SECONDS
    with (folder / "lock").open("a") as lock:
        while not _take(lock):
            if time.monotonic() > deadline:
                return False
            time.sleep(0.05)
    return True


def _take(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
