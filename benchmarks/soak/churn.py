"""Many sessions come and go, and leave nothing behind."""

import asyncio
import random
import time
from collections.abc import AsyncIterator, Iterator

from benchmarks.bench import Bench
from benchmarks.soak.lifecycles import mixed_clients
from benchmarks.soak.vitals import vitals
from tests.support.sessions import none_live

_AT_ONCE = 4
_STAGES = 10
_KINDS = ("headless", "shell", "shell", "shell")


async def churn(bench: Bench, count: int) -> AsyncIterator[str]:
    chance, began, stage_size = random.Random(0), time.monotonic(), count // _STAGES
    async with mixed_clients(bench) as lifecycles:

        async def client(turns: Iterator[int]) -> None:
            for turn in turns:
                await lifecycles[turn % len(lifecycles)](chance.choice(_KINDS))

        for stage in range(1, _STAGES + 1):
            turns = iter(range(stage_size))
            await asyncio.gather(*(client(turns) for _ in range(_AT_ONCE)))
            await none_live(bench.http)
            bench.site.requests.clear()
            held = await vitals(bench)
            yield f"After {stage * stage_size} lifecycles, at {time.monotonic() - began:.0f} s: {held}."
