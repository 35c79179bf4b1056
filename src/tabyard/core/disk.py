"""A full disk is an outage like any other: it refuses what needs room, and passes when room is made."""

import contextlib
import errno
from collections.abc import Iterator

import structlog

from tabyard.core.errors import STORE_UNAVAILABLE

log = structlog.get_logger()


@contextlib.contextmanager
def refusing_when_full() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        log.warning("a disk is full", cause=str(error))
        raise STORE_UNAVAILABLE("The server's disk has no room. Try again later.", retry_after=30) from error
