"""What a viewer is shown, and what watching does to a session."""

import pytest
import websockets
from playwright.async_api import expect

from tests.support import browsers
from tests.support.sessions import act, create, reaches, read, release
from tests.support.tools import ToolClient
from tests.support.viewer import view_socket

SHELL = {"kind": "shell"}
ANIMATED = (
    "<body><script>(function draw(t) { document.body.innerText = t; requestAnimationFrame(draw) })()</script>"
)


async def test_it_paints_a_still_page_follows_a_popup_and_shows_a_background_tab(http, site, arrive):
    tools = ToolClient(http)
    tell = "<p onclick=opener.postMessage(1)>Tell</p>"
    popup = site.add(
        "/popup", f"<title>Popup</title><body bgcolor=blue><button onclick=self.close()>Close</button>{tell}"
    )
    hostile = "<img src=x onerror=alert(1)>"
    first = f"""<title>{hostile}</title><body bgcolor=red><a href={popup} target=_blank rel=opener>Open</a>
    <script>onmessage = () => document.bgColor = 'lime'</script>"""
    session_id = await tools.open(site.add("/", first))
    link = (await read(http, {"id": session_id}))["debugUrl"]
    person = await arrive(link)
    await person.sees("red")
    await person.reads(hostile)
    await tools.session("act", session_id, actions=[{"type": "click", "selector": "a"}])
    await tools.session("act", session_id, actions=[{"type": "tab", "tab": "newest"}])
    await person.sees("blue")
    other = await arrive(link + "?pageIndex=0&showControls=false&theme=dark")
    await other.sees("red")
    await expect(other.page.get_by_label("Address")).to_be_hidden()
    await tools.session("act", session_id, actions=[{"type": "click", "selector": "p"}])
    await other.sees("lime")
    await person.press(hostile)
    await person.sees("lime")
    await person.press("Follow the active tab")
    await person.sees("blue")
    await tools.session("act", session_id, actions=[{"type": "click", "selector": "button"}])
    await person.sees("lime")


async def test_it_embeds_in_a_sandboxed_frame_and_says_when_the_session_ends(http, site, connect, arrive):
    session = await create(http, tabyard=SHELL)
    await (await connect(session["websocketUrl"])).goto(site.url())
    host = f"""<script>onmessage = ({{data}}) => document.title = data.type + ' ' + data.url</script>
    <iframe sandbox=allow-scripts width=800 height=500 src="{session["debugUrl"]}"></iframe>"""
    page = (await arrive()).page
    await page.goto(site.add("/host", host, "127.0.0.1"))
    await expect(page).to_have_title(f"navigation {site.url()}")
    await page.frame_locator("iframe").locator("#screen").wait_for()
    await release(http, session)
    await page.frame_locator("iframe").get_by_text("This session has ended").wait_for()


async def test_a_stalled_viewer_drops_frames_and_delays_nobody(http, site, connect):
    session = await create(http, tabyard=SHELL)
    await (await connect(session["websocketUrl"])).goto(site.add("/", ANIMATED))
    async with view_socket(session["debugUrl"]) as stalled, view_socket(session["debugUrl"]) as keen:
        await stalled.frame()
        for _ in range(30):
            await keen.frame()
            await keen.send("ack")
        await release(http, session)
        assert sum([isinstance(data, bytes) async for data in stalled.socket]) == 2


async def test_watching_wakes_nothing_and_input_does(http, arrive):
    browser = await browsers.make(http)
    session = await read(http, browser)
    watcher = await arrive(session["debugUrl"])
    await browsers.sleep(http, browser)
    await watcher.reads("This browser is asleep")
    person = await arrive()
    await person.page.goto(browser["live_url"])
    await person.reads("This browser is asleep")
    assert (await browsers.look(http, browser))["state"] == "asleep"
    await person.press("Wake it")
    await browsers.becomes(http, browser, "awake")
    await person.sees("white")
    await act(http, session, "hibernate")
    await watcher.reads("This browser is hibernated")
    await expect(watcher.page.get_by_role("button", name="Resume it")).to_be_hidden()
    assert (await browsers.look(http, browser))["state"] == "hibernated"
    await person.press("Resume it")
    await watcher.reads("Watching")
    await expect(watcher.page.locator(".tab")).to_have_count(1)
    await release(http, session)


async def test_watching_counts_as_activity(http):
    watched = await create(http, tabyard=SHELL, inactivityTimeout=3000)
    async with view_socket(watched["debugUrl"]):
        await reaches(http, await create(http, tabyard=SHELL, inactivityTimeout=3000), "released")
        assert (await read(http, watched))["status"] == "live"
    assert (await reaches(http, watched, "released"))["releaseReason"] == "inactivity_timeout"


async def test_rotating_the_addresses_cuts_viewers_off(http):
    browser = await browsers.make(http)
    async with view_socket(browser["live_url"]) as socket:
        await socket.frame()
        (await http.post(browsers.path(browser, "rotate-url"))).raise_for_status()
        assert (await socket.goodbye())[0] == 1008
    with pytest.raises(websockets.InvalidStatus, match="401"):
        async with view_socket(browser["live_url"]):
            pass
    await release(http, browser)
