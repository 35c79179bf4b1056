"""What the view shows as tabs open, crash, download and ask for folders, and how it is enlarged."""

import pytest
from playwright.async_api import expect

from tabyard.core.errors import TabyardError
from tabyard.page.view.addresses import addresses_for
from tests.support.accessibility import serious_faults
from tests.support.sessions import create, release
from tests.support.site import Reply
from tests.support.viewer import view_socket

SHELL = {"kind": "shell"}
SIZE = "(({width, height}) => [width, height])(document.getElementById('screen'))"


@pytest.mark.parametrize(
    ("typed", "addresses"),
    [
        (" shop.test/a?b ", ["https://shop.test/a?b", "http://shop.test/a?b"]),
        ("shop.test:443", ["https://shop.test:443", "http://shop.test:443"]),
        ("shop.test:8080", ["http://shop.test:8080", "https://shop.test:8080"]),
        ("localhost", ["http://localhost", "https://localhost"]),
        ("[::1]/a", ["http://[::1]/a", "https://[::1]/a"]),
        ("https://shop.test", ["https://shop.test"]),
        ("about:blank", ["about:blank"]),
    ],
)
def test_an_address_without_a_scheme_is_tried_with_both(typed, addresses):
    assert addresses_for(typed) == addresses


@pytest.mark.parametrize("typed", ["two words", "javascript:alert(1)", "shop.test:99999"])
def test_other_text_is_no_address(typed):
    with pytest.raises(TabyardError, match="not a web address"):
        addresses_for(typed)


async def test_it_shows_whole_pages_follows_the_work_and_reloads_a_crash(http, site, connect, arrive):
    session = await create(http)
    page = await connect(session["websocketUrl"])
    popup_url = site.add("/popup", "<body bgcolor=blue><input><button onclick=opener.focus()>Back</button>")
    opens = f"<button onclick=\"window.open('{popup_url}', '', 'width=500')\">Open</button>"
    await page.goto(site.add("/", f"<title>First</title><body bgcolor=red><input>{opens}"))
    person = await arrive(session["interactiveDebugUrl"])
    view = person.page

    async with page.expect_popup() as opened:
        await person.click(page.get_by_role("button"))
    popup = await opened.value
    await person.sees("blue")
    await person.click(popup.locator("input"))
    await view.keyboard.type("x")
    await expect(popup.locator("input")).to_have_value("x")
    await page.locator("input").fill("A script goes on here")
    await person.sees("red")
    await popup.locator("input").click()
    await person.sees("blue")
    await page.goto(site.add("/next", "<title>First</title><body bgcolor=lime>"))
    await person.sees("lime")
    await popup.close()

    await person.press("New tab")
    await expect(view.get_by_label("Address")).to_have_value("")
    await person.sees("white")
    await person.press("First")
    await person.sees("lime")
    assert await view.evaluate(SIZE) == [1280, 800]

    with pytest.raises(Exception, match=r"crash|ERR_ABORTED"):
        await page.goto("chrome://crash")
    await person.reads("This tab has crashed")
    await expect(view.locator("#screen")).to_be_hidden()
    assert await serious_faults(view) == []
    site.add("/next", "<body bgcolor=blue>")
    await person.press("Reload the tab")
    await person.sees("blue")
    await expect(view.locator("#badge")).to_have_text("In control")


async def test_downloads_folders_and_filling_a_window(server, http, site, connect, arrive, tmp_path):
    session = await create(http, tabyard=SHELL)
    page = await connect(session["websocketUrl"])
    report = site.add("/report", Reply("a,b", headers={"Content-Disposition": "attachment; filename=r.csv"}))
    field = "<input type=file webkitdirectory oncancel='document.title = `cancelled`'>"
    await page.goto(site.add("/", f"<a href={report}>Report</a>{field}"))
    person = await arrive(session["interactiveDebugUrl"])
    view = person.page

    await person.click(page.get_by_role("link"))
    link = view.get_by_role("link", name="r.csv")
    async with view.expect_download() as fetched:
        await link.click()
    assert (await (await fetched.value).path()).read_text() == "a,b"
    path = (await link.get_attribute("href")).partition("/downloads/")[2]
    assert (await http.get(f"{session['debugUrl']}/downloads/{path}")).status_code == 403
    async with view_socket(session["debugUrl"]) as watcher:
        assert (await watcher.message(lambda message: message["tabs"]))["downloads"] == []

    (tmp_path / "logs/old").mkdir(parents=True)
    for name in ("logs/a.txt", "logs/old/é.txt"):
        (tmp_path / name).write_text(name)
    await person.click(page.locator("input"))
    await person.reads("Upload a folder to a.test")
    assert await serious_faults(view) == []
    await person.press("Cancel")
    await expect(page).to_have_title("cancelled")
    await person.click(page.locator("input"))
    await view.get_by_role("dialog").wait_for()
    await view.get_by_label("Folder", exact=True).set_input_files(tmp_path / "logs")
    await person.press("Upload")
    await page.wait_for_function("document.querySelector('input').files.length")
    paths = await page.locator("input").evaluate(
        "({files}) => [...files].map((each) => each.webkitRelativePath)"
    )
    assert sorted(paths) == ["logs/a.txt", "logs/old/é.txt"]

    await person.press("Enlarge the view")
    await view.wait_for_function("() => document.fullscreenElement")
    await view.goto(f"{server.url}/healthz")  # A page of the server's own origin, as the dashboard is.
    await view.set_content(f"<iframe src='{session['interactiveDebugUrl']}' width=600 height=400></iframe>")
    frame, enlarge = view.locator("iframe"), view.frame_locator("iframe").get_by_label("Enlarge the view")
    await view.frame_locator("iframe").locator("#screen").wait_for()
    small = await frame.bounding_box()
    for wanted in ({"x": 0, "y": 0} | view.viewport_size, small, {"x": 0, "y": 0} | view.viewport_size):
        await enlarge.click()
        assert await frame.bounding_box() == wanted
    await release(http, session)
    await view.frame_locator("iframe").get_by_text("This session has ended").wait_for()
    assert await frame.bounding_box() == small
