"""What the timeline notes of clicks, typing and other input, whoever sends them."""

from tests.support.credentials import USERNAME, store
from tests.support.sessions import act, create, release
from tests.support.tools import PASSWORD, ToolClient, add_login
from tests.support.viewer import view_socket
from tests.support.waiting import until

FORM = """<!doctype html><style>.icon::before { content: "+" }</style>
<label>Name <input></label> <textarea aria-label=Notes></textarea> <div contenteditable id=story>.</div>
<label>Colour <select><option value=r>Red<option value=b>Blue</select></label>
<label><input type=checkbox> Gift</label> <label>Day <input type=date></label> <input type=file id=cv>
<button class=icon>Add</button><button hidden>Add</button><button class=icon><b>Add</b></button>
<x-card><template shadowrootmode=open><button>Inner</button></template></x-card>
<p draggable=true id=card>Card</p><p id=bin ondragover="event.preventDefault()">Bin</p>
<iframe name=pay src="{frame}"></iframe>
<a href=/next onmousedown="location = '/next'">Pay</a><div style="height: 3000px"></div>
<script>onmessage = () => document.querySelector("iframe").remove()</script>"""
FORGER = """<button onclick="forge()">Real</button><input id=text>
<input type=checkbox id=box><label for=box>Box</label><select><option>One<option>Two</select>
<input type=date id=day><form onsubmit="return false"><button id=go></button></form>
<script>
const names = Object.getOwnPropertyNames(window).filter((name) => /tabyard|selectorOf|retired/i.test(name));
addEventListener("pointerdown", (event) => event.stopImmediatePropagation(), true);
function forge() {
  for (const element of [box, box.labels[0], go]) element.click();
  text.focus();
  document.execCommand("insertText", false, "forged");
  document.querySelector("select").value = "Two";
  day.value = "2030-01-01";
  for (const element of document.querySelectorAll("input, select")) {
    for (const type of "pointerdown pointerup keydown beforeinput input change wheel".split(" ")) {
      element.dispatchEvent(new Event(type, { bubbles: true }));
    }
  }
  console.debug('input {"id": 9, "input": {"type": "click"}}');
  scrollTo(0, 100);
}
</script>"""


async def inputs_of(http, session_id):
    answer = await http.get(f"/v1/sessions/{session_id}/timeline", params={"kind": "input"})
    return answer.raise_for_status().json()["events"]


def form_on(site):
    frame = site.add("/frame", "<button onclick=\"parent.postMessage(1, '*')\">Close</button>", "b.test")
    site.pages |= {"/next": "Paid"}
    return site.add("/form", FORM.replace("{frame}", frame))


