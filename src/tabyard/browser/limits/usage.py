"""Measures what a browser uses. All of it blocks, and belongs in a thread.

A process cannot grow without running. So its clock is read each time, which is one system call, and the rest
only if the clock has moved. That makes an idle browser nearly free to watch.
"""

import contextlib
import math
import os
import re
import sys
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import psutil

_OWN_MEMORY = re.compile(rb"^(?:RssAnon|RssShmem|VmSwap):\s+(\d+) kB", re.MULTILINE)
_CPU_SECONDS_BETWEEN_READINGS = 0.002
_BLOCK_BYTES = 512
_LEAST_FILE_BYTES = 4096  # Or empty files could use up the disk's inodes for nothing.


@dataclass
class _Process:
    cpu_seconds: float = 0
    memory_bytes: int = 0
    memory_read_at: float = -math.inf
    """By the process's own clock."""


class Usage:
    """One browser's, as of the last update."""

    def __init__(self) -> None:
        self.cpu_seconds = 0.0
        self.cores = 0.0
        """How many it kept busy between the last two updates."""
        self.memory_bytes = 0
        """Without code, which all browsers share."""
        self._processes: dict[int, _Process] = {}
        self._updated_at = -math.inf

    @property
    def processes(self) -> int:
        return len(self._processes)

    def update(self, pids: Iterable[int]) -> None:
        earlier, processes, spent = self._processes, {}, 0.0
        for pid in pids:
            with contextlib.suppress(OSError, psutil.Error):
                process, clock = earlier.get(pid) or _Process(), _cpu_seconds(pid)
                spent += max(clock - process.cpu_seconds, 0)
                process.cpu_seconds = clock
                if abs(clock - process.memory_read_at) > _CPU_SECONDS_BETWEEN_READINGS:
                    process.memory_bytes, process.memory_read_at = _memory_bytes(pid), clock
                processes[pid] = process
        now = time.monotonic()
        self.cpu_seconds += spent
        self.cores = spent / (now - self._updated_at)
        self.memory_bytes = sum(each.memory_bytes for each in processes.values())
        self._processes, self._updated_at = processes, now

    def runnable_threads(self) -> int:
        """Those that have a core or wait for one. Only Linux tells."""
        runnable = 0
        for pid in self._processes:
            with contextlib.suppress(OSError):
                for thread in Path(f"/proc/{pid}/task").iterdir():
                    with contextlib.suppress(OSError):
                        runnable += (thread / "stat").read_bytes().rpartition(b") ")[2].startswith(b"R")
        return runnable


def _cpu_seconds(pid: int) -> float:
    if sys.platform != "linux":
        return sum(psutil.Process(pid).cpu_times()[:2])
    return time.clock_gettime(~pid << 3 | 2)  # The ID that clock_getcpuclockid(3) gives, which Python lacks.


def _memory_bytes(pid: int) -> int:
    if sys.platform != "linux":
        return psutil.Process(pid).memory_info().rss
    return 1024 * sum(map(int, _OWN_MEMORY.findall(Path(f"/proc/{pid}/status").read_bytes())))


def disk_bytes(folder: Path, leaving_out: Path) -> int:
    """What a folder takes up. It may change meanwhile, and no link is followed."""
    total, waiting, skipped = 0, [str(folder)], str(leaving_out)
    while waiting:
        with contextlib.suppress(OSError), os.scandir(waiting.pop()) as entries:
            for entry in entries:
                with contextlib.suppress(OSError):
                    total += max(
                        entry.stat(follow_symlinks=False).st_blocks * _BLOCK_BYTES, _LEAST_FILE_BYTES
                    )
                    if entry.is_dir(follow_symlinks=False) and entry.path != skipped:
                        waiting.append(entry.path)
    return total
