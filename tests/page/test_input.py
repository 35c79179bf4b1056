import pytest

from tabyard.core.errors import TabyardError
from tabyard.page.context.visits import load
from tabyard.page.input import Interrupted
from tabyard.page.keyboard import Keyboard
from tabyard.page.keys import parse_chord
from tabyard.page.pointer import Pointer
from tests.support.waiting import until

PAGE = """<body style="margin: 0; height: 5000px">
<style>body > * { position: absolute; top: 0; width: 100px; height: 100px }</style>
<textarea id="box"></textarea>
<div id="card" style="left: 200px" draggable="true"
     ondragstart="event.dataTransfer.setData('text/plain', 'card')">card</div>
<div style="left: 400px" ondragover="event.preventDefault()"
     ondrop="event.preventDefault(); dropped = event.dataTransfer.getData('text/plain')"></div>
<input id="slider" type="range" value="0" style="left: 600px">
<script>
  events = []; dropped = null; box.focus();
  for (const type of ["keydown", "keyup", "click", "dblclick", "auxclick", "contextmenu"])
    addEventListener(type, (event) => events.push(event));
  oncontextmenu = () => false;
</script>"""


async def value_of(tab, expression):
    outcome = await tab.channel.send("Runtime.evaluate", {"expression": expression, "returnByValue": True})
    return outcome["result"].get("value")


@pytest.fixture
async def page(tab, site):
    await load(tab, site.add("/input", PAGE))
    return tab


@pytest.mark.parametrize(
    ("names", "keys"),
    [
        (["A", "ctrl"], ["Control", "a"]),
        (["cmd+shift+Z"], ["Meta", "Shift", "z"]),
        (["Control++"], ["Control", "+"]),
        (
            ["Return", "Page_Down", "ESC", "Space", "f5", "A", "é"],
            ["Enter", "PageDown", "Escape", " ", "F5", "A", "é"],
        ),
    ],
)
def test_keys_go_by_many_names(names, keys):
    assert [key.key for key in parse_chord(names)] == keys


def test_an_unknown_key_is_refused():
    with pytest.raises(TabyardError, match="no key is named 'Hyper'"):
        parse_chord(["Hyper+a"])


async def test_typing_sends_real_key_events(page):
    await Keyboard().type(page, "a!\n")
    fields = "events.map((e) => [e.type, e.key, e.code, e.keyCode, e.shiftKey, e.isTrusted])"
    keys = [["a", "KeyA", 65, False], ["!", "Digit1", 49, True], ["Enter", "Enter", 13, False]]
    assert await value_of(page, fields) == [
        [kind, *key, True] for key in keys for kind in ("keydown", "keyup")
    ]


async def test_any_script_can_be_typed(page):
    text = 'Zoë `~\\"<b> привет 你好 مرحبا 👩‍👩‍👧 🇫🇷\r\nend'
    await Keyboard().type(page, text)
    assert await value_of(page, "box.value") == text.replace("\r\n", "\n")


@pytest.mark.parametrize("modifier", ["Control", "Meta"])
async def test_editing_shortcuts_work(page, modifier):
    keyboard = Keyboard()
    await keyboard.type(page, "ab")
    for chord in ("{}+a", "{}+x", "{}+v", "{}+v", "Shift+c", "Backspace", "{}+z", "End", "Shift+1"):
        await keyboard.press(page, parse_chord([chord.format(modifier)]))
    assert await value_of(page, "box.value") == "ababC!"


async def test_clicks_have_buttons_counts_and_modifiers(page):
    keyboard = Keyboard()
    pointer = Pointer(keyboard)
    await pointer.move(page, (50, 300))
    await pointer.click(page, count=2)
    async with keyboard.holding(page, parse_chord(["Shift"])):
        await pointer.click(page, "right")
    clicks = "events.filter((e) => e.clientY == 300).map((e) => [e.type, e.button, e.shiftKey])"
    assert await value_of(page, clicks) == [
        *([kind, 0, False] for kind in ("click", "click", "dblclick")),
        *([kind, 2, True] for kind in ("contextmenu", "auxclick")),
    ]


async def test_dragging_drops_and_slides_and_the_wheel_scrolls(page):
    pointer = Pointer(Keyboard())
    await pointer.drag(page, [(250, 50), (402, 50)])
    await until(lambda: value_of(page, "dropped == 'card'"))
    await pointer.drag(page, [(608, 52), (750, 52)])
    assert await value_of(page, "slider.value") == "100"
    await pointer.wheel(page, 0, 300)
    await until(lambda: value_of(page, "scrollY == 300"))


async def test_a_dialog_interrupts_input_and_leaves_no_key_down(page):
    keyboard = Keyboard()
    await value_of(page, "box.onkeydown = (event) => event.key == 'b' && alert('Stop') || true")
    with pytest.raises(Interrupted, match="alert: 'Stop'"):
        await keyboard.press(page, parse_chord(["Control+b"]))
    await page.channel.send("Page.handleJavaScriptDialog", {"accept": True})
    await until(lambda: not page.dialog)
    await keyboard.type(page, "c")
    assert await value_of(page, "box.value") == "c"
