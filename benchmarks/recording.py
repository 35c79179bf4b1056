"""What recording adds to a page load, against a session that is not recorded."""

import itertools

from benchmarks.bench import Bench, Ratio
from tests.support.site import Reply

_ROWS = 300
_SCRIPTS = 20
_ROW = "<tr><td><a href=/item/{0}>Item {0}</a><td>In stock<td><b>{0}.00</b><td><button>Add</button>"
# A timer set now runs after the one in which the recorder takes its snapshot.
_SETTLE = "new Promise((done) => setTimeout(done))"


async def recording(bench: Bench) -> list[Ratio | str]:
    load = Ratio("Page load with recording on", "recording off", 1.15)
    settled = Ratio("", "", 0)
    rules = "".join(f".rule-{n} {{ margin: {n}px }}" for n in range(500))
    bench.site.add("/shop.css", Reply(rules, headers={"Content-Type": "text/css"}))
    bench.site.add("/shop.js", Reply("//" + "x" * 10_000, headers={"Content-Type": "text/javascript"}))
    scripts = "".join(f"<script defer src=/shop.js?{n}></script>" for n in range(_SCRIPTS))
    rows = "".join(map(_ROW.format, range(_ROWS)))
    bench.site.add(
        "/shop", f"<!doctype html><link rel=stylesheet href=/shop.css>{scripts}<table>{rows}</table>"
    )
    visits = itertools.count()

    async with bench.session(tabyard={"record": True}) as recorded, bench.session() as plain:
        pages = {}
        for side, session in (("ours", recorded), ("baseline", plain)):
            browser = await bench.playwright.chromium.connect_over_cdp(session["websocketUrl"])
            pages[side] = browser.contexts[0].pages[0]
            await pages[side].goto(bench.site.url("/shop", "127.0.0.1"))
        for _, (side, page) in itertools.product(range(bench.rounds), pages.items()):
            await bench.quiet()
            with getattr(settled, side).timing():
                with getattr(load, side).timing():
                    await page.goto(bench.site.url(f"/shop?{next(visits)}", "127.0.0.1"))
                await page.evaluate(_SETTLE)

    events = (await bench.http.get(f"/v1/sessions/{recorded['id']}/events")).raise_for_status()
    assert events.text.count(f"Item {_ROWS - 1}") > bench.rounds, "A page is missing from the recording."
    extra = (settled.ours.median - settled.baseline.median) * 1000
    return [
        load,
        f"The recorder takes its snapshot after the load event. Counting that, a page of {_ROWS} table rows "
        f"is free for the next command {extra:.0f} ms later "
        f"({settled.ours.median / settled.baseline.median:.2f} times as long).",
    ]
