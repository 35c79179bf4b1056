"""Pages reduced from what the applications of scripts/test-apps showed."""


async def test_fill_moves_a_slider_so_that_the_page_commits_it(agent):
    await agent.open("""<input type=range aria-label=Rows id=rows min=1 max=50 value=10>
        <input type=range aria-label=Gain max=1 step=0.1 value=0.5 onchange="heard.push(value)">
        <div role=slider tabindex=0 aria-label=Heat aria-valuemin=0 aria-valuemax=30 aria-valuenow=20 id=heat>o</div>
        <script>
        // Like Streamlit's, it follows input events, and tells the server only of a move by key or pointer.
        var [heard, level] = [[], 10];
        const step = ({ key }) => ({ ArrowUp: 1, ArrowDown: -1 })[key];
        rows.oninput = () => (level = +rows.value);
        rows.onkeydown = (event) => (event.preventDefault(), heard.push((rows.value = level += step(event))));
        heat.onkeydown = (event) => requestAnimationFrame(() => (heat.ariaValueNow = +heat.ariaValueNow + 2 * step(event)));
        </script>""")
    for kind, name, text in [
        ("fill", "Rows", "15"),
        ("type", "Rows", "1"),
        ("fill", "Gain", "0.3"),
        ("fill", "Heat", "14"),
    ]:
        assert await agent.do(type=kind, selector=agent.ref(name), text=text) == {"value": text}
    for name, text, why in [
        ("Rows", "51", "from 1 to 50, in steps of 1"),
        ("Heat", "warm", "from 0 to 30"),
        ("Heat", "17", "stopped at 18"),
    ]:
        assert why in (await agent.attempt(type="fill", selector=agent.ref(name), text=text)).error
    assert await agent.evaluate("return heard") == [15, 1, "0.3"]


async def test_a_frameworks_root_is_no_control_and_a_new_route_lists_nothing_twice(agent):
    tree = await agent.open("""<div><div id=root><button onclick="history.pushState(0, '', '/next')">Open</button></div></div>
        <script>
        // React listens for every kind of event at each place where it draws.
        for (const name in root) if (name.startsWith("on")) root.addEventListener(name.slice(2), () => {});
        </script>""")
    assert tree.count("@e") == 1
    await agent.click("Open")
    assert (await agent.look(changes=True)).splitlines()[1:] == [
        f'+ {agent.ref("Open")} [button] "Open" focused'
    ]


async def test_a_drop_on_a_board_keeps_clear_of_what_is_there(agent):
    await agent.open("""<style>.node { width: 120px; height: 30px; cursor: move; background: tan }</style>
        <body style="display:flex"><div><div class=node>Debug</div><div class=node>Catch</div></div>
        <div id=board style="position:relative;width:700px;height:400px">
        <div class=node style="position:absolute;left:290px;top:185px">Inject</div></div>
        <script>onmouseup = ({ x, target }) => (document.title = `${target.id} ${Math.abs(x - 478) > 120}`)</script>""")
    await agent.do(type="drag", selector=agent.ref("Debug"), to="#board")
    assert await agent.evaluate("return document.title") == "board true"


async def test_a_diagrams_nodes_are_listed_once_each_with_their_ports(agent):
    await agent.open("""<div style="overflow:auto;width:600px;height:300px"><svg width=2000 height=2000>
        <g id=sheet style="cursor:crosshair"><rect width=2000 height=2000 fill=white /></g></svg></div><script>
        sheet.innerHTML += "<line/>".repeat(400);
        const add = (name, x) => sheet.insertAdjacentHTML("beforeend", `<g style="cursor:move" transform="translate(${x} 50)">
          <rect width=120 height=30 fill=tan onmousedown=0 /><text y=20>${name}</text>
          <rect class=port x=115 y=10 width=10 height=10 fill=gray style="cursor:crosshair" /></g>`);
        onkeydown = () => (add("Inject", 20), add("Debug", 300));
        </script>""")
    await agent.do(type="press", key="Enter")
    port = '[clickable] "" looks="gray square 10x10" hint="port"'
    assert [line.split(" ", 2)[2] for line in (await agent.look(changes=True)).splitlines()[1:]] == [
        '[clickable] "Inject" draggable',
        f'{port} near="Inject"',
        '[clickable] "Debug" draggable',
        f'{port} near="Debug"',
    ]


async def test_an_editors_empty_line_is_one_line(agent):
    tree = await agent.open(
        "<div contenteditable aria-label=Cell><div>a</div><div><br></div><div>b</div></div>"
    )
    assert r'value="a\n\nb"' in tree


async def test_a_grids_popup_comes_first_and_its_row_is_clicked_in_a_cell(agent):
    cells = "".join(f"<div role=gridcell style=flex:1 onmousedown=0>{text}</div>" for text in ("A-1", "Oslo"))
    tree = await agent.open(f"""<div role=grid><div role=row style=display:flex onclick="document.title = 'chosen'">{cells}</div></div>
        <div style="position:absolute;top:90px;box-shadow:0 0 9px gray"><input id=filter aria-label=Filter></div>
        <script>filter.focus()</script>""")
    assert '"Filter"' in tree.splitlines()[1]
    await agent.do(type="click", selector="[role=row]")
    assert await agent.evaluate("return document.title") == "chosen"


async def test_a_bar_that_is_mostly_one_button_has_no_ref_of_its_own(agent):
    tree = await agent.open("""<div style="display:flex;cursor:pointer">
        <button style=flex:1>POST /orders</button><button aria-label=Unlocked>*</button></div>""")
    assert tree.count("@e") == 2


async def test_namesake_links_and_options_that_begin_alike_are_told_apart(agent):
    label = "Authentication and Authorization | Can edit model {}".format
    options = "".join(f"<option>{label(number)}" for number in range(40))
    tree = await agent.open(f"""<table><tr><th>Groups<td><a href=/g>Add</a><tr><th>Users<td><a href=/u>Add</a></table>
        <select aria-label=Rights multiple>{options}</select>""")
    assert '[link] "Add" near="Users"' in tree and f'"{label(1)}"' in tree
    assert f'options=["{label(37)}", …39 more]' in await agent.look(query="model 37")


async def test_a_narrowed_snapshot_names_the_dialog_that_it_leaves_out(agent):
    await agent.open("""<main><button>Run</button></main><div role=dialog>Rename file <input id=field></div>
        <script>field.focus()</script>""")
    for view in ({"query": "Run"}, {"within": "main"}):
        tree = await agent.look(**view)
        assert '[dialog] "Rename file" (has the focus' in tree and '"Run"' in tree
    assert "has the focus" not in await agent.look(query="textbox")
