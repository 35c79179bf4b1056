import time

import pytest

from tabyard.browser.programs import find_program
from tabyard.core.settings import Settings
from tabyard.core.spec import Kind
from tests.support import browsers
from tests.support.sessions import act, problem, release
from tests.support.videos import details, grows_by, play, probe, scenes
from tests.support.viewer import view_socket
from tests.support.waiting import until

STORY = ["red", "lime", "blue", "yellow"]
PAINT = """async (colour) => {
    document.documentElement.style.background = colour;
    for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
}"""


async def test_a_video_shows_the_front_tab_in_true_time_and_plays_everywhere(
    server, http, site, connect, playwright, tmp_path
):
    asked_at = time.monotonic()
    browser = await browsers.make(http, video=True, dimensions={"width": 401, "height": 300})
    made_at = time.monotonic()
    path = f"/v1/sessions/{browser['id']}"
    page = await connect(browser["cdp_url"])
    await page.goto(site.add("/red", "<html style='background:red'>"))

    async def grows_and_stores_nothing():
        before = set(server.data_dir.glob("blobs/videos/*"))
        video = await grows_by(http, browser, 1)
        return set(server.data_dir.glob("blobs/videos/*")) == before and (before, video)

    stored, early = await until(grows_and_stores_nothing, "a still page to cost nothing")
    assert early["recording"]
    early_file = (await http.get(early["url"])).content
    live_playlist = (await http.get(f"{path}/hls")).text
    assert "#EXT-X-ENDLIST" not in live_playlist

    # The live view and a client's screencast get their own frames, and their leaving stops nothing.
    own, frames = await page.context.new_cdp_session(page), []
    own.on("Page.screencastFrame", lambda frame: frames.append(frame["data"]))
    await own.send("Page.startScreencast", {"format": "png"})
    async with view_socket(browser["live_url"]) as view:
        await view.frame()
    await until(lambda: frames, "the client's own frame")
    await own.send("Page.stopScreencast")
    assert all(frame.startswith("iVBOR") for frame in frames)

    await page.goto(site.add("/lime", "<html style='background:lime'>", "b.test"))
    await grows_by(http, browser, 1)
    await grows_by(http, browser, 1)
    second = await page.context.new_page()
    await second.goto(site.add("/blue", "<html style='background:blue'>"))
    await grows_by(http, browser, 1)
    await second.set_viewport_size({"width": 200, "height": 300})
    await grows_by(http, browser, 1)
    await page.context.browser.close()

    at_least = time.monotonic() - made_at
    await browsers.sleep(http, browser)
    at_most = time.monotonic() - asked_at + 0.2
    assert not (await details(http, browser))["recording"]
    await act(http, browser, "resume")
    await act(http, browser, "hibernate")
    tabs = (await connect(browser["cdp_url"])).context
    [page] = await until(lambda: [each for each in tabs.pages if each.url.endswith("/blue")], "the blue tab")
    await page.bring_to_front()
    await page.evaluate(PAINT, "yellow")
    await release(http, browser)

    video = await details(http, browser)
    assert (len(video["periods"]), video["truncated"], video["warnings"]) == (3, False, [])
    saved = server.cli("browsers", "video", browser["id"], "-o", tmp_path / "a.mp4")
    assert saved.returncode == 0, saved.stderr
    stream = await probe(tmp_path / "a.mp4")
    assert (stream["codec_name"], stream["width"], stream["height"]) == ("h264", 400, 300)
    assert float(stream["duration"]) == video["durationMs"] / 1000
    shown = [scene for scene in await scenes(tmp_path / "a.mp4") if scene[0] in STORY]
    assert [*dict.fromkeys(name for name, _, _ in shown)] == STORY
    assert at_least <= video["periods"][0]["durationMs"] / 1000 <= at_most
    assert shown[0][2] >= early["durationMs"] / 1000 - 0.1

    playlist = (await http.get(f"{path}/hls")).text
    assert playlist.endswith("#EXT-X-ENDLIST\n")
    assert [*dict.fromkeys(name for name, _, _ in await scenes(video["hlsUrl"]) if name in STORY)] == STORY

    player = await playwright.chromium.launch(executable_path=str(find_program(Kind.SHELL, Settings())))
    try:
        window = await player.new_page()
        await window.goto(site.add("/player", "<body>").replace("a.test", "127.0.0.1"))
        middles = {name: (start + end) / 2 for name, start, end in reversed(shown)}
        moments = [middles[name] for name in ("blue", "red", "lime")]
        expected = (pytest.approx(video["durationMs"] / 1000, abs=0.01), ["blue", "red", "lime"])
        assert await play(window, video["url"], moments) == expected
    finally:
        await player.close()

    whole = (tmp_path / "a.mp4").read_bytes()
    async with server.http(None) as anyone:
        assert (await anyone.get(early["url"])).content == early_file
        part = await anyone.get(video["url"], headers={"Range": "bytes=900-2999"})
        assert (part.status_code, part.content) == (206, whole[900:3000])
        stale = await anyone.get(video["url"], headers={"Range": "bytes=9-", "If-Range": '"other"'})
        assert (stale.status_code, stale.content) == (200, whole)
        assert (await anyone.get(video["url"], headers={"Range": "bytes=99999999-"})).status_code == 416
        assert (await anyone.get(video["url"].replace("token=", "token=1"))).status_code == 401
    assert b"x264" in whole
    assert stored
    assert not any(b"x264" in blob.read_bytes() for blob in stored)


async def test_a_browser_made_without_video_says_so(http):
    session = await browsers.make(http, name="plain", kind="shell")
    for route in ("video", "hls", "video-details"):
        answer = await http.get(f"/v1/sessions/{session['id']}/{route}")
        assert (answer.status_code, "tabyard.video" in answer.text) == (404, True)
    again = await http.post("/v1/browsers", json={"name": "plain", "video": True})
    assert problem(again) == (409, "name_taken", "video")
