"""What the server's process holds when no session is live."""

from dataclasses import dataclass

import psutil

from benchmarks.bench import WARM, Bench
from tabyard.core.settings import MB
from tests.support.leftovers import settled

_PARKED = WARM + 1  # With one headless shell.


@dataclass(frozen=True)
class Vitals:
    mib: float
    descriptors: int
    threads: int
    children: int

    def __str__(self) -> str:
        return (
            f"{self.mib:.1f} MiB, {self.descriptors} descriptors, "
            f"{self.threads} threads, {self.children} child processes"
        )


async def vitals(bench: Bench) -> Vitals:
    """Fails if a browser, folder, slot or blob is left over."""
    await settled(bench.server, _PARKED)
    await bench.quiet()
    process = psutil.Process(bench.server.process.pid)
    # Resident memory, since a share of it would fall and rise with the number of other processes.
    return Vitals(
        process.memory_info().rss / MB, process.num_fds(), process.num_threads(), len(process.children())
    )
