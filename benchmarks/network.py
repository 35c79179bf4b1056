"""What the relay costs, against a Chrome that reaches the site by itself."""

import itertools

from benchmarks.bench import Bench, Ratio
from tests.support.site import Reply

_DOWNLOAD = """async (url) => {
    const reader = (await fetch(url, {cache: "no-store"})).body.getReader();
    for (let size = 0, part; ; size += part.value.length) if ((part = await reader.read()).done) return size;
}"""
_BYTES = 100_000_000


async def network(bench: Bench) -> list[Ratio | str]:
    download = Ratio("100 MB download", "unconfined Chrome", 1.2)
    resources = Ratio("Page of 200 resources", "unconfined Chrome", 1.2)
    big = bench.site.add(
        "/big", Reply(bytes(_BYTES), headers={"Content-Type": "application/zip"}), "127.0.0.1"
    )
    bench.site.add("/part.js", Reply("//" + "x" * 10_000, headers={"Content-Type": "text/javascript"}))
    bench.site.add(
        "/many",
        lambda asked: "".join(f"<script async src=/part.js?{asked.query}-{n}></script>" for n in range(200)),
    )
    visits = itertools.count()
    direct = await bench.launch()
    async with bench.session() as session:
        relayed = await bench.playwright.chromium.connect_over_cdp(session["websocketUrl"])
        pages = {"ours": relayed.contexts[0].pages[0], "baseline": await direct.new_page()}
        for page in pages.values():
            await page.goto(bench.page_url)
        for _, (side, page) in itertools.product(range(bench.rounds), pages.items()):
            await bench.quiet()
            with getattr(download, side).timing():
                assert await page.evaluate(_DOWNLOAD, big) == _BYTES
            with getattr(resources, side).timing():
                await page.goto(bench.site.url(f"/many?{next(visits)}", "127.0.0.1"))
        await relayed.close()
    await direct.close()
    return [download, resources]
