import json
from urllib.parse import quote_plus

import pytest
from playwright.async_api import expect

from tests.support.recordings import events_of, record
from tests.support.sessions import act, release
from tests.support.site import Reply
from tests.support.tools import ToolClient

META = 4
RED, GREEN, BLUE = "rgb(255, 0, 0)", "rgb(0, 128, 0)", "rgb(0, 0, 255)"


def scenes(events):
    """The last part of each snapshot's address, and the event that follows its time on screen."""
    starts = [event for event in events if event["type"] == META]
    ends = [*({"timestamp": event["timestamp"] - 0.5} for event in starts[1:]), events[-1]]
    return [(start["data"]["href"].rpartition("/")[2], end) for start, end in zip(starts, ends, strict=True)]


@pytest.mark.parametrize("kind", ["shell", "headless"])
async def test_the_stock_player_replays_two_tabs_across_a_hibernation(
    http, site, connect, stock_player, kind
):
    page = """<h1>{}</h1><input id=word>
        <button onclick='out.append(`Sent ` + word.value)'>Go</button><p id=out>"""
    session = await record(http, kind)
    first = await connect(session["websocketUrl"])
    await first.goto(site.add("/one", page.format("First tab")))
    second = await first.context.new_page()
    await second.goto(site.add("/two", page.format("Second tab"), "b.test"))
    for tab, word in ((first, "apples"), (second, "pears")):
        await tab.fill("input", word)
        await tab.click("button")
    await act(http, session, "hibernate")
    before = await events_of(http, session)

    resumed = await connect(session["websocketUrl"])
    [tab] = [each for each in resumed.context.pages if each.url.endswith("/one")]
    await tab.goto(site.add("/three", page.format("After the night")))
    await tab.fill("input", "plums")
    await tab.click("button")
    await release(http, session)

    events = await events_of(http, session)
    assert events[: len(before)] == before
    assert [event["timestamp"] for event in events] == sorted(event["timestamp"] for event in events)
    seek, shown = await stock_player(events), []
    for name, end in scenes(events):
        shown.append((name, " ".join((await (await seek(end)).locator("body").inner_text()).split())))
    wanted = [
        ("one", "First tab Go Sent apples"),
        ("two", "Second tab Go Sent pears"),
        ("three", "After the night Go Sent plums"),
    ]
    assert [scene for scene in dict.fromkeys(shown) if scene in wanted] == wanted, shown


async def test_frames_and_styles_replay_under_a_strict_policy(http, site, connect, stock_player):
    inner = site.add(
        "/inner",
        Reply("<p>Innermost</p>", headers={"Content-Security-Policy": "default-src 'none'"}),
        "c.test",
    )
    foreign = site.add("/foreign", f"<p>Foreign</p><input><iframe src={inner}></iframe>", "b.test")
    sheet = site.add("/far.css", Reply("h2 { color: green }", headers={"Content-Type": "text/css"}), "b.test")
    policy = {"Content-Security-Policy": "default-src 'none'; frame-src *; style-src * 'unsafe-inline'"}
    body = f"""<link rel=stylesheet href={sheet}><style></style><h1>Outer</h1><h2>Far</h2><input id=set>
        <div id=host></div><iframe id=far src={foreign}></iframe>
        <iframe id=near srcdoc='<p>Near</p>'></iframe>"""
    session = await record(http, "headless")
    page = await connect(session["websocketUrl"])
    await page.add_init_script("window.messages = []; onmessage = (event) => messages.push(event.data)")
    await page.goto(site.add("/outer", Reply(body, headers=policy)))
    await page.frame_locator("#far").locator("input").fill("typed afar")
    await page.evaluate("""() => {
        const sheet = new CSSStyleSheet();
        sheet.replaceSync("b { color: blue }");
        const shadow = host.attachShadow({mode: "open"});
        Object.assign(shadow, {innerHTML: "<b>Shade</b>", adoptedStyleSheets: [sheet]});
    }""")
    await page.click("h1")
    await page.evaluate("""() => {
        document.querySelector("style").sheet.insertRule("h1 { color: red }");
        set.value = "by script";
        postMessage({type: "rrweb", origin, event: {type: 5, data: {tag: "forged"}}}, "*");
    }""")
    assert await page.evaluate("Object.keys(window).filter((name) => /tabyard|rrweb/i.test(name))") == []
    assert "Foreign" not in await page.evaluate("JSON.stringify(messages)")
    await release(http, session)

    events = await events_of(http, session)
    assert "forged" not in json.dumps(events)
    shown = await (await stock_player(events))(events[-1])
    await expect(shown.locator("h1")).to_have_css("color", RED)
    await expect(shown.locator("h2")).to_have_css("color", GREEN)
    await expect(shown.locator("#set")).to_have_value("by script")
    await expect(shown.frame_locator("#near").locator("p")).to_have_text("Near")
    await expect(shown.frame_locator("#far").locator("input")).to_have_value("typed afar")
    await expect(shown.frame_locator("#far").frame_locator("iframe").locator("p")).to_have_text("Innermost")
    await expect(shown.locator("b")).to_have_css("color", BLUE)


