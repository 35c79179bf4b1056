"""A person works in a session's browser through the interactive view."""

import asyncio
import base64

import pytest
from playwright.async_api import expect

from tests.support.sessions import create
from tests.support.site import Reply
from tests.support.tools import PASSWORD, ToolClient, add_login
from tests.support.viewer import view_socket
from tests.support.waiting import until

SHELL = {"kind": "shell"}
SELECT = """<select onchange="document.title = value"><option>One<option disabled>Two
<optgroup label=More><option>&lt;b>Three</optgroup></select>"""


async def sign_in(person, page):
    await person.click(page.get_by_label("Email"))
    await person.page.keyboard.type("ada@example.com")
    await person.page.keyboard.press("Tab")
    await person.page.keyboard.type(PASSWORD)
    await person.page.keyboard.press("Enter")


async def test_a_person_signs_in_through_the_interactive_view(http, site, connect, arrive):
    session = await create(http)
    page = await connect(session["websocketUrl"])
    await page.goto(add_login(site))
    person = await arrive(session["interactiveDebugUrl"])
    await sign_in(person, page)
    await expect(page.get_by_role("heading")).to_have_text("Welcome, Ada")
    await expect(person.page.get_by_label("Address")).to_have_value(site.url("/home"))
    await person.reads("Dashboard")
    assert site.seen("/enter")[0].body.startswith(b"email=ada%40example.com&")


async def test_nobody_signs_in_through_the_watch_link(http, site, connect, arrive):
    session = await create(http, tabyard=SHELL)
    page = await connect(session["websocketUrl"])
    await page.goto(login := add_login(site))
    await page.get_by_label("Email").focus()
    link = session["debugUrl"] + "?interactive=true"
    person = await arrive(link)
    await sign_in(person, page)
    async with view_socket(link) as socket:
        state = await socket.message(lambda message: message["tabs"])
        assert state["interactive"] is False
        for kind, fields in {
            "text": {"text": "x"},
            "keyDown": {"key": "x"},
            "mousePressed": {"x": 0.5, "y": 0.5, "button": "left"},
            "navigate": {"url": site.url()},
            "closeTab": {"id": state["page_id"]},
            "answer": {"id": "any", "accept": True},
            "done": {"id": "any"},
            "wake": {},
        }.items():
            await socket.send(kind, **fields)
            assert (await socket.error())["code"] == "forbidden"
    assert (await http.post(session["debugUrl"] + "/files?name=a", content=b"a")).status_code == 403
    assert (page.url, await page.get_by_label("Email").input_value()) == (login, "")
    assert not site.seen("/enter")
    for address in (session["interactiveDebugUrl"], session["websocketUrl"]):
        assert address[-43:] not in await person.page.content() + str(state)


async def test_paste_input_method_shortcuts_and_wheel(http, site, connect, arrive):
    session = await create(http, tabyard=SHELL)
    page = await connect(session["websocketUrl"])
    await page.goto(site.add("/", "<body style='height:4000px'><input>"))
    person = await arrive(session["interactiveDebugUrl"], permissions=["clipboard-read", "clipboard-write"])
    field, keyboard = page.locator("input"), person.page.keyboard
    await person.click(field)
    await keyboard.type("old")
    await keyboard.press("Control+a")
    await person.page.evaluate("navigator.clipboard.writeText('pasted 🙂')")
    await keyboard.press("Control+v")
    await expect(field).to_have_value("pasted 🙂")
    input_method = await person.page.context.new_cdp_session(person.page)
    await input_method.send(
        "Input.imeSetComposition", {"text": "にほ", "selectionStart": 2, "selectionEnd": 2}
    )
    await expect(field).to_have_value("pasted 🙂にほ")
    await keyboard.insert_text("日本")
    await expect(field).to_have_value("pasted 🙂日本")
    await person.page.mouse.wheel(0, 500)
    await page.wait_for_function("scrollY == 500")


@pytest.mark.parametrize("device", ["desktop", "mobile"])
async def test_a_tap_from_a_phone_reaches_a_corner(http, site, connect, arrive, device):
    session = await create(http, deviceConfig={"device": device})
    page = await connect(session["websocketUrl"])
    corner = "position:fixed;right:0;bottom:0;width:24px;height:24px"
    await page.goto(site.add("/", f"<button style='{corner}' onclick='document.title = `hit`'></button>"))
    phone = {"viewport": {"width": 390, "height": 780}, "has_touch": True}
    person = await arrive(session["interactiveDebugUrl"], **phone)
    await person.page.touchscreen.tap(*await person.spot(page.locator("button")))
    await expect(page).to_have_title("hit")
    await page.evaluate("document.title = ''")
    await person.press("Enlarge the page")
    await person.page.get_by_label("Move across the page").fill("1")
    await page.locator("button").evaluate("button => button.style.bottom = '50%'")
    await person.page.touchscreen.tap(*await person.spot(page.locator("button")))
    await expect(page).to_have_title("hit")


