"""Measures every browser, ends one that passes a limit, and pauses one that crowds out the others."""

import asyncio
import os
import time
from collections.abc import Collection
from dataclasses import dataclass, field

from tabyard.browser.chrome import Chrome
from tabyard.browser.limits.sharing import Sharing
from tabyard.browser.limits.usage import Usage, disk_bytes
from tabyard.browser.processes import pids_by_leader
from tabyard.core.limits import Breach, Limit
from tabyard.core.settings import MB, Settings
from tabyard.core.tasks import Tasks

_WATCH_SECONDS = 0.5
_TURN_SECONDS = 0.05
_BUSY_CORES = 0.02
_DISK_SECONDS = 1
_CPU_SECONDS_BETWEEN_WALKS = 0.1
_REST_PER_SECOND_WALKED = 50


@dataclass
class _Watched:
    usage: Usage = field(default_factory=Usage)
    walk_after_cpu_seconds: float = 0
    walk_after: float = 0


class Watchdog:
    def __init__(self, settings: Settings, left_to_kernel: Collection[Limit]) -> None:
        self._settings = settings
        self._watches_memory = Limit.MEMORY not in left_to_kernel
        self._shares_cpu = settings.share_cpu and Limit.CPU not in left_to_kernel
        self._sharing = Sharing[Chrome](os.cpu_count() or 1)
        self._watched: dict[Chrome, _Watched] = {}

    @property
    def chromes(self) -> list[Chrome]:
        return list(self._watched)

    def add(self, chrome: Chrome) -> None:
        """It is watched until it has been destroyed."""
        self._watched[chrome] = _Watched()

    def start(self, tasks: Tasks) -> None:
        tasks.repeat(self._watch_processes, _TURN_SECONDS)
        tasks.repeat(self._watch_disk, _DISK_SECONDS)

    async def _watch_processes(self) -> None:
        self._watched = {chrome: each for chrome, each in self._watched.items() if not chrome.destroyed}
        usages = {chrome: each.usage for chrome, each in self._watched.items()}
        giving_way = await asyncio.to_thread(self._measure, usages) if usages else set()
        for chrome, usage in usages.items():
            if self._watches_memory and usage.memory_bytes > self._settings.session_memory_mb * MB:
                chrome.end_for(Limit.MEMORY)
            elif usage.processes > self._settings.session_processes:
                chrome.end_for(Limit.PROCESSES)
            elif usage.cores > _BUSY_CORES and (limit := chrome.enforced_by_kernel()):
                chrome.end_for(limit)  # Or a thread that it was refused would pass for a crash of one tab.
        if giving_way:
            await self._pause_in_turns(giving_way)
        else:
            await asyncio.sleep(_WATCH_SECONDS - _TURN_SECONDS)

    def _measure(self, usages: dict[Chrome, Usage]) -> set[Chrome]:
        """Answers the browsers that must give way."""
        trees = pids_by_leader()
        for chrome, usage in usages.items():
            usage.update(pid for leader in chrome.leaders for pid in trees[leader])
        if not self._shares_cpu or len(usages) == 1:
            return set()
        cores = {chrome: usage.cores for chrome, usage in usages.items()}
        threads = {chrome: usages[chrome].runnable_threads() for chrome in self._sharing.suspects(cores)}
        return self._sharing.giving_way(cores, threads, time.monotonic())

    async def _pause_in_turns(self, chromes: Collection[Chrome]) -> None:
        """An ordinary user cannot undo `nice`, so they are stopped instead, all in the same moments."""
        message = (
            f"The browser keeps more than {self._sharing.most_threads} threads busy, so it is paused for "
            "half of the time while other sessions need the processor (--share-cpu)."
        )
        trees = [chrome.processes for chrome in chromes if chrome.processes]
        for chrome in chromes:
            chrome.breaches.tell(Breach(Limit.CPU, message))
        try:
            for turn in range(round(_WATCH_SECONDS / _TURN_SECONDS) - 1):
                for tree in trees:
                    tree.set_paused(turn % 2 == 0)
                await asyncio.sleep(_TURN_SECONDS)
        finally:
            for tree in trees:
                tree.set_paused(False)

    async def _watch_disk(self) -> None:
        """Writing takes the processor too, so only the folder of a browser that has run is walked."""
        for chrome, watched in list(self._watched.items()):
            began, cpu_seconds = time.monotonic(), watched.usage.cpu_seconds
            if cpu_seconds > watched.walk_after_cpu_seconds and began > watched.walk_after:
                size, cost = await asyncio.to_thread(_walk, chrome)
                watched.walk_after_cpu_seconds = cpu_seconds + _CPU_SECONDS_BETWEEN_WALKS
                watched.walk_after = began + cost * _REST_PER_SECOND_WALKED
                if size > self._settings.session_disk_mb * MB:
                    chrome.end_for(Limit.DISK)


def _walk(chrome: Chrome) -> tuple[int, float]:
    """The bytes, and the processor's seconds that counting took. Session files have a limit of their own."""
    began = time.thread_time()
    return disk_bytes(chrome.folder, leaving_out=chrome.files_dir), time.thread_time() - began