async def test_a_rewritten_document_and_the_back_button_are_followed(http, site, connect, stock_player):
    session = await record(http, "headless")
    page = await connect(session["websocketUrl"])
    await page.set_content("<h1>Written</h1><input>")
    await page.fill("input", "into the blank")
    await page.goto(site.add("/a", "<h1>A</h1><input>"))
    await page.goto(site.add("/b", "<h1>B</h1>"))
    await page.go_back()
    await page.fill("input", "back again")
    await release(http, session)

    events = await events_of(http, session)
    assert "into the blank" in json.dumps(events)
    shown = await (await stock_player(events))(events[-1])
    await expect(shown.locator("input")).to_have_value("back again")


async def test_passwords_stay_masked_when_revealed_and_sent(http, site, connect):
    password = 'mark3r "Zq7" é&x'
    form = """<form action=/done><input id=p name=p type=password>
        <input type=hidden name=t value=hidden-token>
        <input id=user><button id=send>Send</button></form><span id=echo></span>
        <button id=reveal onclick="p.type = 'text'; p.setAttribute('value', p.value);
            echo.append(p.value)">Show</button>"""
    site.add(
        "/done", lambda asked: f"<h1>Done</h1><a href='/again?{asked.query.partition('&')[0]}'>again</a>"
    )
    session = await record(http)
    page = await connect(session["websocketUrl"])
    await page.goto(site.add("/form", form))
    await page.fill("#user", "visible-name")
    await page.locator("#p").press_sequentially(password[:-2])
    await page.click("#reveal")
    await page.focus("#p")
    await page.keyboard.press("End")
    await page.keyboard.type(password[-2:])
    assert await page.get_attribute("#p", "data-rr-is-password") is None
    await page.click("#send")
    await page.click("h1")
    await release(http, session)

    assert quote_plus(password) in site.seen("/done")[0].query
    events = await events_of(http, session)
    assert "Zq7" not in json.dumps(events)
    assert "mark3r" not in json.dumps(events)
    assert "visible-name" in json.dumps(events)
    assert "hidden-token" not in json.dumps([event for event in events if event["type"] != META])


async def test_the_agent_tools_work_on_a_recorded_page_with_frames(http, site):
    frame = site.add("/frame", "<button onclick='this.textContent = `Pressed`'>Inside</button>", "b.test")
    site.add("/s.css", Reply("b { color: red }", headers={"Content-Type": "text/css"}))
    shadow = "<div><template shadowrootmode=open><button>Shaded</button></template></div>"
    frames = f"<iframe src={frame}></iframe><iframe src=/frame></iframe>"
    body = f"<link rel=stylesheet href=/s.css>{shadow * 20}{frames}"
    session, tools = await record(http), ToolClient(http)
    for _ in range(4):
        actions = [{"type": "navigate", "url": site.add("/framed", body)}, {"type": "wait", "text": "Inside"}]
        await tools.session("act", session["id"], actions=actions)
        for _ in range(4):
            assert json.dumps(await tools.session("snapshot", session["id"])).count("Inside") >= 2
    await release(http, session)
    assert "Inside" in json.dumps(await events_of(http, session))


async def test_recording_leaves_the_page_alone(http, site, connect):
    watcher = """<h1>Still</h1><script>window.changes = []; onload = () => new MutationObserver(
        (found) => changes.push(...found)
        ).observe(document, {subtree: true, childList: true, attributes: true})</script>"""
    session = await record(http)
    page = await connect(session["websocketUrl"])
    await page.goto(site.add("/still", watcher))
    await page.click("h1")
    assert await page.evaluate("changes.length") == 0
    await release(http, session)
    assert "Still" in json.dumps(await events_of(http, session))
