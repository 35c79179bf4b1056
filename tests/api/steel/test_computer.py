import base64
import functools
import json
import struct

import pytest

from tests.support.waiting import until

PAGE = """<body style="margin: 0; height: 5000px">
<style>body > * { position: absolute; top: 0; width: 100px; height: 100px }</style>
<textarea id="box"></textarea>
<button style="left: 200px" onclick="document.title = confirm('Sure?')">Ask</button>
<button style="left: 400px" onclick="window.open('/popup')">Open</button>
<input id="slider" type="range" value="0" style="left: 600px">"""


def size_of(result):
    image = base64.b64decode(result.base64_image, validate=True)
    assert image.startswith(b"\x89PNG")
    return struct.unpack(">II", image[16:24])


@pytest.fixture
def start(steel, connect, site):
    async def start(**options):
        session = await steel.sessions.create(**options)
        page = await connect(session.websocket_url)
        await page.goto(site.add("/desk", PAGE))
        return page, functools.partial(steel.sessions.computer, session.id)

    return start


async def test_all_nine_actions(start):
    page, act = await start(dimensions={"width": 900, "height": 600})
    await act(action="move_mouse", coordinates=[50.0, 40.0])
    assert json.loads((await act(action="get_cursor_position")).output) == {"x": 50, "y": 40}
    await act(action="click_mouse")
    await act(action="type_text", text="first try")
    await act(action="click_mouse", coordinates=[10, 10], num_clicks=2.0)
    await act(action="type_text", text="last", hold_keys=["shift"])
    await act(action="press_key", keys=["ctrl", "End"], duration=0.01)
    await act(action="type_text", text=" 🎉")
    assert await page.input_value("#box") == "LAST try 🎉"

    await act(action="drag_mouse", path=[[608, 52], [750, 52]])
    assert await page.input_value("#slider") == "100"
    await act(action="click_mouse", coordinates=[694, 52], click_type="down")
    await act(action="click_mouse", coordinates=[500, 300], click_type="up")
    assert await page.input_value("#slider") == "0"

    await page.evaluate("document.body.style.width = '5000px'")
    assert size_of(await act(action="scroll", delta_x=50, delta_y=400, screenshot=True)) == (900, 600)
    await page.wait_for_function("scrollX == 50 && scrollY == 400")
    assert (await act(action="wait", duration=0.01)).to_dict() == {}
    assert size_of(await act(action="take_screenshot")) == (900, 600)


async def test_points_are_those_of_the_screenshot_on_a_phone(start):
    page, act = await start(device_config={"device": "mobile"})
    assert size_of(await act(action="take_screenshot")) == (508, 1074)
    x = round(690 * await page.evaluate("visualViewport.scale"))
    assert x < 508
    await act(action="click_mouse", coordinates=[x, 26])
    assert int(await page.input_value("#slider")) > 80
    assert json.loads((await act(action="get_cursor_position")).output) == {"x": x, "y": 26}


async def test_a_dialog_is_reported_and_answered_by_key(start):
    page, act = await start()
    page.on("dialog", lambda _: None)
    clicked = await act(action="click_mouse", coordinates=[250, 50], screenshot=True)
    assert "confirm: 'Sure?'" in clicked.system
    assert "No screenshot" in clicked.error
    assert "Press Enter" in (await act(action="type_text", text="x")).error
    assert size_of(await act(action="press_key", keys=["Return"], screenshot=True)) == (1280, 800)
    assert await page.title() == "true"


async def test_a_dialog_that_no_client_attends_is_dismissed(start):
    page, act = await start()
    await page.context.browser.close()
    clicked = await act(action="click_mouse", coordinates=[250, 50], screenshot=True)
    assert ("Sure?" in clicked.system, clicked.error, size_of(clicked)) == (True, None, (1280, 800))


async def test_input_follows_a_popup_and_survives_its_closing(start, site):
    site.add("/popup", "<script>onkeydown = () => window.close()</script>")
    page, act = await start()
    async with page.expect_popup() as opening:
        await act(action="click_mouse", coordinates=[450, 50])
    popup = await opening.value
    await popup.wait_for_load_state()
    assert size_of(await act(action="take_screenshot")) == (1280, 800)
    assert (await act(action="press_key", keys=["Shift"])).error is None
    await until(popup.is_closed)
    await act(action="click_mouse", coordinates=[50, 50])
    await act(action="type_text", text="back")
    assert await page.input_value("#box") == "back"


@pytest.mark.light
async def test_bad_actions_are_refused_by_name_and_never_retried(http, steel):
    session = await steel.sessions.create()
    path = f"/v1/sessions/{session.id}/computer"
    for body, param in [
        ({}, "action"),
        ({"action": "dance"}, "action"),
        ({"action": "move_mouse", "coordinates": None}, "coordinates"),
        ({"action": "move_mouse", "coordinates": [1]}, "coordinates"),
        ({"action": "move_mouse", "coordinates": [1281, 5]}, "coordinates"),
        ({"action": "drag_mouse", "path": [[1, 1], [5, -1]]}, "path[1]"),
        ({"action": "drag_mouse", "path": [[1, 1]] * 501}, "path"),
        ({"action": "press_key", "keys": ["Hyper"]}, "keys"),
        ({"action": "type_text", "text": "x" * 5001}, "text"),
        ({"action": "wait", "duration": 41}, "duration"),
        ({"action": "scroll", "deltaY": 5}, "deltaY"),
    ]:
        answer = await http.post(path, json=body)
        assert (answer.status_code, answer.json()["param"]) == (400, param)
    await steel.sessions.release(session.id)
    answer = await http.post(path, json={"action": "click_mouse"})
    assert (answer.status_code, answer.headers["x-should-retry"]) == (409, "false")
