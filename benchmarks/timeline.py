"""What the timeline adds to a start and to a page load, against sessions that keep none."""

import itertools

from benchmarks.bench import Bench, Ratio
from tests.support.site import Reply

_RESOURCES = 200
_KINDS = (
    ("<script defer src=/part.js?{}></script>", "/part.js", "text/javascript", "//" + "x" * 5000),
    ("<link rel=stylesheet href=/part.css?{}>", "/part.css", "text/css", "p { margin: 0 }"),
    ("<img src=/part.svg?{}>", "/part.svg", "image/svg+xml", '<svg xmlns="http://www.w3.org/2000/svg"/>'),
)
_SIDES = (("ours", True), ("baseline", False))


async def timeline(bench: Bench) -> list[Ratio | str]:
    return [await _page_load(bench), await _first_page(bench)]


async def _page_load(bench: Bench) -> Ratio:
    ratio = Ratio(f"A page of {_RESOURCES} resources, timeline on", "timeline off", 1.1)
    for _, path, media_type, body in _KINDS:
        bench.site.add(path, Reply(body, headers={"Content-Type": media_type, "Cache-Control": "no-store"}))
    parts = "".join(_KINDS[n % len(_KINDS)][0].format(n) for n in range(_RESOURCES))
    url = bench.site.add("/parts", f"<!doctype html>{parts}", "127.0.0.1")

    async with bench.session() as kept, bench.session(tabyard={"timeline": False}) as plain:
        pages = {}
        for side, session in (("ours", kept), ("baseline", plain)):
            browser = await bench.playwright.chromium.connect_over_cdp(session["websocketUrl"])
            pages[side] = browser.contexts[0].pages[0]
            await pages[side].goto(f"{url}?warm")
        for visit, (side, page) in itertools.product(range(bench.rounds), pages.items()):
            await bench.quiet()
            with getattr(ratio, side).timing():
                await page.goto(f"{url}?{visit}")

    wanted = {"kind": "request,dropped", "last": _RESOURCES}
    noted = (await bench.http.get(f"/v1/sessions/{kept['id']}/timeline", params=wanted)).raise_for_status()
    assert [event["kind"] for event in noted.json()["events"]] == ["request"] * _RESOURCES, (
        "Requests are missing."
    )
    return ratio


async def _first_page(bench: Bench) -> Ratio:
    ratio = Ratio("Create, connect, first page, timeline on", "timeline off", 1.05)
    for _, (side, is_on) in itertools.product(range(bench.rounds), _SIDES):
        await bench.quiet()
        with getattr(ratio, side).timing():
            session = await bench.post("/v1/sessions", tabyard={"timeline": is_on})
            browser = await bench.playwright.chromium.connect_over_cdp(session["websocketUrl"])
            await browser.contexts[0].pages[0].goto(bench.page_url)
        await bench.post(f"/v1/sessions/{session['id']}/release")
        await browser.close()
    return ratio
