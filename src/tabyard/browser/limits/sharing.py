"""Decides which browsers must give way on the processor, where no cgroup shares it out.

The kernel shares by thread. So a page with fifty busy workers gets fifty times what its neighbour does, while
one that is busy on a few threads does no harm, and is left alone.
"""

import math
from collections.abc import Mapping
from typing import Generic, TypeVar

K = TypeVar("K")

SAMPLES = 10
"""How many times a browser must be found crowding before it gives way."""
_FEWEST_THREADS = 8
_SUSPECT_CORES = 0.1
_SUSPECTS_AT_ONCE = 4
_IN_USE_CORES = 0.02
_IN_USE_SECONDS = 10


class Sharing(Generic[K]):
    def __init__(self, cores: int) -> None:
        self.most_threads = max(cores, _FEWEST_THREADS)
        self._counts: dict[K, int] = {}
        self._crowding: set[K] = set()
        self._others_active_at = -math.inf

    def suspects(self, cores: Mapping[K, float]) -> list[K]:
        """Those whose threads are worth counting, given the cores that each keeps busy."""
        busy = [each for each in cores if cores[each] >= _SUSPECT_CORES and each not in self._crowding]
        busiest = sorted(busy, key=cores.__getitem__, reverse=True)[:_SUSPECTS_AT_ONCE]
        return [*busiest, *(self._crowding & cores.keys())]

    def giving_way(self, cores: Mapping[K, float], threads: Mapping[K, int], now: float) -> set[K]:
        """Takes a sample. `threads` holds the runnable threads of each suspect."""
        steps = {each: 1 if threads.get(each, 0) > self.most_threads else -2 for each in cores}
        counts = {each: min(self._counts.get(each, 0) + step, SAMPLES) for each, step in steps.items()}
        self._counts = {each: count for each, count in counts.items() if count > 0}
        self._crowding = {
            each for each, count in self._counts.items() if count == SAMPLES or each in self._crowding
        }
        if any(used >= _IN_USE_CORES and each not in self._counts for each, used in cores.items()):
            self._others_active_at = now
        return self._crowding if now - self._others_active_at < _IN_USE_SECONDS else set()
