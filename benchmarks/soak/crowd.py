"""Many sessions live at once, and more than there is room for."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator

import psutil

from benchmarks.bench import Bench, Timings
from benchmarks.soak.vitals import vitals
from tabyard.core.settings import MB
from tests.support.profiles import visit
from tests.support.wire import wire

_AT_ONCE = 3
_SURPLUS = 100
_IDLE_SECONDS = 10


async def crowd(bench: Bench, count: int) -> AsyncIterator[str]:
    before, server = await vitals(bench), psutil.Process(bench.server.process.pid)
    free = psutil.virtual_memory().available
    async with contextlib.AsyncExitStack() as held:
        clients, turns, began = [], iter(range(count)), time.monotonic()

        async def arrive() -> None:
            for _ in turns:
                session = await held.enter_async_context(bench.session(timeout=1_800_000))
                await visit(session["websocketUrl"], bench.page_url)
                clients.append(await held.enter_async_context(wire(session["websocketUrl"])))

        await asyncio.gather(*(arrive() for _ in range(_AT_ONCE)))
        started = time.monotonic()
        titles = await asyncio.gather(*(each.evaluate("document.title") for each in clients))
        assert titles == ["Home"] * count
        yield (
            f"{count} sessions started in {started - began:.0f} s, "
            f"and all answered at once in {time.monotonic() - started:.1f} s."
        )
        busy = await asyncio.to_thread(server.cpu_percent, _IDLE_SECONDS)
        each = (server.memory_info().rss / MB - before.mib) / count
        machine = (free - psutil.virtual_memory().available) / MB / count
        yield (
            f"With {count} live: the server has {each:.2f} MiB more for each (target 3), "
            f"the machine {machine:.0f} MiB, and the server uses {busy:.0f}% of a core while they idle."
        )
        yield f"Past the organisation's cap: {await _refusals(bench, 429)}"
        raised = {"limits": {"max_sessions": 2 * count}}
        (await bench.http.patch("/v1/admin/organisations/default", json=raised)).raise_for_status()
        yield f"Past the machine's slots: {await _refusals(bench, 503)}"
    yield f"Before the crowd: {before}. After it: {await vitals(bench)}."


async def _refusals(bench: Bench, status: int) -> str:
    async def ask(timings: Timings) -> None:
        with timings.timing():
            answer = await bench.http.post("/v1/sessions")
        assert (answer.status_code, "Retry-After" in answer.headers) == (status, True), answer.text

    alone, together = Timings(), Timings()
    for _ in range(_SURPLUS):
        await ask(alone)
    await asyncio.gather(*(ask(together) for _ in range(_SURPLUS)))
    return f"{status} in {alone} ms one at a time, and in {together} ms with {_SURPLUS} at once."
