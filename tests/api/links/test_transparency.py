"""A client finds the browser as it would find a plain Chrome, whatever the server does on its own link."""

import json
import uuid
from urllib.parse import urlencode

from tests.support.sessions import create, reaches, read
from tests.support.tools import ToolClient
from tests.support.waiting import until
from tests.support.wire import refusal, wire

SETTINGS = "[navigator.userAgent, navigator.language, Intl.DateTimeFormat().resolvedOptions().timeZone]"


async def test_a_popup_starts_with_what_its_client_set_up(http, playwright, site):
    session = await create(http, userAgent="ours", tabyard={"locale": "de-DE", "timezone": "Europe/Berlin"})
    browser = await playwright.chromium.connect_over_cdp(session["websocketUrl"])
    context = await browser.new_context(
        user_agent="mine", viewport={"width": 400, "height": 500}, locale="fr-FR", timezone_id="Asia/Tokyo"
    )
    await context.add_init_script("window.mark = 1")
    await context.route(
        "**/popup", lambda route: route.fulfill(body="<title>mock</title>", content_type="text/html")
    )
    page = await context.new_page()
    await page.goto(site.url())
    assert await page.evaluate(SETTINGS) == ["mine", "fr-FR", "Asia/Tokyo"]
    for _ in range(3):
        blank = "() => { const w = open(''); return [w.mark, w.navigator.userAgent, w.innerHeight] }"
        assert await page.evaluate(blank) == [1, "mine", 500]
    for features in ("", "noopener", ""):
        async with context.expect_page(lambda opened: opened.url.endswith("/popup")) as popup:
            await page.evaluate("(features) => { open('/popup', '', features) }", features)
        await (await popup.value).wait_for_function("document.title == 'mock'")
    assert not site.seen("/popup")
    assert await browser.contexts[0].pages[0].evaluate(SETTINGS) == ["ours", "de-DE", "Europe/Berlin"]
    await browser.close()


async def test_a_stuck_tab_or_an_open_dialog_locks_no_client_out(http, playwright, site):
    session, tools = await create(http, tabyard={"kind": "shell"}), ToolClient(http)
    site.add(
        "/spins",
        "<script>onload = () => setTimeout(() => { navigator.sendBeacon('/now'); for (;;); })</script>",
    )
    asks = site.add("/asks", "<title>Asks</title><button onclick='confirm()'>Ask</button>", "c.test")
    actions = [{"type": "navigate", "url": asks}, {"type": "click", "selector": "button"}]
    await tools.session("act", session["id"], actions=actions)
    async with wire(session["websocketUrl"]) as client:
        [asking] = [
            each for each in (await client.call("Target.getTargets"))["targetInfos"] if each["url"] == asks
        ]
        for url in (site.url(), site.url("/spins", "b.test")):
            await client.call("Target.createTarget", {"url": url})
        await until(lambda: site.seen("/now") and site.seen("/"))

    browser = await playwright.chromium.connect_over_cdp(session["websocketUrl"], timeout=60_000)
    [context] = browser.contexts
    assert [await page.title() for page in context.pages] == ["Home"]
    async with context.expect_page() as answered:
        actions = [{"type": "tab", "tab": asking["targetId"]}, {"type": "dialog"}]
        assert (await tools.session("act", session["id"], actions=actions))["success"]
    assert await (await answered.value).title() == "Asks"
    await browser.close()


async def test_the_connect_address_honours_or_refuses_each_option(server, http):
    def address(**query):
        return f"{server.connect_url}?{urlencode({'apiKey': server.key, **query})}"

    chosen = str(uuid.uuid4())
    options = {
        "timeout": 60_000,
        "dimensions": json.dumps({"width": 900, "height": 700}),
        "tabyard.kind": "shell",
    }
    async with wire(address(sessionId=chosen, releaseOnDisconnect="true", **options)) as client:
        assert await client.evaluate("innerWidth") == 900
        session = await read(http, {"id": chosen})
        assert (session["timeout"], session["tabyard"]["kind"]) == (60_000, "shell")
        assert await refusal(address(sessionId=chosen, timeout=1000)) == (400, "invalid_request")
        assert await refusal(f"{session['websocketUrl']}&releaseOnDisconnect=true") == (
            400,
            "invalid_request",
        )
    await reaches(http, session, "released")
    assert await refusal(address(solveCaptcha="true")) == (400, "not_available")
    assert await refusal(address(timeout="soon")) == (400, "invalid_request")
    assert await refusal(address(**{"tabyard[colour]": "red"})) == (400, "unknown_field")


async def test_an_upload_keeps_a_name_that_comes_encoded(http):
    named = "form-data; name=file; filename=\"=?utf-8?B?w5w=?=\"; filename*=utf-8''%C3%9Cbersicht.pdf"
    body = f"--edge\r\nContent-Disposition: {named}\r\n\r\ntext\r\n--edge--\r\n"
    answer = await http.post(
        "/v1/files", content=body, headers={"content-type": "multipart/form-data; boundary=edge"}
    )
    assert answer.json()["path"] == "Übersicht.pdf"
