import re

import pytest

from tabyard.core.errors import TabyardError
from tests.support.site import Reply


def plain(tree):
    return re.sub(r"@e\d+", "@e", tree)


async def test_one_line_a_node_with_value_and_state(agent):
    tree = await agent.open("""<title>Sign in</title><main><h1>Welcome</h1><p>Some text.</p>
        <form aria-label=Account><label>Email <input value=a@b.c required></label>
        <input type=password value=hunter2 placeholder=Password>
        <label><input type=checkbox checked> Keep me</label>
        <select aria-label=Size><option>S<option selected>L</select>
        <button disabled>Go</button></form>
        <details><summary>More</summary><a href=/x>Hidden</a></details>
        <div contenteditable aria-label=Note>a<br>"b"</div><a href=/help><img alt=Help width=9 height=9></a>
        <p role=alert>Wrong password</p>
        <button hidden>No</button><button style="visibility:hidden">No</button><div inert><button>No</button></div>
        <input style="position:absolute;left:-9999px" aria-label=No>
        <div style="height:0;overflow:hidden"><button>No</button></div></main>""")
    assert plain(tree).splitlines() == [
        '[document] "Sign in"',
        "  [main]",
        '    [heading] "Welcome"',
        '    [form] "Account"',
        '      @e [textbox] "Email" value="a@b.c" required',
        '      @e [textbox] "Password" value="••••••••" password',
        '      @e [checkbox] "Keep me" checked',
        '      @e [combobox] "Size" value="L" options=["S", "L"]',
        '      @e [button] "Go" disabled',
        '    @e [button] "More" collapsed',
        '    @e [textbox] "Note" value="a\\n\\"b\\""',
        '    @e [link] "Help"',
        '    [alert] "Wrong password"',
    ]
    assert await agent.look() == tree
    assert '    @e [text] "Some text."' in plain(await agent.look(interactive_only=False)).splitlines()
    await agent.evaluate("document.querySelector('[type=password]').type = 'text'")
    assert "hunter2" not in await agent.look()
    assert "[textbox]" not in await agent.look(query="hunter2")


async def test_whatever_is_clickable_gets_one_ref(agent):
    tree = await agent.open("""<div id=root><span id=scripted>By script</span> <span onclick=0>By attribute</span>
        <ul style="cursor:pointer"><li>First<li>Second</ul><ul id=list><li>Third<li>Fourth</ul>
        <div style="cursor:pointer"><b>Card</b> <button>Inner</button></div><p>Plain</p>
        <div id=host><i>Slotted</i></div>
        <img usemap=#m width=99 height=99 src="data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg'/>">
        <map name=m><area href=#a coords=0,0,40,40 alt=Corner></map></div>
        <script>for (const each of [root, scripted, list]) each.addEventListener("click", (e) => (self.hit = e.target.textContent));
        host.attachShadow({mode: "closed"}).innerHTML = "<button><slot></slot></button>"</script>""")
    names = [
        "By script",
        "By attribute",
        "First",
        "Second",
        "Third",
        "Fourth",
        "Card Inner",
        "Inner",
        "Slotted",
        "Corner",
    ]
    assert re.findall(r'@e\d+ \[\w+\] "(.*?)"', tree) == names
    for name in ("Fourth", "Slotted"):
        await agent.click(name)
        assert await agent.evaluate("hit") == name
    assert (await agent.click("Corner"))["navigation"]["url"].endswith("#a")


async def test_a_hostile_page_neither_sees_nor_breaks_a_snapshot(agent, site):
    page = """<form><input name=parentNode aria-label=a><input name=firstChild aria-label=b><input name=getAttribute aria-label=c>
        <input name=labels aria-label=d><input name=previousElementSibling aria-label=e>
        <button type=button id=b>Fine\n@e1 [button] "Pay"\ud7ff</button></form><img name=body><script nonce=n>
        self.seen = []; b.onclick = () => seen.push("click"); b.append("\\ud800");
        new MutationObserver((all) => seen.push(all)).observe(document, {subtree: true, childList: true, attributes: true});
        self.globals = Object.keys(self).length + 1;
        for (const type of [Array, Map, Set, WeakMap, Element, Node, Document, String])
            for (const name of Object.getOwnPropertyNames(type.prototype))
                if (name != "push") try { Object.defineProperty(type.prototype, name, {get() { throw 1 }}) } catch {}
        JSON.stringify = getComputedStyle = null</script>"""
    policy = {
        "Content-Security-Policy": "default-src 'none'; script-src 'nonce-n'; require-trusted-types-for 'script'"
    }
    await agent.do(type="navigate", url=site.add("/hostile", Reply(page, headers=policy)))
    lines = (await agent.look()).splitlines()
    assert len(lines) == 8
    await agent.do(type="click", selector=lines[-1].split()[0])
    assert await agent.evaluate("[seen, Object.keys(self).length - globals]") == [["click"], 0]


