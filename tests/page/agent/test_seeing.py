"""What a person can use gets one ref, and a line that tells it apart."""

import re

HIDDEN = "position:absolute;width:1px;height:1px;padding:0;border:0;overflow:hidden;clip:rect(0 0 0 0)"


def lines(tree):
    return [re.sub(r"@e\d+", "@e", line)[2:] for line in tree.splitlines()[1:]]


def ref_of(tree, words):
    return re.search(rf"(@e\d+) .*{re.escape(words)}", tree)[1]


async def test_a_concealed_field_is_reached_through_what_is_drawn_for_it(agent):
    tree = await agent.open(f"""<div style="width:200px;height:20px;position:relative">
          <div id=thumb style="width:20px;height:20px;cursor:grab" onpointerdown="self.held = true">
            <div style="{HIDDEN}"><input type=range aria-label=Heat value=30></div></div></div>
        <div><div style="width:3px;height:0;overflow:hidden"><textarea id=keys aria-label=Code></textarea></div>
          <pre style="cursor:text" onmousedown="event.preventDefault(); keys.focus()">one\n  two</pre></div>
        <div><div aria-hidden=true>1</div><div contenteditable>x</div></div>
        <form><div><input aria-label=Trap style="{HIDDEN}"><p>Sign up</p></div></form>
        <div style="height:0;overflow:hidden"><textarea aria-label=Folded></textarea></div>""")
    assert lines(tree) == [
        '@e [slider] "Heat" value="30"',
        '@e [textbox] "Code" value="one\\n  two"',
        '@e [textbox] "" value="x"',
    ]
    await agent.do(type="drag", selector=agent.ref("Heat"), by={"x": 30, "y": 0})
    await agent.click("Code")
    assert await agent.evaluate("[held, document.activeElement.id]") == [True, "keys"]


async def test_a_control_made_of_several_elements_gets_one_ref(agent):
    tree = await agent.open("""<div title=Bold style="cursor:pointer;width:30px"><button style="width:30px;height:30px"></button></div>
        <a href=#a><button>Buy</button></a>
        <div role=menuitem><span onclick="self.hit = true">Open</span></div>
        <div role=tab>Notes <b title=Close onclick=0>x</b></div>""")
    assert lines(tree) == [
        '@e [button] "Bold"',
        '@e [button] "Buy"',
        '@e [menuitem] "Open"',
        '@e [tab] "Notes x"',
        '  @e [clickable] "x"',
    ]
    await agent.click("Open")
    assert await agent.evaluate("hit")


async def test_grips_and_drop_zones_can_be_dragged_and_dropped_on(agent):
    tree = await agent.open("""<svg width=260 height=90><rect x=140 y=5 width=110 height=80 fill=none stroke=black />
          <circle cx=30 cy=45 r=20 fill=teal style="cursor:move" /><rect x=70 y=25 width=40 height=40 fill=teal style="cursor:move" /></svg>
        <div style="position:relative;width:150px;height:90px">Notes
          <div style="position:absolute;right:0;bottom:0;width:14px;height:14px;cursor:se-resize"></div></div>
        <p ondrop=0>Files go here</p>
        <div id=pane style="resize:both;overflow:auto;width:100px;height:50px"></div>
        <script>onmouseup = (event) => (self.x = event.clientX)</script>""")
    assert lines(tree) == [
        '@e [dropzone] "" looks="black outlined rectangle 110x80"',
        '@e [clickable] "" draggable looks="teal circle 40x40"',
        '@e [clickable] "" draggable looks="teal square 40x40"',
        '@e [clickable] "" cursor=se-resize',
        '@e [dropzone] "Files go here"',
        '@e [grip] "" resizes="div"',
    ]
    await agent.do(type="drag", selector=ref_of(tree, "circle"), to=ref_of(tree, "outlined"))
    assert 170 < await agent.evaluate("x") < 235
    await agent.do(type="drag", selector=ref_of(tree, "[grip]"), by={"x": 50, "y": 0})
    assert await agent.evaluate("pane.offsetWidth") == 150


async def test_text_has_refs_by_which_it_can_be_selected(agent):
    await agent.open("<p>Kettles <b>sing</b> before they boil.<br>Pots do not.<br>Nor do pans.</p>")
    await agent.look(interactive_only=False)
    for sentence in ("Kettles sing before they boil.", "Nor do pans."):
        await agent.click(sentence, clickCount=3)
        assert await agent.evaluate("`${getSelection()}`.trim()") == sentence


async def test_nameless_controls_are_told_apart_by_what_a_person_sees(agent):
    tree = await agent.open("""<style>i, u {display:inline-block;width:16px;height:16px} i {cursor:pointer}</style>
        <p>Paint marked <u class=star style="background:gold;clip-path:polygon(50% 0,80% 100%,0 35%,100% 35%,20% 100%)"></u></p>
        <nav><i style="background:olive"></i> <i style="background:#228833;border-radius:50%"></i> <i class="fa fa-solid fa-trash"></i></nav>
        <main><div class=depot><b>North</b><span hidden>never shown</span>
          <div class=parcel><span>Rug</span> <s style="visibility:hidden">never shown</s><i class=bin></i></div>
          <div class=parcel><span>Kettle</span> <i class=bin></i></div></div>
        <div class=depot><b>South</b><div class=parcel><span>Stool</span> <i class=bin></i></div></div></main>""")
    assert [line.strip().removeprefix('@e [clickable] "" ') for line in lines(tree) if "@e" in line] == [
        'looks="olive square 16x16"',
        'looks="green #228833 circle 16x16"',
        'icon="trash"',
        'hint="bin" near="Rug"',
        'hint="bin" near="Kettle"',
        'hint="bin" near="South Stool"',
    ]
    assert lines(await agent.look(query="kettle"))[1:] == ['  @e [clickable] "" hint="bin" near="Kettle"']
    assert "Rug" in await agent.look(query="north rug")
    assert agent.snapshot.ref_count == 1
    assert '@e [img] looks="gold pentagon 16x16" hint="star"' in lines(
        await agent.look(interactive_only=False)
    )


