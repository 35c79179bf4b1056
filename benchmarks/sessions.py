"""Starting, releasing and scraping, and the server's memory."""

import contextlib

import psutil

from benchmarks.bench import Bench, Ratio
from tabyard.core.settings import MB

_IN_A_ROW = 20
_HELD_SESSIONS = 10


async def start(bench: Bench) -> list[Ratio | str]:
    first_page = Ratio("Create, connect, first page; pool warm", "cold launch", 0.25)
    release = Ratio("Release answers", "`browser.close()`", 0.25)
    for _ in range(bench.rounds):
        await bench.quiet()
        with first_page.baseline.timing():
            browser = await bench.cold_launch()
        await bench.quiet()
        with release.baseline.timing():
            await browser.close()
        await bench.quiet()
        with first_page.ours.timing():
            session = await bench.post("/v1/sessions")
            browser = await bench.playwright.chromium.connect_over_cdp(session["websocketUrl"])
            await browser.contexts[0].pages[0].goto(bench.page_url)
        await bench.quiet()
        with release.ours.timing():
            await bench.post(f"/v1/sessions/{session['id']}/release")
        await browser.close()
    return [first_page, release]


async def back_to_back(bench: Bench) -> list[Ratio | str]:
    ratio = Ratio(f"The same with release, {_IN_A_ROW} times without a pause", "cold launch and close", 0.9)
    for _ in range(max(bench.rounds // 5, 1)):
        await bench.quiet()
        with ratio.baseline.timing():
            for _ in range(_IN_A_ROW):
                await (await bench.cold_launch()).close()
        await bench.quiet()
        with ratio.ours.timing():
            for _ in range(_IN_A_ROW):
                async with bench.session() as session:
                    browser = await bench.playwright.chromium.connect_over_cdp(session["websocketUrl"])
                    await browser.contexts[0].pages[0].goto(bench.page_url)
                    await browser.close()
    return [ratio]


async def scrape(bench: Bench) -> list[Ratio | str]:
    ratio = Ratio("`/v1/scrape`, after a pause", "new context in a running Chrome", 0.5)
    browser = await bench.cold_launch()
    for _ in range(bench.rounds):
        await bench.quiet()
        with ratio.baseline.timing():
            page = await browser.new_page()
            await page.goto(bench.page_url)
            await page.content()
            await page.context.close()
        await bench.quiet()
        with ratio.ours.timing():
            await bench.post("/v1/scrape", url=bench.page_url)
    await browser.close()
    return [ratio]


async def memory(bench: Bench) -> list[Ratio | str]:
    async def pss() -> float:
        await bench.quiet()
        return psutil.Process(bench.server.process.pid).memory_full_info().pss / MB

    idle = await pss()
    async with contextlib.AsyncExitStack() as held:
        for _ in range(_HELD_SESSIONS):
            session = await held.enter_async_context(bench.session())
            browser = await bench.playwright.chromium.connect_over_cdp(session["websocketUrl"])
            held.push_async_callback(browser.close)
            await browser.contexts[0].pages[0].goto(bench.page_url)
        each = (await pss() - idle) / _HELD_SESSIONS
    return [f"The server alone (PSS): {idle:.0f} MiB idle (target 150), {each:.1f} MiB a session (target 3)."]
