"""Shares out this process's file descriptors, so that no session can take them all.

As they run out, the browsers with the most connections are refused first, then new browsers, and only then
a browser's first few connections.
"""

import math
import resource
import time

import psutil

from tabyard.core.errors import NO_CAPACITY

PER_BROWSER = 16
PER_CONNECTION = 2
ASSURED_CONNECTIONS = 8
_KEPT_FROM_BUSY_BROWSERS = 192
_KEPT_FROM_NEW_BROWSERS = 96
_KEPT_FOR_THE_SERVER = 32
_WANTED = 65536
_RECOUNT_SECONDS = 0.2


def attainable_limit() -> int:
    """What the server raises its own limit to."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    return max(soft, _WANTED if hard == resource.RLIM_INFINITY else min(hard, _WANTED))


def may_connect(held: int, free: int) -> bool:
    """Whether a browser that holds so many connections gets another. It never has more than it leaves."""
    if held < ASSURED_CONNECTIONS:
        return free > _KEPT_FOR_THE_SERVER
    return held * PER_CONNECTION < free - _KEPT_FROM_BUSY_BROWSERS


def most_connections(limit: int) -> int:
    """What one browser would get on an idle server."""
    return max((limit - _KEPT_FROM_BUSY_BROWSERS) // (2 * PER_CONNECTION), ASSURED_CONNECTIONS)


class Descriptors:
    def __init__(self) -> None:
        self._free = 0
        self._counted_at = -math.inf

    def admit_connection(self, held: int) -> bool:
        if is_admitted := may_connect(held, self._count_free()):
            self._free -= PER_CONNECTION
        return is_admitted

    @property
    def are_short(self) -> bool:
        """Too few are left for another browser."""
        return self._count_free() < _KEPT_FROM_NEW_BROWSERS

    def require_room(self) -> None:
        if self.are_short:
            raise NO_CAPACITY("The server is short of file descriptors (ulimit -n).", retry_after=2)

    def _count_free(self) -> int:
        if time.monotonic() - self._counted_at > _RECOUNT_SECONDS:
            self._counted_at = time.monotonic()
            try:
                self._free = resource.getrlimit(resource.RLIMIT_NOFILE)[0] - psutil.Process().num_fds()
            except OSError:  # Counting takes one too.
                self._free = 0
        return self._free
