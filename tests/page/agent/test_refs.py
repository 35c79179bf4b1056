"""A ref is refused when its meaning has changed, and only then."""

import pytest

BUTTON = "<button id=b onclick='self.hit = true'>Delete</button>"
OTHER = "<button>Delete</button>"
CHANGED = {
    "table row": (
        f"<table><tr><td id=t>Ann<td>Paid<td><ul><li>{BUTTON}</ul></table>",
        "t.textContent = 'Bob'",
    ),
    "row of divs": (
        f"<div class=r><div id=t>Ann</div><div>Paid {BUTTON}</div></div><div class=r><div>Cat</div><div>Paid {OTHER}</div></div>",
        "t.textContent = 'Bob'",
    ),
    "row named by a link": (f"<ul><li><a id=t href=/1>Order 1</a>{BUTTON}</ul>", "t.textContent = 'Order 2'"),
    "row named by a field": (f"<ul><li><input id=t value=Milk>{BUTTON}</ul>", "t.value = 'Eggs'"),
    "row with only a key": (f"<ul><li id=t data-id=1>Same {BUTTON}</ul>", "t.dataset.id = 2"),
    "card": (f"<section><p id=t>Refund 101</p>{BUTTON}</section>", "t.firstChild.data = 'Refund 102'"),
    "time slot": (f"<ul><li><time id=t>10:30</time>{BUTTON}</ul>", "t.textContent = '11:30'"),
    "page heading": (
        f"<h1 id=t>Ann</h1><p>Text</p>{BUTTON}",
        "t.textContent = 'Bob'; history.pushState(0, '', '?id=2')",
    ),
    "moved": (f"<ul><li>Ann {BUTTON}<li id=t>Bob</ul>", "t.append(b)"),
    "label": (BUTTON, "b.textContent = 'Delete all'"),
    "path": (BUTTON, "history.pushState(0, '', '/other')"),
    "hash route": (BUTTON, "location.hash = '/users/2'"),
    "record swapped in the address": (
        f"{BUTTON}<script>history.replaceState(0, '', '/users/1')</script>",
        "history.replaceState(0, '', '/users/2')",
    ),
    "number of a card": (f"<section>Refund <b id=t>101</b>{BUTTON}</section>", "t.textContent = 102"),
    "amount": (f"<ul><li>Ann <b id=t>$10</b>{BUTTON}<li>Bob</ul>", "t.textContent = '$20'"),
    "measure that is all of a row": (f"<ul><li><b id=t>5 kg</b>{BUTTON}</ul>", "t.textContent = '6 kg'"),
    "row emptied": (f"<ul><li>Due <b id=t>Ann</b>{BUTTON}<li>Due <b>Bob</b></ul>", "t.remove()"),
    "next panel shown": (
        f"<section><p id=t>Ann</p><p id=u hidden>Bob</p>{BUTTON}</section>",
        "t.hidden = true; u.hidden = false",
    ),
    "group around the row": (
        f"<div class=g><b id=t>North</b><div>Rug {BUTTON}</div><div>Mat {OTHER}</div></div><div class=g><b>South</b></div>",
        "t.textContent = 'West'",
    ),
    "tall card with a toolbar": (
        f"<div class=c style=height:400px><p id=t>Ann</p><div role=toolbar>{BUTTON}</div></div><div class=c><p>Cat</p>{OTHER}</div>",
        "t.textContent = 'Bob'",
    ),
    "replaced as its section unfolded": (
        f"<section><p id=t>Ann</p>{BUTTON}</section>",
        "t.outerHTML = '<p>Bob</p>' + '<p>A line of details</p>'.repeat(60)",
    ),
    "removed": (BUTTON, "b.replaceWith(b.cloneNode(true))"),
}
KEPT = {
    "query": (BUTTON, "history.replaceState(0, '', '?page=2')"),
    "autosave": (BUTTON, "history.replaceState(0, '', '/drafts/41')"),
    "readouts": (
        f"<div><p id=t>21.5 °C</p><p id=u>Ln 1, Col 4</p><p id=v>Saving…</p>{BUTTON}</div>",
        "t.textContent = '22 °C'; u.textContent = 'Ln 2, Col 1'; v.textContent = 'Saved'",
    ),
    "slider's readout": (
        f"<ul><li>Lamp <input id=t type=range value=5><b id=u>5</b>{BUTTON}<li>Fan</ul>",
        "u.textContent = t.value = 70",
    ),
    "folded": (f"<ul><li>Ann {BUTTON}<p id=t>Notes</p><li>Bob</ul>", "t.hidden = true"),
    "another row of its group": (
        f"<div class=g><div>Rug {BUTTON}</div><div><b id=t>Mat</b> {OTHER}</div></div><div class=g><b>South</b></div>",
        "t.textContent = 'Lamp'",
    ),
    "anchor": (f"<p id=t>Text</p>{BUTTON}", "location.hash = 't'"),
    "another row": (
        f"<ul><li>Ann {BUTTON}<li id=t>Bob</ul>",
        "t.before(t.cloneNode(true)); t.textContent = 'Cat'",
    ),
    "reordered": (f"<ul><li id=t>Ann {BUTTON}<li>Bob</ul>", "t.parentNode.append(t)"),
    "age": (f"<ul><li>Ann <i id=t>5 seconds ago</i>{BUTTON}</ul>", "t.textContent = '2 minutes ago'"),
    "status": (f"<div><p id=t role=status>Idle</p>Ann{BUTTON}</div>", "t.textContent = 'Saved'"),
    "badge": (f"<ul><li id=t>Ann {BUTTON}</ul>", "t.append('Unread')"),
    "elsewhere": (f"<p id=t>Tick 1</p>{BUTTON}", "t.textContent = 'Tick 2'"),
    "a window under its toolbar": (
        f"<div style=height:400px><div role=toolbar>{BUTTON}</div><p id=t>[ ]: draft</p></div>",
        "t.textContent = '[1]: result'",
    ),
    "the next pane": (
        f"<div class=w style=height:400px><div>Search {BUTTON}</div><p id=t>Flow</p></div><div class=w><p>Help</p></div>",
        "t.textContent = 'Node'",
    ),
    "its section unfolded": (
        f"<section><p id=t>Orders</p>{BUTTON}</section>",
        "t.insertAdjacentHTML('beforebegin', '<p>A line of details</p>'.repeat(60))",
    ),
    "an editor unlocked": (
        f"<section>Body <div id=t contenteditable=false>Draft</div>{BUTTON}</section>",
        "t.contentEditable = true",
    ),
    "style": (BUTTON, "b.className = 'red'; b.style.margin = '90px'"),
}


