"""Starting a browser that has localStorage on thousands of origins, against one that has it on one."""

from collections.abc import Awaitable, Callable
from typing import Any

from benchmarks.bench import Bench, Ratio, Timings

ORIGINS = 2010
_ROUNDS = 5
_WAYS = ("`sessionContext`", "Resume", "Fork", "Start from a browser profile")


async def origins(bench: Bench) -> list[Ratio | str]:
    ratios = [Ratio(f"{way}, {ORIGINS:,} origins", "one origin", 5) for way in _WAYS]
    for _ in range(min(bench.rounds, _ROUNDS)):
        await _time_each_way(bench, 1, [ratio.baseline for ratio in ratios])
        await _time_each_way(bench, ORIGINS, [ratio.ours for ratio in ratios])
    return list(ratios)


async def _time_each_way(bench: Bench, count: int, timings: list[Timings]) -> None:
    hosts = [f"s{number}.localhost" for number in range(count)]
    stored = {bench.site.origin(host): {"who": host} for host in hosts}
    remaining = iter(timings)

    async def timed(start: Callable[[], Awaitable[Any]]) -> Any:
        await bench.quiet()
        with next(remaining).timing():
            answer = await start()
        session = answer["sessions"][0] if "sessions" in answer else answer
        context = (await bench.http.get(f"/v1/sessions/{session['id']}/context")).json()
        assert context["localStorage"] == stored
        return session

    options = {"sessionContext": {"localStorage": stored}}
    path = f"/v1/sessions/{(await timed(lambda: bench.post('/v1/sessions', **options)))['id']}"
    await bench.post(f"{path}/hibernate")
    await timed(lambda: bench.post(f"{path}/resume"))
    fork = await timed(lambda: bench.post(f"{path}/fork", count=1))
    await bench.post(f"/v1/sessions/{fork['id']}/release")
    await bench.post(f"{path}/release")
    async with bench.session(persistProfile=True, **options) as saving:
        pass
    later = await timed(lambda: bench.post("/v1/sessions", profileId=saving["profileId"]))
    await bench.post(f"/v1/sessions/{later['id']}/release")
