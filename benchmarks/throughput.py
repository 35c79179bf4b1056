"""How many sessions and scrapes a second one machine serves, and what each costs it."""

import asyncio
import contextlib
import functools
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

import psutil
from playwright.async_api import Browser

from benchmarks.bench import WARM, Bench, Ratio, Timings, opened
from tabyard.core.settings import MB
from tests.support import first_release
from tests.support.leftovers import settled

_CLIENTS = {1: "1 client", 4: "4 clients"}
_LIFECYCLES = 12
_SCRAPES = 20
_HELD = 10

Work = Callable[[], Awaitable[object]]


async def density(bench: Bench) -> list[Ratio | str]:
    async def session(held: contextlib.AsyncExitStack) -> None:
        await bench.full_pool()  # Or the pool would grow, which is no session's memory.
        browser = await _first_page(bench, (await held.enter_async_context(bench.session()))["websocketUrl"])
        held.push_async_callback(browser.close)

    async def launch(flags: list[str], held: contextlib.AsyncExitStack) -> None:
        held.push_async_callback((await bench.cold_launch(*flags)).close)

    async def added_by(add: Callable[[contextlib.AsyncExitStack], Awaitable[None]]) -> float:
        await settled(bench.server, WARM + 1)
        await bench.quiet()
        before = _pss(bench)
        async with contextlib.AsyncExitStack() as held:
            for _ in range(_HELD):
                await add(held)
            await bench.quiet()
            return (_pss(bench) - before) / MB / _HELD

    ours, rows = await added_by(session), []
    for ratio, flags in await _against(bench, f"Memory that a session adds, of {_HELD}", "a launch", 0.55):
        theirs = await added_by(functools.partial(launch, flags))
        rows.append(ratio.row(f"{ours:.0f} MiB", f"{theirs:.0f} MiB", ours / theirs))
    return ["\n".join(rows)]


async def lifecycles(bench: Bench) -> list[Ratio | str]:
    async def launch_and_close(flags: list[str]) -> None:
        await (await bench.cold_launch(*flags)).close()

    ratios: list[Ratio | str] = []
    for clients, who in _CLIENTS.items():
        pairs = await _against(bench, f"Lifecycles with the pool empty, {who}", "launch, load, close", 0.6)
        for _ in range(max(bench.rounds // 5, 1)):
            for ratio, flags in pairs:
                await bench.quiet()
                work = functools.partial(launch_and_close, flags)
                ratio.baseline.seconds.append(await _seconds_each(work, _LIFECYCLES, clients))
            await bench.quiet()
            await _empty_pool(bench)
            work = functools.partial(_lifecycle, bench)
            pairs[0][0].ours.seconds.append(await _seconds_each(work, _LIFECYCLES, clients))
        ratios += [ratio for ratio, _ in pairs]
    return ratios


async def scrapes(bench: Bench) -> list[Ratio | str]:
    async def in_new_context(browser: Browser) -> None:
        page = await browser.new_page()
        await page.goto(bench.page_url)
        await page.content()
        await page.context.close()

    async def measure(timings: Timings, work: Work, clients: int) -> None:
        await bench.quiet()
        await _seconds_each(
            work, 2 * clients, clients
        )  # Both sides are measured with their browsers running.
        timings.seconds.append(await _seconds_each(work, _SCRAPES, clients))

    ratios: list[Ratio | str] = []
    for clients, who in _CLIENTS.items():
        pairs = await _against(bench, f"Scrapes with no pause, {who}", "new context in a running Chrome", 0.4)
        for _ in range(max(bench.rounds // 5, 1)):
            for ratio, flags in pairs:
                async with await bench.cold_launch(*flags) as browser:
                    await measure(ratio.baseline, functools.partial(in_new_context, browser), clients)
            await measure(pairs[0][0].ours, lambda: bench.post("/v1/scrape", url=bench.page_url), clients)
        ratios += [ratio for ratio, _ in pairs]
    return ratios


async def release(bench: Bench) -> list[Ratio | str]:
    pairs = await _against(bench, "Release straight after work", "`browser.close()`", 0.3)
    for _ in range(bench.rounds):
        for ratio, flags in pairs:
            await bench.quiet()
            browser = await bench.cold_launch(*flags)
            with ratio.baseline.timing():
                await browser.close()
        await bench.quiet()
        session = await bench.post("/v1/sessions")
        async with await _first_page(bench, session["websocketUrl"]):
            with pairs[0][0].ours.timing():
                await bench.post(f"/v1/sessions/{session['id']}/release")
    return [ratio for ratio, _ in pairs]


async def server_cpu(bench: Bench) -> list[Ratio | str]:
    async def measure(timings: Timings, side: Bench) -> None:
        server = psutil.Process(side.server.process.pid)
        await _lifecycle(side)  # The first one pays for imports.
        await side.quiet()
        await _empty_pool(side)
        before = sum(server.cpu_times()[:2])
        await _seconds_each(lambda: _lifecycle(side), _LIFECYCLES, 1)
        timings.seconds.append((sum(server.cpu_times()[:2]) - before) / _LIFECYCLES)

    ratio = Ratio("The server's own CPU for a lifecycle", "release 0.1.0", 0.5)
    with tempfile.TemporaryDirectory() as source:
        async with opened(bench.rounds, first_release.unpack(Path(source)), warm=WARM) as first:
            for _ in range(max(bench.rounds // 5, 1)):
                await measure(ratio.baseline, first)
                await measure(ratio.ours, bench)
    return [ratio]


async def _against(bench: Bench, work: str, baseline: str, target: float) -> list[tuple[Ratio, list[str]]]:
    """One ratio to Chrome as Playwright launches it and one to a leaner Chrome, each with its flags."""
    usual = Ratio(work, baseline, target)
    lean = Ratio(work, "the same without WebUI preloads", None, usual.ours)
    return [(usual, []), (lean, [await bench.without_preloads()])]


async def _first_page(bench: Bench, address: str) -> Browser:
    browser = await bench.playwright.chromium.connect_over_cdp(address)
    await browser.contexts[0].pages[0].goto(bench.page_url)
    return browser


async def _lifecycle(bench: Bench) -> None:
    async with bench.session() as session:
        await (await _first_page(bench, session["websocketUrl"])).close()


async def _empty_pool(bench: Bench) -> None:
    async def take() -> None:
        async with bench.session():
            pass

    await asyncio.gather(*(take() for _ in range(await bench.parked())))


async def _seconds_each(work: Work, count: int, clients: int) -> float:
    turns, start = iter(range(count)), time.perf_counter()

    async def client() -> None:
        for _ in turns:
            await work()

    await asyncio.gather(*(client() for _ in range(clients)))
    return (time.perf_counter() - start) / count


def _pss(bench: Bench) -> int:
    """Of the server and of both sides' browsers together, since they share the pages of one program."""
    total = 0
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            if process.pid == bench.server.process.pid or process.name().startswith(("chrom", "bwrap")):
                total += process.memory_full_info().pss
    return total
