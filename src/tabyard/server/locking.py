"""One process at a time uses a data folder."""

import contextlib
import fcntl
from collections.abc import Iterator
from pathlib import Path

from tabyard.core.errors import SetupError


@contextlib.contextmanager
def locked(data_dir: Path) -> Iterator[None]:
    try:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (data_dir / "lock").open("a")
    except OSError as error:
        raise SetupError(f"The data folder {data_dir} cannot be used: {error.strerror}.") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SetupError(
                f"Another Tabyard is using {data_dir}. Stop it, or give another --data-dir."
            ) from None
        yield
