"""Waits, selectors, snapshots and a control's context take text as a person sees it."""

import re

from tabyard.page.agent.probe import Probes

HIDDEN = [
    "display:none",
    "visibility:hidden",
    "opacity:0",
    "opacity:0;transition:opacity 1s",
    "color:transparent",
    "font-size:0",
    "text-indent:-9999px",
    "transform:scale(0)",
    "clip-path:inset(50%)",
    "height:0;overflow:hidden",
    "content-visibility:hidden",
    "position:absolute;width:1px;height:1px;overflow:hidden;clip:rect(0 0 0 0)",
    "position:absolute;left:-9999px",
    "position:relative;left:-9999px",
    "position:fixed;top:100%",
]


async def shown(agent, *texts):
    probe = await Probes().top(agent.browser.tabs.all()[-1])
    return [text for text in texts if await probe.call("shows", text)]


async def selected(agent, selector):
    probe = await Probes().top(agent.browser.tabs.all()[-1])
    return await probe.call("textsOf", selector)


async def test_hidden_text_is_not_text(agent):
    hidden = "".join(
        f'<div style="{style}"><b>ghost{number}.</b></div>' for number, style in enumerate(HIDDEN)
    )
    await agent.open(f"""<title>Stores</title><ul><li>Rope {hidden} <button>Take</button>
        <li>Tar <details><summary>More</summary>ghostly</details> <button>Take</button></ul>
        <p role=alert style="opacity:0">ghost</p><canvas>ghost</canvas><input value=typed><section aria-label=ghost>Bay</section>""")
    assert await shown(agent, "Rope", "typed", "ghost", *(f"ghost{n}." for n in range(len(HIDDEN)))) == [
        "Rope"
    ]
    tree = await agent.look(interactive_only=False)
    assert "ghost" not in tree.replace('[region] "ghost"', "")
    assert 'near="Rope"' in await agent.look()
    # As in a read, what is about to fade in counts.
    assert [text for text in await selected(agent, "li b") if text] == ["ghost3."]
    assert await selected(agent, "title, section") == ["Stores", "Bay"]


async def test_a_label_does_not_replace_text(agent):
    await agent.open("""<main aria-label=Issue><p>The pump leaks</p><p role=status aria-label=Upload>3 of 5 sent</p>
        <a href=#a aria-label="Read more">Tide tables</a><button aria-label=Close><svg width=9 height=9></svg></button></main>""")
    assert await shown(agent, "The pump leaks", "3 of 5", "Close", "Issue", "Upload") == [
        "The pump leaks",
        "3 of 5",
        "Close",
    ]
    assert await selected(agent, "main") == ["The pump leaks 3 of 5 sent Tide tables Close"]
    assert '[status] "Upload" text="3 of 5 sent"' in agent.snapshot.tree
    assert '[text] "Tide tables"' in await agent.look(interactive_only=False)


async def test_text_is_joined_and_parted_as_it_is_drawn(agent):
    await agent.open("""<style>u {display:inline-block} .net::before {content:"Net "}</style>
        <p><span style="margin-right:1em">12</span><span>45</span><p>19<sup>99</sup> on the 1<sup>st</sup>
        <p>un<b>broken</b> <u>H</u><u>i</u><p style="display:flex;gap:1em"><i>7</i><i>8</i>
        <p><i style="visibility:hidden">no <b style="visibility:visible">yes</b></i> <i aria-hidden=true>drawn</i>
        <p style="background:linear-gradient(red,blue);background-clip:text;color:transparent">Rainbow
        <div class=net style="text-transform:uppercase">weight</div><input type=submit value="Pay now">""")
    texts = ["12 45", "19 99 on the 1st", "unbroken Hi", "7 8", "yes drawn", "Rainbow"]
    assert await selected(agent, "p") == texts
    wanted = [*texts, "weight", "Net WEIGHT", "Pay now"]
    assert await shown(agent, *wanted, "1245", "1999", "78") == wanted
    assert re.findall(r'\[text\] "(.*?)"', await agent.look(interactive_only=False))[:2] == texts[:2]


async def test_a_wait_looks_where_a_person_can_scroll_and_no_further(agent):
    await agent.open("""<div style="width:99px;overflow:hidden"><div style="display:flex;transform:translateX(-99px)">
          <p style="flex:0 0 99px">Step 1<p style="flex:0 0 99px">Step 2<p style="flex:0 0 99px">Step 3</div></div>
        <div id=pane style="height:50px;overflow:auto;position:relative"><p style="position:absolute">Top</p><p style="margin-top:900px">End</div>
        <iframe style="opacity:0" srcdoc=Veiled></iframe><iframe srcdoc=Framed></iframe>
        <p style="margin-top:3000px;opacity:0;transition:opacity 1s">Revealed</p><script>pane.scrollTop = 900</script>""")
    wanted = ["Step 2", "Top", "End", "Revealed"]
    assert await shown(agent, *wanted, "Step 1", "Step 3") == wanted
    await agent.do(type="wait", text="Framed")
    await agent.do(type="wait", text="Veiled", condition="hidden")