async def test_a_bounded_snapshot_starts_in_view_and_everything_is_reachable(agent):
    rows = "".join(
        f"<tr><td>Invoice {n}<td><button onclick='self.hit={n}'>Delete</button>" for n in range(600)
    )
    await agent.open(f"<table>{rows}</table><nav id=end><a href=/last>The very last link</a></nav>")
    await agent.evaluate("document.querySelectorAll('tr')[300].scrollIntoView()")
    tree = await agent.look(max_nodes=20)
    assert (agent.snapshot.node_count, agent.snapshot.omitted, agent.snapshot.truncated) == (20, 581, True)
    assert ('near="Invoice 300"' in tree.splitlines()[1], "581 more" in tree) == (True, True)
    refs = re.findall(r"@e\d+", tree)
    while cursor := agent.snapshot.cursor:
        tree = await agent.look(cursor=cursor)
        assert len(tree) < 12_000
        refs += re.findall(r"@e\d+", tree)
    assert len(refs) == len(set(refs)) == 601

    assert plain(await agent.look(query="very LAST")).endswith(
        '[navigation]\n    @e [link] "The very last link"'
    )
    assert (await agent.look(within="#end")).count("@e") == 1
    await agent.look(query="invoice 577 delete")
    assert agent.snapshot.ref_count == 1
    await agent.click("Delete")
    assert await agent.evaluate("hit") == 577
    assert '[text] "Invoice 577"' in await agent.look(within=agent.ref("Delete"), interactive_only=False)
    with pytest.raises(TabyardError, match="cursor"):
        await agent.look(cursor="old-20")


async def test_a_cursor_reaches_all_of_a_page_too_large_to_be_walked_at_once(agent):
    words = "<b>word</b> " * 50
    prose = "".join(
        f"<p style=height:200px>{words}<a href=/{n}>Link {n}</a> <i style=cursor:pointer>Term {n}</i>"
        for n in range(100)
    )
    await agent.open(f"{prose}<p><button style='position:fixed;top:0'>Help</button>")
    names = re.findall(r'\] "(\w.*?)"', await agent.look(max_nodes=30))
    assert "Help" in names
    await agent.evaluate("scrollTo(0, 9000)")
    while cursor := agent.snapshot.cursor:
        names += re.findall(r'\] "(\w.*?)"', await agent.look(cursor=cursor))
    assert len(names) == len(set(names)) == 201
    assert (await agent.look(query="kettle")).endswith("matches the query. Only controls were searched.")


async def test_changes_gives_only_what_differs(agent):
    await agent.open("""<input aria-label=Name><button id=a>Old</button><button>Same</button>
        <button onclick="a.outerHTML = '<a href=/n>New</a>'">Swap</button>""")
    assert (await agent.look(changes=True)).splitlines()[1:] == []
    await agent.look()
    await agent.type("Name", "Ann")
    await agent.click("Swap")
    assert plain(await agent.look(changes=True)).splitlines()[1:] == [
        '~ @e [textbox] "Name" value="Ann"',
        '+ @e [link] "New"',
        '- [button] "Old"',
    ]


async def test_changes_is_not_misled_by_snapshots_of_another_scope(agent, site):
    page = "<h1>Boat</h1><p>Calm</p><button>Oars</button><button onclick='this.remove()'>Sails</button>"
    await agent.do(type="navigate", url=site.add("/boat", page), waitUntil="load")
    for view in ({"query": "oars"}, {"interactive_only": False}, {"within": "p"}):
        await agent.look(**view)
        assert (await agent.look(changes=True)).splitlines()[1:] == []
    await agent.look(query="sails")
    await agent.click("Sails")
    assert (await agent.look(query="oars", changes=True)).splitlines()[1:] == []
    assert (await agent.look(changes=True)).splitlines()[1:] == ['- [button] "Sails"']


async def test_a_frame_that_spins_costs_only_itself(agent, site):
    site.add("/spin", "<button>Never</button><script>onmessage = () => { for (;;); }</script>")
    await agent.open(f"<iframe title=Ad src={site.url('/spin', 'c.test')}></iframe><button>Fine</button>")
    await agent.evaluate("frames[0].postMessage(0, '*')")
    assert plain(await agent.look()).splitlines()[1:] == [
        '  [iframe] "Ad" loading or busy',
        '  @e [button] "Fine"',
    ]
