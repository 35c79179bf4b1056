"""Drags, points of the viewport, and keys held down."""

import pytest
from pydantic import ValidationError

from tests.page.agent.conftest import ACTIONS

# As in many sortable lists, a row gives way once the pointer is past its middle.
LISTS = """<style>li { height: 30px; width: 90px; user-select: none } #across { display: flex } ol { list-style: none }</style>
<ol id=down><li id=a>a<li id=b>b<li id=c>c</ol><ol id=across><li id=d>d<li id=e>e</ol>
<ol id=native><li id=f draggable=true>f<li id=g draggable=true>g</ol><ol id=stuck><li id=h>h<li id=i>i</ol>
<script>
let held;
onmousedown = ({ target }) => ((held = target).classList.add("held"), held.style.opacity = 0.5);
onmouseup = ondragend = () => (held.classList.remove("held"), held.style.opacity = "", held = null);
onmousemove = ondragover = (event) => {
  const [axis, size] = held?.parentNode === across ? ["x", "width"] : ["y", "height"];
  const past = (row) => row ? event[axis] - row.getBoundingClientRect()[axis] - row.getBoundingClientRect()[size] / 2 : NaN;
  if (!held || held.parentNode === stuck) return;
  while (past(held.nextElementSibling) > 0) held.nextElementSibling.after(held);
  while (past(held.previousElementSibling) < 0) held.previousElementSibling.before(held);
};
</script>"""


async def test_a_row_takes_the_place_of_its_neighbour_or_the_result_says_not(agent):
    await agent.open(LISTS)
    for source, target, order in [
        ("a", "b", "bacdefg"),
        ("c", "a", "bcadefg"),
        ("d", "e", "bcaedfg"),
        ("f", "g", "bcaedgf"),
    ]:
        assert await agent.do(type="drag", selector=f"#{source}", to=f"#{target}") == {"changed": True}
        assert await agent.evaluate("down.textContent + across.textContent + native.textContent") == order
    await agent.evaluate("onmousemove = () => held?.id === 'b' && c.after(b)")
    assert "number 2 of its list, not 3" in (await agent.do(type="drag", selector="#b", to="#a"))["warning"]
    stuck = await agent.do(type="drag", selector="#h", to="#i")
    assert (stuck["changed"], "Nothing moved" in stuck["warning"]) == (False, True)


async def test_a_wire_ends_exactly_on_its_port_and_text_is_selected_whole(agent):
    node = '<div class=node style="height:60px"><div id={} style="width:10px;height:10px;margin-left:{}px"></div></div>'
    await agent.open(f"""<body style=margin:0><div style=user-select:none onmouseup="self.end = [event.x, event.y, event.altKey]">
        {node.format("out", 90)}{node.format("into", 0)}</div>
        <p id=a>Kettles sing <b>before</b> they boil.</p><p id=b>Pots do not.</p><canvas></canvas>
        <table><tr><td id=c>1<td>2<tr><td>3<td id=d>4</table>""")
    await agent.do(type="drag", selector="#out", to="#into", modifiers=["Alt"])
    assert await agent.evaluate("end") == [5, 65, True]
    await agent.do(type="drag", x=300, y=10, to={"x": 320, "y": 100})
    assert await agent.evaluate("end") == [320, 100, False]
    assert (await agent.do(type="drag", selector="#d", to="#c"))["selected"] == "1\t2\n3\t4"
    both = await agent.do(type="drag", selector="#a", to="#b")
    assert both == {"selected": "Kettles sing before they boil.\n\nPots do not.", "changed": True}
    assert (await agent.do(type="drag", selector="#b", to="#b"))["selected"] == "Pots do not."
    assert (
        "cannot be seen" in (await agent.do(type="drag", selector="canvas", by={"x": 20, "y": 0}))["warning"]
    )


async def test_points_of_the_viewport_and_keys_that_are_always_let_go(agent):
    await agent.open("""<body style="margin:0;height:3000px"><style>button { display: block; height: 40px }</style>
        <button onclick="self.shift = event.shiftKey; shift && alert()">Go</button><button disabled>Off</button>
        <div id=pane style="height:100px;overflow:auto"><p style="height:900px"></p></div>""")
    clicked = await agent.do(type="click", x=10, y=10, modifiers=["Shift"])
    assert (clicked["hit"], clicked["dialog"]["open"]) == ('<button> "Go"', True)
    await agent.do(type="dialog")
    await agent.click("Go")
    assert await agent.evaluate("shift") is False
    assert await agent.do(type="hover", x=10, y=50) == {"hit": '<button> "Off"'}
    assert "disabled" in (await agent.attempt(type="click", x=10, y=50)).error
    assert "1280 by 800" in (await agent.attempt(type="click", x=10, y=800)).error
    at = {"x": 50, "y": 120}
    assert "Nothing scrolled" in (await agent.do(type="scroll", at=at, direction="up"))["warning"]
    assert (await agent.do(type="scroll", at=at, distance=70))["y"] == 70
    assert (await agent.do(type="scroll", x=0, y=120, direction="down", distance=70))["y"] == 120
    assert await agent.evaluate("[pane.scrollTop, scrollY]") == [70, 120]


@pytest.mark.parametrize(
    "action",
    [
        {"type": "click"},
        {"type": "click", "x": 1},
        {"type": "hover", "selector": "a", "x": 1, "y": 1},
        {"type": "click", "x": 1, "y": 1, "position": {"x": 1, "y": 1}},
        {"type": "scroll", "at": {"x": 1, "y": 1}, "y": 0},
    ],
)
def test_an_action_has_one_aim(action):
    with pytest.raises(ValidationError):
        ACTIONS.validate_python([action])


async def test_force_clicks_where_a_covered_target_is(agent):
    await agent.open(
        """<button id=under>Under</button>
        <div id=veil style="position: fixed; inset: 0" onclick="document.title = 'veil'"></div>"""
    )

    acted = await agent.act({"type": "click", "selector": "#under", "force": True, "timeout": 2000})

    assert (acted.outcomes[0].error, acted.title) == (None, "veil")


async def test_a_drop_may_go_where_the_pointer_passes_through(agent):
    await agent.open(
        """<svg width=300 height=100><circle id=dot cx=20 cy=50 r=10 />
        <rect id=frame x=100 y=10 width=80 height=80 fill=none stroke=black /></svg>
        <script>onmousemove = (event) => event.buttons && dot.setAttribute('cx', event.offsetX)</script>"""
    )

    await agent.do(type="drag", selector="#dot", to="#frame", timeout=2000)

    assert await agent.evaluate("dot.cx.baseVal.value") == 140


async def test_a_drag_to_one_half_of_a_row_ends_in_that_half(agent):
    hours = "".join(f"<div class=hour><p id=h{n}></p><p id=h{n + 1}></p></div>" for n in (0, 2))
    await agent.open(
        f"""<style>p {{ height: 20px; margin: 0 }} p:first-child {{ border-bottom: 1px dotted }}</style>{hours}
        <script>onmouseup = (event) => (document.title = event.target.id)</script>"""
    )

    assert (await agent.act({"type": "drag", "selector": "#h1", "to": "#h2"})).title == "h2"
