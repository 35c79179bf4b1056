"""Getting a browser back: from sleep, and from hibernation."""

from benchmarks.bench import Bench, Ratio


async def wake(bench: Bench) -> list[Ratio | str]:
    ratio = Ratio("Wake from sleep, first answer", "cold launch", 0.05)
    named = await bench.post("/v1/browsers")
    browser = await bench.playwright.chromium.connect_over_cdp(named["cdp_url"])
    page = browser.contexts[0].pages[0]
    await page.goto(bench.page_url)
    await page.evaluate("self.mark = 7")
    for _ in range(bench.rounds):
        assert (await bench.post(f"/v1/browsers/{named['id']}/sleep"))["state"] == "asleep"
        await _time_cold_launch(bench, ratio)
        with ratio.ours.timing():
            mark = await page.evaluate("mark")
        assert mark == 7
    await browser.close()
    await bench.post(f"/v1/sessions/{named['id']}/release")
    return [ratio]


async def resume(bench: Bench) -> list[Ratio | str]:
    ratio = Ratio("Resume from hibernation, page loaded", "cold launch", 0.6)
    named = await bench.post("/v1/browsers")
    browser = await bench.playwright.chromium.connect_over_cdp(named["cdp_url"])
    page = browser.contexts[0].pages[0]
    await page.goto(bench.page_url)
    await page.evaluate("document.cookie = 'who=me'; localStorage.who = 'me'")
    for _ in range(bench.rounds):
        await browser.close()
        assert (await bench.post(f"/v1/sessions/{named['id']}/hibernate"))["status"] == "hibernated"
        await _time_cold_launch(bench, ratio)
        with ratio.ours.timing():
            browser = await bench.playwright.chromium.connect_over_cdp(named["cdp_url"])
            page = browser.contexts[0].pages[0]
            await page.wait_for_url(bench.page_url)
        kept = await page.evaluate("[document.title, document.cookie, localStorage.who]")
        assert kept == ["Home", "who=me", "me"]
    await browser.close()
    await bench.post(f"/v1/sessions/{named['id']}/release")
    return [ratio]


async def _time_cold_launch(bench: Bench, ratio: Ratio) -> None:
    await bench.quiet()
    with ratio.baseline.timing():
        browser = await bench.cold_launch()
    await browser.close()
    await bench.quiet()
