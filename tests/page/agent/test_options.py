"""The options of actions that are seldom given."""

PRESSES = """<button id=go style="width: 100px; height: 40px; border: 0; padding: 0">Go</button><script>
const presses = []; let downAt;
go.onmousedown = (event) => (downAt = event.timeStamp);
go.onmouseup = (e) => presses.push([e.button, e.detail, e.offsetX, e.offsetY, e.timeStamp - downAt >= 140]);
</script>"""


async def test_a_click_takes_its_button_count_position_and_delay(agent):
    await agent.open(PRESSES)

    for options in (
        {"button": "right"},
        {"button": "middle"},
        {"clickCount": 2, "position": {"x": 5, "y": 7}},
    ):
        await agent.do(type="click", selector="#go", **options)
    await agent.do(type="click", selector="#go", delay=150)

    presses = await agent.evaluate("presses")
    assert [each[:4] for each in presses[:4]] == [[2, 1, 50, 20], [1, 1, 50, 20], [0, 1, 5, 7], [0, 2, 5, 7]]
    assert presses[4][4]


async def test_force_points_at_what_is_disabled_or_covered_in_a_frame(agent, site):
    inner = site.add("/inner", "<button id=framed>Framed</button>")
    await agent.open(
        f"""<button id=off aria-disabled=true onclick="document.title = 'off'">Off</button>
        <div style="position: relative"><iframe src={inner}></iframe>
        <div style="position: absolute; inset: 0" onmousemove="document.title = 'veil'"></div></div>"""
    )

    assert (await agent.attempt(type="click", selector="#off", timeout=0)).code == "not_actionable"
    assert (await agent.act({"type": "click", "selector": "#off", "force": True})).title == "off"
    hovered = await agent.act({"type": "hover", "selector": "#framed", "force": True})
    assert (hovered.outcomes[0].error, hovered.title) == (None, "veil")


async def test_a_wait_takes_each_condition(agent):
    await agent.open(
        """<button id=off disabled>Off</button><button id=on>On</button><p id=moving>Moving</p>
        <script>moving.animate({translate: ['0', '900px']}, {duration: 9000, iterations: Infinity})</script>"""
    )

    async def holds(selector, condition, timeout):
        waited = await agent.attempt(type="wait", selector=selector, condition=condition, timeout=timeout)
        return waited.success

    for condition, yes, no in [
        ("disabled", "#off", "#on"),
        ("enabled", "#on", "#off"),
        ("stable", "#on", "#moving"),
    ]:
        assert await holds(yes, condition, 10_000), condition
        assert not await holds(no, condition, 400), condition


async def test_a_scroll_goes_smoothly_sideways_or_to_a_position(agent):
    await agent.open("<div style='width: 5000px; height: 5000px'></div>")

    for options, place in [
        ({"distance": 600, "smooth": True}, [0, 600]),
        ({"direction": "right", "distance": 300}, [300, 600]),
        ({"direction": "left", "smooth": True}, [200, 600]),
        ({"x": 0, "y": 50}, [0, 50]),
    ]:
        result = await agent.do(type="scroll", **options)
        assert await agent.evaluate("[scrollX, scrollY]") == place, result


async def test_a_drag_holds_before_it_moves_from_its_position(agent):
    await agent.open(
        """<div id=card style="width: 100px; height: 100px"></div><script>const seen = []; let downAt;
        card.onmousedown = (e) => (seen.push(e.offsetX), (downAt = e.timeStamp));
        onmousemove = (e) => e.buttons && seen.length < 2 && seen.push(e.timeStamp - downAt >= 290)</script>"""
    )

    await agent.do(type="drag", selector="#card", position={"x": 9, "y": 9}, by={"x": 50, "y": 0}, delay=300)

    assert await agent.evaluate("seen") == [9, True]
