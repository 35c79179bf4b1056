from playwright.async_api import expect

from tabyard.core.logs import Scrubber
from tabyard.recordings import service
from tests.support.recordings import record, recordings_of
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
        path = recordings.replay_path(session["id"])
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

    await window.set_viewport_size({"width": 340, "height": 320})

    async def fits():
        box = await replay.locator(".replayer-wrapper > iframe").bounding_box()
        return box["x"] > -1 and 300 < box["x"] + box["width"] < 341

    await until(fits, "the picture to fit")
    assert (site.requests, faults) == ([], [])
    assert [await frame.evaluate("window.ran") for frame in window.frames[:2]] == [None, None]
    assert path.rpartition("/")[2] not in Scrubber().scrub(path)


async def test_a_wrong_or_expired_link_plays_nothing(server, http, window, monkeypatch):
    session = await record(http)
    await release(http, session)
    async with recordings_of(server) as recordings, server.http(None) as anyone:
        good = recordings.replay_path(session["id"])
        assert (await anyone.get(f"{good}/events")).status_code == 200
        borrowed = recordings.replay_path("other").replace("other", session["id"])
        monkeypatch.setattr(service, "LINK_SECONDS", -1)
        for path in (good[:-1], f"{good}é", borrowed, recordings.replay_path(session["id"])):
            assert problem(await anyone.get(f"{path}/events")) == (401, "invalid_link", None)
    await window.goto(server.url + path)
    await expect(window.get_by_role("status")).to_contain_text("has expired")
