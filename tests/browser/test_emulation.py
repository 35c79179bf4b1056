import json

import pytest

from tests.support.sessions import create
from tests.support.site import Reply
from tests.support.waiting import until

SIZE = "[innerWidth, innerHeight]"
IDENTITY = """[navigator.userAgent, navigator.language, Intl.DateTimeFormat().resolvedOptions().timeZone,
               (1234.5).toLocaleString()]"""
SCRIPT = {"Content-Type": "text/javascript"}


async def open_popup(page, url, features=""):
    async with page.context.expect_page() as opened:
        await page.evaluate("([url, features]) => void open(url, '', features)", [url, features])
    popup = await opened.value
    await popup.wait_for_load_state()
    return popup


@pytest.mark.parametrize("kind", ["headless", "headful", "shell"])
async def test_dimensions_hold_in_every_tab_and_popup(http, connect, site, kind):
    url = site.add("/size", f"<script>first = {SIZE}</script>")
    session = await create(http, dimensions={"width": 1000, "height": 700}, tabyard={"kind": kind})
    page = await connect(session["websocketUrl"])
    tab = await page.context.new_page()
    for each in (page, tab):
        await each.goto(url)
    popup = await open_popup(page, url, "width=300,height=200")
    for each in (page, tab, popup):
        assert await each.evaluate("first") == [1000, 700]
    await tab.screenshot()
    await until(lambda: tab.evaluate("innerWidth == 1000 && innerHeight == 700"))

    await page.set_viewport_size({"width": 640, "height": 480})
    assert await page.evaluate(SIZE) == [640, 480]
    own = await page.context.browser.new_page(viewport={"width": 800, "height": 500})
    assert await own.evaluate(SIZE) == [800, 500]


async def test_identity_holds_in_tabs_frames_and_workers(http, connect, site):
    expected = ["Agent/1.0", "de-DE", "Asia/Tokyo", "1.234,5"]
    report = f"fetch('/report?' + where, {{method: 'POST', body: JSON.stringify({IDENTITY})}})"
    for where in ("worker", "shared", "service"):
        site.add(f"/{where}.js", Reply(f"where = '{where}'; {report}", headers=SCRIPT))
    frame = site.add("/frame", f"<script>where = 'frame'; {report}</script>", "b.test")
    popup_url = site.add("/popup", f"<script>where = 'popup'; {report}</script>", "localhost")
    url = site.add(
        "/top",
        f"""<iframe src="{frame}"></iframe><script>where = 'top'; {report}; new Worker('/worker.js');
        new SharedWorker('/shared.js'); navigator.serviceWorker.register('/service.js')</script>""",
        "localhost",
    )
    session = await create(http, userAgent="Agent/1.0", tabyard={"locale": "de_DE", "timezone": "Asia/Tokyo"})
    assert session["userAgent"] == "Agent/1.0"
    page = await connect(session["websocketUrl"])
    await page.goto(url)
    popup = await open_popup(page, popup_url)
    await until(lambda: len(site.seen("/report")) == 6, "every report")
    # Chrome's overrides miss `navigator.userAgent` in two kinds of worker, and one script's own request.
    for report in site.seen("/report"):
        first = 1 if report.query in ("shared", "service") else 0
        assert json.loads(report.body)[first:] == expected[first:], report.query
    headers = {
        r.path + r.query: (r.headers["User-Agent"], r.headers["Accept-Language"][:5]) for r in site.requests
    }
    del headers["/service.js"]
    assert headers == dict.fromkeys(headers, ("Agent/1.0", "de-DE"))

    await page.close()

    async def still_the_same():
        return await popup.evaluate(IDENTITY) == expected

    await until(still_the_same, "the popup to keep the identity that its opener's process held")


async def test_a_mobile_device_has_touch_and_says_that_it_is_mobile(steel, connect, site):
    session = await steel.sessions.create(device_config={"device": "mobile"})
    page = await connect(session.websocket_url)
    await page.goto(site.add("/m", '<meta name="viewport" content="width=device-width">', "localhost"))
    facts = "[innerWidth, screen.height, navigator.maxTouchPoints > 0, navigator.userAgentData.mobile]"
    assert await page.evaluate(facts) == [508, 1074, True, True]
    assert site.seen("/m")[0].headers["User-Agent"] == session.user_agent
    assert "Mobile" in session.user_agent


async def test_headless_false_gives_a_real_window(steel, connect):
    session = await steel.sessions.create(headless=False)
    page = await connect(session.websocket_url)
    assert (session.headless, session.tabyard["kind"]) == (False, "headful")
    assert "Headless" not in await page.evaluate("navigator.userAgent")
    await page.close()
    assert (await steel.sessions.computer(session.id, action="take_screenshot")).base64_image


async def test_only_a_session_that_was_given_a_root_trusts_it(steel, connect, secure_site, authority):
    trusting = await steel.sessions.create(ca_certificates=[authority.cert_pem.bytes().decode()])
    assert (await (await connect(trusting.websocket_url)).goto(secure_site.url())).ok
    page = await connect((await steel.sessions.create()).websocket_url)
    with pytest.raises(Exception, match="ERR_CERT_AUTHORITY_INVALID"):
        await page.goto(secure_site.url())
