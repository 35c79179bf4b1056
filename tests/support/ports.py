"""Ports for programs that bind them later, or again after a restart."""

import contextlib
import itertools
import os
import socket

# Below those that the kernel hands out, and each worker has its own, so nobody takes one meanwhile.
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_OURS = range(20_000 + _WORKER % 16, 32_000, 16)
_NEXT = itertools.count(os.getpid())


def free_port():
    for _ in _OURS:
        port = _OURS[next(_NEXT) % len(_OURS)]
        with contextlib.suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
            return port
    raise AssertionError("Every port for tests is taken.")
