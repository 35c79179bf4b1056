"""Gives each browser a cgroup (version 2), within one that was delegated to the server."""

import contextlib
import os
import re
import sys
from pathlib import Path

from tabyard.core.limits import Limit
from tabyard.core.settings import MB, Settings

_CONTROLLERS = {Limit.CPU: "cpu", Limit.MEMORY: "memory", Limit.PROCESSES: "pids"}
_SERVER_GROUP = "server"
_SERVER_WEIGHT = 300  # A browser has the kernel's default, which is 100.
THREADS_PER_PROCESS = 64
"""The kernel counts threads, and not processes."""


def delegated_cgroup(
    membership: Path = Path("/proc/self/cgroup"), hierarchy: Path = Path("/sys/fs/cgroup")
) -> Path | None:
    """Our cgroup, if systemd marked it as ours to divide (`Delegate=yes`). Being able to is not enough."""
    if sys.platform != "linux":
        return None
    with contextlib.suppress(OSError):
        if own := re.search(r"^0::/(.*)$", membership.read_text(), re.MULTILINE):
            group = hierarchy / own[1]
            delegated = os.getxattr(group, "user.delegate") == b"1" and os.access(group, os.W_OK)
            if delegated and kernel_limits(group):
                return group
    return None


def kernel_limits(parent: Path | None) -> frozenset[Limit]:
    """Those that the children of this cgroup can be held to."""
    offered = (parent / "cgroup.controllers").read_text().split() if parent else []
    return frozenset(limit for limit, controller in _CONTROLLERS.items() if controller in offered)


def divide_cgroup(parent: Path) -> None:
    """A cgroup can limit its children only once it holds no process itself."""
    (parent / _SERVER_GROUP).mkdir(exist_ok=True)
    for pid in (parent / "cgroup.procs").read_text().split():
        with contextlib.suppress(ProcessLookupError):
            (parent / _SERVER_GROUP / "cgroup.procs").write_text(pid)
    limits = kernel_limits(parent)
    (parent / "cgroup.subtree_control").write_text(" ".join(sorted(f"+{_CONTROLLERS[x]}" for x in limits)))
    if Limit.CPU in limits:
        (parent / _SERVER_GROUP / "cpu.weight").write_text(str(_SERVER_WEIGHT))


class Cgroup:
    """The kernel's limits on one browser."""

    def __init__(self, path: Path, settings: Settings) -> None:
        self._path = path
        limits = kernel_limits(path.parent)
        path.mkdir()
        if Limit.MEMORY in limits:
            (path / "memory.max").write_text(str(settings.session_memory_mb * MB))
            (path / "memory.oom.group").write_text("1")
            with contextlib.suppress(OSError):  # Absent where the kernel does not account for swap.
                (path / "memory.swap.max").write_text("0")
        if Limit.PROCESSES in limits:
            (path / "pids.max").write_text(str(settings.session_processes * THREADS_PER_PROCESS))

    def wrap(self, command: list[str]) -> list[str]:
        """The command joins before it runs, so that no child is born outside."""
        return ["/bin/sh", "-c", 'echo $$ > "$0" && exec "$@"', str(self._path / "cgroup.procs"), *command]

    def passed(self) -> Limit | None:
        """The limit that the kernel has had to enforce, if any."""
        for limit, file, event in (
            (Limit.MEMORY, "memory.events", "oom_kill"),
            (Limit.PROCESSES, "pids.events", "max"),
        ):
            with contextlib.suppress(OSError):
                if re.search(rf"^{event} [1-9]", (self._path / file).read_text(), re.MULTILINE):
                    return limit
        return None

    def remove(self) -> None:
        with contextlib.suppress(OSError):
            self._path.rmdir()