@pytest.mark.parametrize("kind", ["shell", "headless", "headful"])
async def test_selects_files_and_http_authentication(http, site, connect, arrive, kind):
    def guarded(request):
        if request.headers.get("Authorization") == "Basic " + base64.b64encode(b"ada:open").decode():
            return "<title>Inside</title>"
        return Reply("No", 401, {"WWW-Authenticate": 'Basic realm="Staff only"'})

    session = await create(http, tabyard={"kind": kind}, blockAds=True)
    page = await connect(session["websocketUrl"])
    frame = f"<iframe src={site.add('/frame', SELECT, 'b.test')}></iframe>"
    await page.goto(
        site.add("/", f"{SELECT}<input type=file>{frame}<a href={site.add('/in', guarded)}>In</a>")
    )
    person = await arrive(session["interactiveDebugUrl"])
    for document in (page.main_frame, page.frames[1]):
        await person.click(document.locator("select"))
        await expect(person.page.get_by_role("option", name="Two")).to_be_disabled()
        await person.page.get_by_role("option", name="<b>Three").click()
        await document.wait_for_function("document.title == '<b>Three' && !document.querySelector(':open')")
        await expect(person.page.get_by_role("listbox")).to_be_hidden()

    await person.click(page.locator("input"))
    await person.reads("Upload to a.test")
    await person.page.get_by_label("Files").set_input_files(
        {"name": "résumé.txt", "mimeType": "text/plain", "buffer": b"hello"}
    )
    await person.press("Upload")
    await page.wait_for_function("document.querySelector('input').files.length")
    chosen = await page.locator("input").evaluate("async ({files: [file]}) => [file.name, await file.text()]")
    assert chosen == ["résumé.txt", "hello"]
    await expect(person.page.get_by_role("dialog")).to_be_hidden()

    await person.click(page.get_by_role("link"))
    await person.reads("Staff only")
    await person.page.get_by_label("User name").fill("ada")
    await person.page.get_by_label("Password").fill("open")
    await person.press("Sign in")
    await expect(page).to_have_title("Inside")


async def test_dialogs_the_address_bar_and_tabs(http, site, arrive):
    session = await create(http)
    person = await arrive(session["interactiveDebugUrl"])
    address = person.page.get_by_label("Address")
    await address.fill("file:///nothing")
    await address.press("Enter")
    await person.reads("That is not a web address")
    asks = "<script>fetch('/said?' + prompt('<i>Name?', 'Bob'))</script><body bgcolor=blue>"
    await address.fill(site.add("/asks", asks).removeprefix("http://"))
    await address.press("Enter")
    await person.reads("<i>Name?")
    await expect(person.page.get_by_label("Your answer")).to_have_value("Bob")
    await person.page.get_by_label("Your answer").fill("Ada")
    await person.press("OK")
    assert (await until(lambda: site.seen("/said")))[0].query == "Ada"
    await person.sees("blue")
    await person.page.locator("#new-tab").click()
    await expect(address).to_have_value("")
    await person.press("Close New tab")
    await expect(address).to_have_value(site.url("/asks"))
    await person.press("Back")
    await expect(address).to_have_value("")


async def test_bad_messages_are_refused_and_the_view_goes_on(http):
    session = await create(http, tabyard=SHELL)
    async with view_socket(session["interactiveDebugUrl"]) as socket:
        for junk in ("{", "[]", b"bytes", '{"type": "Runtime.evaluate"}', '{"type": "mouseMoved", "x": 2}'):
            await socket.socket.send(junk)
            assert (await socket.error())["code"] == "invalid_request"
        await socket.send("answer", id="any", accept=True, files=["report.pdf"])
        assert "uploaded through this view" in (await socket.error())["message"]
    async with view_socket(session["interactiveDebugUrl"] + "?interactive=false") as socket:
        await socket.send("reload")
        assert (await socket.error())["code"] == "forbidden"


async def test_an_agent_hands_over_and_waits_for_done(http, site, connect, arrive):
    tools = ToolClient(http)
    session = await create(http, tabyard=SHELL)
    page = await connect(session["websocketUrl"])
    await page.goto(add_login(site))
    link = (await tools.session("handoff", session["id"], reason="Sign in <b>please"))["handoffUrl"]
    click = {"actions": [{"type": "click", "selector": "h1"}], "session_id": session["id"]}
    assert (await tools.refusal(operation="act", **click))[:2] == (409, "HANDOFF_PENDING")
    waiting = asyncio.create_task(tools.session("wait_handoff", session["id"], timeout=60_000))
    person = await arrive(link)
    await person.reads("Sign in <b>please")
    await sign_in(person, page)
    await person.reads("Dashboard")
    assert not waiting.done()
    await person.press("Done")
    await person.reads("All done")
    assert (await waiting)["handoffState"] == "done"
    assert (await tools.session("act", **click))["success"]
    await person.page.reload()
    await person.reads("This link no longer works")
