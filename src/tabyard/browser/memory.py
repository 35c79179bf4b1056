"""Holds each browser to its memory limit, so that one that passes it ends alone."""

import asyncio
import contextlib
import os
import re
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Literal

import psutil

from tabyard.browser.processes import pids_by_leader

WATCH_SECONDS = 0.5
_OWN_MEMORY = re.compile(rb"^(?:RssAnon|RssShmem|VmSwap):\s+(\d+) kB", re.MULTILINE)
_SERVER_GROUP = "server"


def memory_guard() -> Literal["cgroup", "watchdog"]:
    return "cgroup" if delegated_cgroup() else "watchdog"


def free_memory(limits: Path = Path("/sys/fs/cgroup")) -> int:
    """What the machine can still give, or the container if that has a limit of its own."""
    free: int = psutil.virtual_memory().available
    with contextlib.suppress(OSError, ValueError):
        limit = int((limits / "memory.max").read_text())
        used = dict(line.split() for line in (limits / "memory.stat").read_text().splitlines())
        free = min(free, limit - int(used["anon"]) - int(used["shmem"]))
    return free


async def memory_in_use(leaders: Collection[int]) -> dict[int, int]:
    """The bytes that each of these process trees holds, leaving out code, which all browsers share."""

    def measure() -> dict[int, int]:
        trees = pids_by_leader()
        return {leader: sum(map(_held_by, trees[leader])) for leader in leaders}

    return await asyncio.to_thread(measure) if leaders else {}


def _held_by(pid: int) -> int:
    try:
        if sys.platform != "linux":
            return psutil.Process(pid).memory_info().rss
        return 1024 * sum(map(int, _OWN_MEMORY.findall(Path(f"/proc/{pid}/status").read_bytes())))
    except (OSError, psutil.Error):
        return 0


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
            if delegated and "memory" in (group / "cgroup.controllers").read_text().split():
                return group
    return None


def divide_cgroup(parent: Path) -> None:
    """A cgroup can limit its children only once it holds no process itself."""
    (parent / _SERVER_GROUP).mkdir(exist_ok=True)
    for pid in (parent / "cgroup.procs").read_text().split():
        with contextlib.suppress(ProcessLookupError):
            (parent / _SERVER_GROUP / "cgroup.procs").write_text(pid)
    (parent / "cgroup.subtree_control").write_text("+memory")


class Cgroup:
    """The kernel's limit on one browser."""

    def __init__(self, path: Path, limit_bytes: int) -> None:
        self._path = path
        path.mkdir()
        (path / "memory.max").write_text(str(limit_bytes))
        (path / "memory.oom.group").write_text("1")
        with contextlib.suppress(OSError):  # Absent where the kernel does not account for swap.
            (path / "memory.swap.max").write_text("0")

    def wrap(self, command: list[str]) -> list[str]:
        """The command joins before it runs, so that no child is born outside."""
        return ["/bin/sh", "-c", 'echo $$ > "$0" && exec "$@"', str(self._path / "cgroup.procs"), *command]

    def ran_out(self) -> bool:
        with contextlib.suppress(OSError):
            return bool(re.search(r"^oom_kill [1-9]", (self._path / "memory.events").read_text(), re.M))
        return False

    def remove(self) -> None:
        with contextlib.suppress(OSError):
            self._path.rmdir()