async def test_a_long_value_is_marked_as_cut_and_can_be_read_whole(agent):
    log = "fog " * 80 + "lighthouse"
    tree = await agent.open(f"""<textarea aria-label=Log>{log}</textarea>
        <input type=password aria-label=Key value=hunter2><button>Go</button>""")
    assert lines(tree)[0].endswith('…" (cut from 330 characters: use readValue)')
    assert await agent.do(type="readValue", selector=agent.ref("Log")) == {"value": log, "length": 330}
    assert await agent.do(type="readValue", selector=agent.ref("Key")) == {"length": 7}
    assert (await agent.attempt(type="readValue", selector=agent.ref("Go"))).code == "not_actionable"
    assert log in await agent.look(within=agent.ref("Log"))
    assert log in await agent.look(query="lighthouse")


async def test_a_grid_gives_its_state_and_its_rows_as_they_are_drawn(agent):
    tree = await agent.open("""<div role=grid aria-label=Wells aria-rowcount=5000>
        <div role=row><div role=columnheader>Well</div><div role=columnheader aria-sort=descending><button>Depth</button></div></div>
        <div role=row aria-rowindex=3><div role=gridcell>East</div><div role=gridcell>70 m</div></div>
        <div role=row aria-rowindex=2 aria-selected=true><div role=gridcell>West</div><div role=gridcell>88 m</div></div></div>""")
    assert lines(tree) == [
        '@e [grid] "Wells" rows=5000',
        '  @e [columnheader] "Well"',
        '  @e [columnheader] "Depth" sorted=descending',
        '  @e [row] "West | 88 m" selected index=2',
        '  @e [row] "East | 70 m" index=3',
    ]
    assert lines(await agent.look(within=agent.ref("East | 70 m")))[1:] == [
        '  @e [gridcell] "East"',
        '  @e [gridcell] "70 m"',
    ]


async def test_an_open_menu_or_dialog_comes_first(agent):
    await agent.open(f"""<main>{"<button>Behind</button>" * 30}
        <div role=dialog aria-label=Share><button>Send</button></div>
        <div role=menu style="position:fixed;top:0"><div role=menuitem>Copy</div></div></main>""")
    assert lines(await agent.look(max_nodes=6))[:5] == [
        "[menu]",
        '  @e [menuitem] "Copy"',
        '[dialog] "Share"',
        '  @e [button] "Send"',
        "[main]",
    ]


async def test_refs_are_drawn_on_the_picture_and_not_on_the_page(agent, site):
    box = "position:absolute;width:100px;height:40px;border:0;background:white"
    site.add("/inner", f"<button style='{box};left:0;top:20px'>Inner</button>")
    await agent.open(f"""<button style="{box};left:50px;top:50px">Plain</button>
        <button style="{box};left:50px;top:200px">Covered</button><p style="{box};left:50px;top:200px;margin:0">
        <iframe src={site.url("/inner", "b.test")} style="position:fixed;left:300px;top:100px;border:0"></iframe></p>
        <button style="{box};left:50px;top:1500px">Below</button>
        <script>self.seen = []; new MutationObserver((all) => seen.push(all.length))
          .observe(document, {{subtree: true, childList: true, attributes: true}})</script>""")
    await agent.evaluate("seen.length = 0")

    async def outlined(**options):
        acted = await agent.act({"type": "screenshot", **options})
        left_edges = [[50, 70], [50, 220], [300, 140], [50, 1520]]
        picture = acted.screenshots[0]
        is_drawn = await agent.evaluate(f"""
            const picture = await createImageBitmap(new Blob([Uint8Array.fromBase64("{picture.data}")]));
            const brush = new OffscreenCanvas(picture.width, picture.height).getContext("2d");
            brush.drawImage(picture, 0, 0);
            return {left_edges}.map(([x, y]) => brush.getImageData(x, y, 1, 1).data).map(([r, g, b]) => r != g || g != b)""")
        return acted.outcomes[0].result.get("refs"), is_drawn

    assert await outlined(refs=True) == (2, [True, False, True, False])
    assert await outlined() == (None, [False] * 4)
    assert await agent.evaluate("seen") == []
    assert await outlined(refs=True, fullPage=True) == (3, [True, False, True, True])


async def test_an_empty_box_that_the_pointer_passes_through_gets_no_ref(agent):
    box = "<div id={} onclick=0 style='width: 20px; height: 20px; pointer-events: {}'>{}</div>".format

    tree = await agent.open(box("thumb", "none", "") + box("dot", "auto", "") + box("off", "none", "Off"))

    assert (tree.count("[clickable]"), "thumb" in tree) == (2, False)