@pytest.mark.parametrize("case", CHANGED)
async def test_a_changed_meaning_is_refused_and_gets_a_new_number(agent, case):
    html, change = CHANGED[case]
    await agent.open(html)
    ref = agent.ref("Delete")
    await agent.evaluate(change)
    for _ in ("before a new snapshot", "and after it"):
        acted = await agent.act({"type": "click", "selector": ref})
        assert (acted.outcomes[0].code, await agent.evaluate("self.hit")) == ("stale_ref", None)
        assert acted.outcomes[0].error.startswith(f"Stale element ref {ref}: ")
        assert f"{ref} " not in acted.snapshot.tree


@pytest.mark.parametrize("case", KEPT)
async def test_a_harmless_change_keeps_the_ref(agent, case):
    html, change = KEPT[case]
    await agent.open(html)
    ref = agent.ref("Delete")
    await agent.evaluate(change)
    await agent.do(type="click", selector=ref)
    assert await agent.evaluate("hit")
    assert f"{ref} " in await agent.look()


async def test_what_an_action_changes_around_itself_keeps_the_refs_there(agent):
    await agent.open("""<form><input aria-label=Name oninput="hint.textContent = 'Hello ' + value"><p id=hint>Required</p>
        <button type=button>Send</button></form>
        <ul><li>Apples <b id=n>1</b><button onclick="n.textContent++">More</button></ul>
        <section><p id=p>Refund 1</p><button onclick="p.textContent = 'Refund 2'">Approve</button></section>""")
    await agent.type("Name", "Ann")
    for name in ("Send", "More", "More", "Approve"):
        await agent.click(name)
    assert (await agent.attempt(type="click", selector=agent.ref("Approve"))).code == "stale_ref"


async def test_a_filter_that_refills_the_rows_makes_their_refs_stale(agent):
    await agent.open(
        f"<div><input aria-label=Find oninput=\"t.textContent = 'Bob'\"><ul><li><b id=t>Ann</b>{BUTTON}</ul></div>"
    )
    await agent.type("Find", "b")
    assert (await agent.attempt(type="click", selector=agent.ref("Delete"))).code == "stale_ref"


async def test_a_frames_refs_go_with_the_record_around_the_frame(agent):
    await agent.open(f'<section><p id=t>Order 1</p><iframe srcdoc="{BUTTON}"></iframe></section>')
    await agent.evaluate("t.textContent = 'Order 2'")
    assert (await agent.attempt(type="click", selector=agent.ref("Delete"))).code == "stale_ref"
    await agent.look()
    await agent.click("Delete")


async def test_the_messages_say_what_to_do(agent, site):
    await agent.open(BUTTON + OTHER)
    first, last = agent.ref("Delete"), agent.ref("Delete", 1)
    unknown = await agent.attempt(type="click", selector="@e99999")
    assert (
        unknown.error
        == f"Unknown element ref @e99999: the current snapshot has 2 refs ({first}-{last}) — take a new snapshot."
    )
    await agent.do(type="navigate", url=site.url(host="b.test"))
    assert (await agent.attempt(type="click", selector=first)).error == (
        f"Stale element ref {first}: the page navigated since the last snapshot — take a new snapshot before acting on refs."
    )


async def test_a_button_outlasts_the_cells_of_a_grid_beside_it(agent):
    await agent.open(
        """<div><p id=boat>Yawl</p><div role=grid><div role=row><div role=gridcell id=cell>Old</div></div></div>
        <button>Run</button></div>"""
    )

    await agent.evaluate("cell.textContent = 'New'")
    await agent.click("Run")
    await agent.evaluate("boat.textContent = 'Ketch'")
    assert (await agent.attempt(type="click", selector=agent.ref("Run"))).code == "stale_ref"