async def test_playwrights_input_is_noted_with_targets_that_it_finds_again(http, site, connect):
    session = await create(http)
    page = await connect(session["websocketUrl"])
    await page.goto(form_on(site))
    await page.get_by_label("Name").press_sequentially("Adx")
    await page.keyboard.press("Backspace")
    await page.keyboard.type("a")
    await page.keyboard.press("Enter")
    await page.get_by_label("Notes").press_sequentially("one\ntwo")
    await page.fill("#story", "Once")
    await page.get_by_label("Colour").select_option("b")
    await page.get_by_text("Gift").click()
    await page.get_by_label("Day").fill("2026-12-31")
    await page.set_input_files("#cv", {"name": "résumé.txt", "mimeType": "text/plain", "buffer": b"x" * 9000})
    await page.locator("b").dblclick()
    await page.get_by_text("Inner").click(button="right", modifiers=["Shift"])
    await page.drag_and_drop("#card", "#bin")
    await page.frame_locator("iframe").get_by_text("Close").click()
    await page.mouse.wheel(0, 40)
    await page.wait_for_function("scrollY")
    await page.get_by_text("Pay").click()
    await page.wait_for_url("**/next")

    events = await inputs_of(http, session["id"])
    assert [event["text"] for event in events] == [
        'Typed "Ada" into textbox "Name"',
        'Pressed Enter in textbox "Name"',
        'Typed "one two" into textbox "Notes"',
        'Typed "Once" into element #story',
        'Selected "Blue" in combobox "Colour"',
        'Checked checkbox "Gift"',
        'Typed "2026-12-31" into textbox "Day"',
        'Uploaded "résumé.txt" to button "Choose File"',
        'Double-clicked button "+Add"',
        'Right-clicked button "Inner" with Shift',
        'Dragged p "Card" to p "Bin"',
        'Clicked button "Close"',
        "Scrolled the page",
        'Clicked link "Pay"',
    ]
    assert {event["actor"] for event in events} == {"cdp"}
    assert events[11]["target"]["frames"] == ['iframe[name="pay"]']
    path = f"/v1/sessions/{session['id']}/timeline"
    rest = (await http.get(path, params={"cursor": events[-1]["id"], "kind": "navigation"})).json()
    assert [event["url"] for event in rest["events"]] == [site.url("/next")]
    await page.goto(site.url("/form"))
    for target in filter(None, (event.get("target") for event in events)):
        scope = page.frame_locator(*target["frames"]) if target.get("frames") else page
        found = scope.locator(target["selector"])
        if target.get("role"):
            named = scope.get_by_role(target["role"], name=target["name"], exact=True)
            found = found.and_(named if target.get("nth") is None else named.nth(target["nth"]))
            assert (await named.count() > 1) == (target.get("nth") is not None)
        assert await found.count() == 1, target

    await page.goto(site.add("/forger", FORGER))
    await page.get_by_text("Real").click()
    assert await page.evaluate("[names, text.value]") == [[], "forged"]
    await page.set_content("<button>Written</button>")
    await page.click("button")
    await release(http, session)
    later = (await inputs_of(http, session["id"]))[len(events) :]
    assert [event["text"] for event in later] == ['Clicked button "Real"', 'Clicked button "Written"']


async def test_input_is_put_down_to_whoever_sent_it(http, site):
    await store(http, site.origin(), PASSWORD)
    session = await create(http, credentials={"autoSubmit": True})
    tools = ToolClient(http)
    await tools.session("act", session["id"], actions=[{"type": "navigate", "url": add_login(site)}])
    await until(lambda: site.seen("/home"), "autofill to sign in")
    actions = [
        {"type": "navigate", "url": form_on(site)},
        {"type": "select", "selector": "select", "value": "Blue"},
        {"type": "type", "selector": "[type=date]", "text": "2026-12-31"},
        {"type": "fill", "selector": "#story", "text": "Once"},
        {"type": "type", "selector": "textarea", "text": "Hello"},
        {"type": "scroll", "direction": "down"},
    ]
    await tools.session("act", session["id"], actions=actions)
    await act(http, session, "computer", action="press_key", keys=["Escape"])
    async with view_socket(session["interactiveDebugUrl"]) as socket:
        await socket.message(lambda state: state.get("page_id"))
        await socket.send("text", text="!")

        async def all_noted():
            events = await inputs_of(http, session["id"])
            return events if events[-1]["actor"] == "person" else None

        events = await until(all_noted, "the person's typing")
    assert [(event["actor"], event["text"]) for event in events] == [
        ("autofill", f'Typed "{USERNAME}" into textbox "Email"'),
        ("autofill", 'Typed a secret into textbox "Password"'),
        ("autofill", 'Clicked button "Sign in"'),
        ("tools", 'Selected "Blue" in combobox "Colour"'),
        ("tools", 'Typed "2026-12-31" into textbox "Day"'),
        ("tools", 'Typed "Once" into element #story'),
        ("tools", 'Clicked textbox "Notes"'),
        ("tools", 'Typed "Hello" into textbox "Notes"'),
        ("tools", "Scrolled the page"),
        ("computer", 'Pressed Escape in textbox "Notes"'),
        ("person", 'Typed "Hello!" into textbox "Notes"'),
    ]
