from playwright.async_api import expect

from tabyard.core.logs import Scrubber
from tabyard.recordings import service
from tests.support.accessibility import serious_faults
from tests.support.recordings import events_of, own_key_id, record, recordings_of
from tests.support.sessions import problem, release
from tests.support.waiting import until

PAGE = """<!doctype html><title>Orders</title>
<link rel=stylesheet href=/style.css><link rel=prefetch href=/next>
<style>@import "/more.css"; body { background: url(/paper.png); font: 20px sans-serif; margin: 60px }</style>
<h1>Orders</h1><img src=/logo.png onerror="fetch('/ran'); top.ran = true"><video src=/film.mp4></video>
<iframe src=/ ></iframe><object data=/thing></object><script>fetch("/ran"); top.ran = true</script>
<p><input id=word> <button onclick="out.append('Found ' + word.value)">Search</button><p id=out>"""


async def test_the_page_plays_seeks_fits_and_reaches_nothing(server, http, site, connect, window):
    session = await record(http)
    page = await connect(session["websocketUrl"])
    await page.goto(site.add("/orders", PAGE, "127.0.0.1"))
    await page.locator("#word").press_sequentially("lamps", delay=100)
    await page.click("button")
    async with recordings_of(server) as recordings:
        assert await recordings.recorded([session["id"]]) == set()
        await release(http, session)
        assert await recordings.recorded([session["id"], "other"]) == {session["id"]}
        path = recordings.replay_path(await own_key_id(http), session["id"])
    site.requests.clear()

    faults = []
    window.on("pageerror", lambda error: faults.append(error))
    await window.goto(f"{server.url}/healthz")
    await window.set_content(
        f"<body style='margin: 0'><iframe src={path} style='width: 100vw; height: 99vh; border: 0'>"
    )
    replay = window.frame_locator("iframe")
    shown = replay.frame_locator(".replayer-wrapper > iframe")
    await expect(shown.locator("h1")).to_have_text("Orders")
    await expect(replay.locator("#address")).to_have_text(site.url("/orders", "127.0.0.1"))
    await replay.get_by_label("Speed").select_option("2")
    await replay.get_by_role("button", name="Play").click()
    await expect(shown.locator("#out")).to_have_text("Found lamps")
    await expect(replay.get_by_role("button", name="Play")).to_be_visible()
    await replay.get_by_label("Position").press("Home")
    await expect(shown.locator("#out")).to_have_text("")
    await replay.get_by_label("Position").press("End")
    await expect(shown.locator("#out")).to_have_text("Found lamps")

    events = await events_of(http, session)
    typed = next(event for event in events if event["data"].get("text") == "lam")
    tab_id = next(event["data"]["tabId"] for event in reversed(events) if "href" in event["data"])
    for tab, remark in (("another", "That was in another tab."), (tab_id, "")):
        message = {"type": "seek", "time": typed["timestamp"], "tabId": tab}
        await window.evaluate("message => frames[0].postMessage(message)", message)
        await expect(replay.locator("#remark")).to_have_text(remark)
        await expect(shown.locator("#word")).to_have_value("lam")
    await window.evaluate("path => frames[0].location = path", f"{path}?again#t={events[-1]['timestamp']}")
    await expect(shown.locator("#out")).to_have_text("Found lamps")

    await window.set_viewport_size({"width": 340, "height": 320})

    async def fits():
        box = await replay.locator(".replayer-wrapper > iframe").bounding_box()
        return box["x"] > -1 and 300 < box["x"] + box["width"] < 341

    await until(fits, "the picture to fit")
    assert (site.requests, faults) == ([], [])
    assert [await frame.evaluate("window.ran") for frame in window.frames[:2]] == [None, None]
    assert path.rpartition("/")[2] not in Scrubber().scrub(path)


async def test_a_moment_within_a_long_pause_shows_the_page_of_that_time(server, window):
    def page(time, words):
        body = {"type": 2, "id": 3, "tagName": "body", "attributes": {"style": "background: url(http://[)"}}
        body["childNodes"] = [{"type": 3, "id": 4, "textContent": words}]
        root = {"type": 2, "id": 2, "tagName": "html", "attributes": {}, "childNodes": [body]}
        snapshot = {
            "node": {"type": 0, "id": 1, "childNodes": [root]},
            "initialOffset": {"left": 0, "top": 0},
        }
        return [
            {
                "type": 4,
                "data": {"href": f"http://a.test/{words}", "width": 80, "height": 60},
                "timestamp": time,
            },
            {"type": 2, "data": snapshot, "timestamp": time},
        ]

    events = [*page(10_000, "one"), *page(70_000, "two"), *page(130_000, "three")]
    events.append({"type": 5, "data": {"tag": "tabyard.end", "payload": {}}, "timestamp": 130_001})
    await window.route("**/events", lambda route: route.fulfill(json=events))
    await window.route("**/assets", lambda route: route.fulfill(json=[]))
    for time, words, remark in (
        (100_000, "two", ""),
        (1, "one", "That was before the recording began."),
        (200_000, "three", "That was after the recording ended."),
        (69_999, "one", ""),
    ):
        await window.goto(f"{server.url}/links/replay/any/any#t={time}")
        await expect(window.frame_locator(".replayer-wrapper > iframe").locator("body")).to_have_text(words)
        await expect(window.locator("#remark")).to_have_text(remark)
    assert await serious_faults(window) == []


async def test_a_wrong_or_expired_link_plays_nothing(server, http, window, monkeypatch):
    session = await record(http)
    await release(http, session)
    async with recordings_of(server) as recordings, server.http(None) as anyone:
        good = recordings.replay_path(await own_key_id(http), session["id"])
        assert (await anyone.get(f"{good}/events")).status_code == 200
        borrowed = recordings.replay_path(await own_key_id(http), "other").replace("other", session["id"])
        monkeypatch.setattr(service, "LINK_SECONDS", -1)
        for path in (
            good[:-1],
            f"{good}é",
            borrowed,
            recordings.replay_path(await own_key_id(http), session["id"]),
        ):
            for part in ("events", "assets"):
                assert problem(await anyone.get(f"{path}/{part}")) == (401, "invalid_link", None)
    await window.goto(server.url + path)
    await expect(window.get_by_role("status")).to_contain_text("has expired")
