"""Chrome's own prompts, as a client that is not the agent tools meets them."""

import contextlib

import pytest
from playwright.async_api import Error, expect

from tests.support.prompts import ASKS, PAGE, guarded
from tests.support.site import Reply
from tests.support.waiting import until


async def create(http, kind):
    return (await http.post("/v1/sessions", json={"tabyard": {"kind": kind}})).raise_for_status().json()


@pytest.mark.parametrize("kind", ["shell", "headful"])
async def test_no_prompt_blocks_a_client(http, site, connect, kind):
    site.add("/to-app", Reply(status=302, headers={"Location": "app://in"}))
    site.add("/staff", guarded("right"))
    session = await create(http, kind)
    page = await connect(session["websocketUrl"])
    await page.goto(site.add("/asks", PAGE + "<input type=file oncancel='title = 1'>", "localhost"))
    # The first challenge to a script's call is not intercepted, so the call may be stopped instead.
    await page.click("#staff")
    await expect(page.locator("p")).to_contain_text("staff:")
    for name, (_, _, seen) in ASKS.items():
        await page.click(f"#{name}")
        await expect(page.locator("p")).to_have_text(f"{name}: {seen}")
    await page.bring_to_front()
    await page.click("input")
    await expect(page.locator("input")).to_have_attribute("title", "1")
    with contextlib.suppress(Error):
        await page.goto(site.url("/staff", "b.test"))
    await expect(page.locator("body")).to_have_text("Staff only")

    async def all_noted():
        timeline = await http.get(f"/v1/sessions/{session['id']}/timeline", params={"kind": "dialog"})
        noted = {event["type"] for event in timeline.raise_for_status().json()["events"]}
        return noted == {"fileChooser", *(kind for _, kind, _ in ASKS.values())}

    await until(all_noted, "every prompt in the timeline")


async def test_a_clients_own_handling_wins(http, site, connect):
    site.add("/staff", guarded("right"))
    session = await create(http, "headless")
    page = await connect(session["websocketUrl"])
    await page.goto(site.add("/asks", PAGE, "localhost"))
    await page.click("#staff")
    await expect(page.locator("p")).to_contain_text("staff:")

    box = await page.locator("#passkey").bounding_box()
    click = {"action": "click_mouse", "coordinates": [box["x"] + 5, box["y"] + 5], "screenshot": True}
    computer = f"/v1/sessions/{session['id']}/computer"
    assert "asked for a passkey" in (await http.post(computer, json=click)).json()["system"]
    await (await page.context.new_cdp_session(page)).send("Input.setIgnoreInputEvents", {"ignore": True})
    assert (await http.post(computer, json=click)).json()["code"] == "input_lost"

    context = await page.context.browser.new_context(
        http_credentials={"username": "ada", "password": "right"},
        permissions=["geolocation"],
        geolocation={"latitude": 1, "longitude": 2},
    )
    page = await context.new_page()
    picker = "<a onclick='showOpenFilePicker().then(([file]) => (text = file.name))'>Open</a>"
    await page.goto(site.add("/own", PAGE + picker, "localhost"))
    cdp = await context.new_cdp_session(page)
    await cdp.send("WebAuthn.enable")
    await cdp.send("WebAuthn.addVirtualAuthenticator", {"options": {"protocol": "ctap2", "transport": "usb"}})
    for name, seen in (("staff", "200"), ("place", "found"), ("passkey", "public-key")):
        await page.click(f"#{name}")
        await expect(page.locator("p")).to_have_text(f"{name}: {seen}")
    async with page.expect_file_chooser() as opened:
        await page.click("a")
    await (await opened.value).set_files({"name": "a.txt", "mimeType": "text/plain", "buffer": b"a"})
    await expect(page.locator("a")).to_have_text("a.txt")
