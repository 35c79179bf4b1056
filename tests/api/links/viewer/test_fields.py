"""A person fills in forms through the view: pickers, lists, the clipboard and a phone's keyboard."""

from playwright.async_api import expect

from tests.support import credentials
from tests.support.accessibility import serious_faults
from tests.support.sessions import create, read
from tests.support.tools import ToolClient
from tests.support.waiting import until

SHELL = {"kind": "shell"}
PICKED = {
    "date": "2031-04-05",
    "time": "13:45",
    "datetime-local": "2031-04-05T13:45",
    "month": "2031-04",
    "week": "2031-W14",
    "color": "#12ab34",
}
PLACES = ["Nepal", "Netherlands", "New Caledonia", "New Zealand", "Égypte", "Estonia", "Zambia"]
FORM = f"""{"".join(f"<p><input type={kind} id={kind}>" for kind in PICKED)}
<p><select>{"".join(f"<option>{name}" for name in PLACES)}</select>
<p><input id=city list=cities><datalist id=cities><option>Oslo<option value=OSA>Osaka<option>Rome</datalist>
<script>changes = []; onchange = (event) => changes.push(event.target.value);</script>"""
CALENDAR = """<input type=date id=day value=2031-04-05 min=2030-01-01>
<button onclick=day.showPicker()>Calendar</button>"""
CODE = """<input id=code maxlength=1><input maxlength=1><input maxlength=1><input id=word type=password>
<button id=new onclick="navigator.clipboard.writeText('by writeText')">Copy</button>
<button id=item onclick="navigator.clipboard.write([new ClipboardItem({'text/plain': 'by write'})])">Copy
</button><button id=old onclick="document.execCommand('copy')">Copy</button>
<script>
document.oncopy = (event) => {
  event.clipboardData.setData('text/plain', 'by event');
  event.stopPropagation();
  return false;
};
pastes = [];
addEventListener('paste', (event) => pastes.push([event.clipboardData.getData('text'), event.isTrusted]));
code.onpaste = (event) => {
  const boxes = document.querySelectorAll('input');
  [...event.clipboardData.getData('text')].forEach((digit, at) => boxes[at].value = digit);
  return false;
};
</script>"""
CLIPBOARD = ["clipboard-read", "clipboard-write"]


async def test_pickers_selects_and_suggestions_in_a_frame_of_another_site(http, site, connect, arrive):
    session = await create(http)
    page = await connect(session["websocketUrl"])
    frame = (
        f"<iframe src={site.add('/form', FORM, 'b.test')} style='margin: 90px 300px' width=500 height=600>"
    )
    await page.goto(site.add("/", CALENDAR + frame))
    form, person = page.frames[1], await arrive(session["interactiveDebugUrl"])
    view, keyboard = person.page, person.page.keyboard
    value = view.locator("#text")
    for kind, wanted in PICKED.items():
        await person.click(form.locator(f"#{kind}"), from_right=12)
        await expect(value).to_have_attribute("type", kind)
        await value.fill(wanted)
        await view.locator("#accept").dispatch_event("click")  # This browser's own picker covers it.
        await expect(form.locator(f"#{kind}")).to_have_value(wanted)
    assert await form.evaluate("[changes, document.querySelector(':open')]") == [list(PICKED.values()), None]

    await person.click(page.get_by_role("button", name="Calendar"))
    await expect(value).to_have_value(PICKED["date"])
    await expect(value).to_have_attribute("min", "2030-01-01")
    assert await serious_faults(view) == []
    await view.locator("#clear").dispatch_event("click")
    await expect(page.locator("#day")).to_have_value("")

    await view.evaluate("void (performance.now = () => 0)")  # However slowly they come, letters are one word.
    select = form.locator("select")
    for letters, wanted in (("new z", "New Zealand"), ("eg", "Égypte"), ("nnn", "New Caledonia")):
        await person.click(select)
        await view.get_by_role("listbox").wait_for()
        await keyboard.type(letters + "\n")
        await expect(select).to_have_value(wanted)
        await expect(view.get_by_role("listbox")).to_be_hidden()
    await keyboard.type("zam")
    await expect(select).to_have_value("Zambia")

    city, options = form.locator("#city"), view.get_by_role("option")
    await person.click(city)
    await expect(options).to_have_count(3)
    (x, y), box = await person.spot(city), await view.get_by_role("listbox").bounding_box()
    assert box["x"] < x < box["x"] + box["width"]
    assert 0 < box["y"] - y < 30
    await keyboard.type("os")
    await expect(options).to_have_text(["Oslo", "OSAOsaka"])
    assert await serious_faults(view) == []
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        await keyboard.press(key)
    await expect(city).to_have_value("OSA")
    await keyboard.press("Control+a")
    await keyboard.type("r")
    await options.get_by_text("Rome").click()
    await expect(city).to_have_value("Rome")


