"""Says how much memory this machine can still give, and what guards it."""

import contextlib
from pathlib import Path
from typing import Literal

import psutil

from tabyard.browser.limits.cgroups import delegated_cgroup, kernel_limits
from tabyard.core.limits import Limit


def memory_guard() -> Literal["cgroup", "watchdog"]:
    return "cgroup" if Limit.MEMORY in kernel_limits(delegated_cgroup()) else "watchdog"


def free_memory(limits: Path = Path("/sys/fs/cgroup")) -> int:
    """What the machine can still give, or the container if that has a limit of its own."""
    free: int = psutil.virtual_memory().available
    with contextlib.suppress(OSError, ValueError):
        limit = int((limits / "memory.max").read_text())
        used = dict(line.split() for line in (limits / "memory.stat").read_text().splitlines())
        free = min(free, limit - int(used["anon"]) - int(used["shmem"]))
    return free