async def test_the_clipboard_works_both_ways(http, site, connect, arrive):
    session = await create(http, tabyard=SHELL)
    page = await connect(session["websocketUrl"])
    frame = f"<iframe src={site.add('/code', CODE, 'localhost')} allow=clipboard-write width=900></iframe>"
    await page.goto(site.add("/", f"<textarea>first</textarea>{frame}", "127.0.0.1"))
    person = await arrive(session["interactiveDebugUrl"], permissions=CLIPBOARD)
    keyboard, inner, text = person.page.keyboard, page.frames[1], page.locator("textarea")

    async def own_clipboard():
        return await person.page.evaluate("navigator.clipboard.readText()")

    async def gets(wanted):
        async def arrived():
            return await own_clipboard() == wanted

        await until(arrived, f"{wanted!r} on the person's clipboard")

    await person.page.evaluate("navigator.clipboard.writeText('mine')")
    await text.select_text()
    await page.keyboard.press("Control+c")  # A client's copy is not the person's.
    await page.evaluate("document.title = 'Copied by a script'")
    await person.reads("Copied by a script")
    assert await own_clipboard() == "mine"

    await person.click(text)
    for key in ("Control+a", "Control+x", "Control+v", "Control+v"):
        await keyboard.press(key)
    await expect(text).to_have_value("firstfirst")
    await gets("first")
    for button, wanted in {"new": "by writeText", "item": "by write", "old": "by event"}.items():
        await person.click(inner.locator(f"#{button}"))
        await gets(wanted)

    await person.page.evaluate("navigator.clipboard.writeText('472')")
    for field in ("#code", "#word"):
        await person.click(inner.locator(field))
        await keyboard.press("Control+v")
    await expect(inner.locator("#word")).to_have_value("472")
    assert await inner.locator("input").evaluate_all("all => all.map((each) => each.value)") == [
        *"472",
        "472",
    ]
    assert await inner.evaluate("pastes") == [["472", True], ["472", False]]
    await text.fill("")
    await page.keyboard.press("Control+v")
    assert await text.input_value() == ""


async def test_a_stored_credential_is_not_copied(http, site, arrive):
    tools = ToolClient(http)
    copier = """<button style='position: fixed; inset: 50% 0 0; width: 100%; height: 50%' type=button
      onclick="navigator.clipboard.writeText('It is ' + pass.value)">Copy</button>"""
    credential = await credentials.store(http, site.origin("127.0.0.1"))
    url = site.add("/login", credentials.FORM + copier, "127.0.0.1")
    session_id = await tools.open(url, credential_ids=[credential])
    await tools.session("act", session_id, actions=[credentials.typing(credential)])
    person = await arrive(permissions=CLIPBOARD)
    heard = []
    person.page.on(
        "websocket", lambda socket: socket.on("framereceived", lambda data: heard.append(str(data)))
    )
    await person.open((await read(http, {"id": session_id}))["interactiveDebugUrl"])
    await person.page.evaluate("navigator.clipboard.writeText('mine')")
    await person.page.mouse.click(500, 600)
    await person.reads("That holds a stored credential")
    assert await person.page.evaluate("navigator.clipboard.readText()") == "mine"
    credentials.assert_hidden(heard)


async def test_a_tap_opens_the_keyboard_and_the_field_stays_in_view(http, site, connect, arrive):
    session = await create(http, tabyard=SHELL)
    page = await connect(session["websocketUrl"])
    low = "<div style='position: fixed; right: 40px; bottom: 40px'><input type=email><p><input id=next></div>"
    await page.goto(site.add("/", f"<h1>Form</h1><input type=date>{low}"))
    person = await arrive(
        session["interactiveDebugUrl"], viewport={"width": 390, "height": 780}, has_touch=True
    )
    view, field, keys = person.page, page.locator("[type=email]"), person.page.locator("#keys")
    await person.tap(field)
    await expect(keys).to_be_focused()
    await expect(keys).to_have_attribute("inputmode", "email")
    await view.set_viewport_size({"width": 390, "height": 400})  # As a keyboard does.
    await view.wait_for_function("() => document.getElementById('screen').offsetWidth > 1000")
    x, y = await person.spot(field)
    assert (0 < x < 390, 0 < y < 400) == (True, True)

    await view.keyboard.insert_text("a")
    input_method = await view.context.new_cdp_session(view)
    await input_method.send("Input.imeSetComposition", {"text": "da", "selectionStart": 2, "selectionEnd": 2})
    await person.tap(page.locator("#next"))
    await expect(keys).to_have_attribute("inputmode", "text")
    await view.keyboard.insert_text("é")
    await expect(page.locator("#next")).to_have_value("é")
    await expect(field).to_have_value("ada")

    await view.set_viewport_size({"width": 390, "height": 780})
    await view.get_by_label("Address").wait_for()
    await person.tap(page.locator("h1"))
    await expect(keys).not_to_be_focused()
    await person.tap(page.locator("[type=date]"))
    await person.reads("Choose a date")
