"""Markdown and text say what the browser drew, where that differs from the markup."""

import pytest

from tabyard.page.agent.probe import Probes
from tabyard.page.content.models import Format
from tabyard.page.content.reading import read_page
from tests.support.site import Reply
from tests.support.tabs import navigate

STYLE = """<!doctype html><style>.row {display: flex; gap: 2em} .line {display: block}
.unseen {position: absolute; width: 1px; height: 1px; overflow: hidden; clip: rect(0, 0, 0, 0)}</style>"""
ICON = "<svg width=9 height=9></svg>"
PICTURE = Reply(
    "<svg xmlns='http://www.w3.org/2000/svg' width='40' height='40'/>", 200, {"Content-Type": "image/svg+xml"}
)

CASES = {
    "raised": (
        "10<sup>6</sup> litres for $19<sup>99</sup>, H<sub>2</sub>O",
        "10^6^ litres for $19^99^, H~2~O",
    ),
    "raised by a style": (
        "<b style='font: 40px serif'>19<span style='font-size: 14px; vertical-align: top'>99</span></b> or "
        "5<span style='position: relative; top: -.6em; font-size: 60%'>50</span> or 7<small>x</small>",
        "**19^99^** or 5^50^ or 7x",
    ),
    "raised in a row": (
        "<div style='display: flex; font-size: 40px'><span>19</span><span style='font-size: 14px'>99"
        "</span></div>",
        "19^99^",
    ),
    "struck out": ("<span style='text-decoration: line-through'>$30</span> $20", "~~$30~~ $20"),
    "row": ("<div class=row><span>12</span><span>45</span></div>", "12 45"),
    "grid": (
        "<div style='display: grid; grid: auto / 1fr 1fr'><i>a</i><i>b</i><i>c</i><i>d</i></div>",
        "*a* *b*\n*c* *d*",
    ),
    "order": ("<div class=row><span style='order: 2'>last</span><span>first</span></div>", "first last"),
    "margins": (
        "<span style='margin-right: 1em'>12</span><span>45</span> un<b>broken</b>",
        "12 45 un**broken**",
    ),
    "letters in boxes": (
        "<u style='display: inline-block'>H</u><u style='display: inline-block'>i</u>",
        "Hi",
    ),
    "inline div": (
        "<div style='display: inline'>one</div> <div style='display: inline'>line</div>",
        "one line",
    ),
    "link of blocks": (
        "<a href=/l><span class=line>Lamp 2</span><span class=line>30 EUR</span></a>",
        "[Lamp 2 30 EUR](/l)",
    ),
    "card": ("<a href=/l><h3>Lamp</h3><p>Bright</p></a>", "### [Lamp](/l)\nBright"),
    "code lines": (
        "<pre class=language-py><code><span class=line>if a:</span><span class=line>    b()</span></code>"
        "<button>Copy</button></pre>",
        "```py\nif a:\n    b()\n```",
    ),
    "line numbers": (
        "<pre><span style='user-select: none'>1 </span>a\n<span style='user-select: none'>2 </span>b</pre>",
        "```\na\nb\n```",
    ),
    "editor": (
        "<div style='white-space: pre; font-family: monospace'><div>a</div><div>  b</div></div>",
        "```\na\n  b\n```",
    ),
    "kept line breaks": ("<p style='white-space: pre-line'>one\ntwo</p>", "one\ntwo"),
    "fields": (
        "<table><tr><th>Item<th>Shown<tr><td>Rope<td><input value=1 id=n><tr><td>Done<td>"
        "<input type=checkbox checked>"
        "<tr><td>Due<td><input type=checkbox><tr><td>Size<td><select><option>S<option selected>M</select>"
        "<tr><td>Water<td><svg role=img aria-label=Included width=9 height=9></svg>"
        f"<tr><td>Power<td>{ICON}<span class=unseen>No</span></table><script>n.value = 73</script>",
        "| Item | Shown |\n| --- | --- |\n| Rope | 73 |\n| Done | [x] |\n| Due | [ ] |\n| Size | M |\n"
        "| Water | Included |\n| Power | No |",
    ),
    "drawn controls": (
        "<p><label><input type=radio checked hidden>Red</label> <span role=switch aria-checked=false>Dark"
        "</span> "
        "<textarea>Note</textarea><progress value=.3></progress>",
        "(x) Red [ ] Dark Note 30%",
    ),
    "secrets": (
        "<input type=password value=hunter2> <input value=hunter3 style='-webkit-text-security: disc'> "
        "<input type=hidden value=token>",
        "•••••••• ••••••••",
    ),
    "a label is not the text": ("<main aria-label=Issue><p>The pump leaks</p></main>", "The pump leaks"),
    "layout table": (
        "<table><tr><td><a href=/>Home</a><td><h1>News</h1><p>Fees go up.</p>"
        "<table><tr><th>Boat<th>Fee<tr><td>Tern<td>10</table></table>",
        "[Home](/)\n# News\nFees go up.\n| Boat | Fee |\n| --- | --- |\n| Tern | 10 |",
    ),
    "table foot": (
        "<table><thead><tr><th>a<th>b<tfoot><tr><td>sum<td><code><small>3</small></code><tbody><tr><td>1"
        "<td>2</table>",
        "| a | b |\n| --- | --- |\n| 1 | 2 |\n| sum | `3` |",
    ),
    "code in a summary": ("<details><summary><pre>f()</pre></summary>Text</details>", "```\nf()\n```\nText"),
    "table of divs": (
        "<div role=grid><div role=row class=row><div role=columnheader>Boat</div>"
        "<div role=columnheader>Fee</div></div>"
        "<div><div role=row class=row><div role=gridcell></div><div role=gridcell>10</div></div></div></div>",
        "| Boat | Fee |\n| --- | --- |\n| | 10 |",
    ),
    "hidden": (
        "Seen<p style='visibility: hidden'>a <span style='visibility: visible'>too</span>"
        "<p style='opacity: 0'>b"
        "<p class=unseen>c<p style='position: absolute; left: -9999px'>d<p style='font-size: 0'>e"
        "<div style='height: 0; overflow: hidden'>f<p style='position: fixed; top: 50px'>and this</div>"
        "<nav style='position: fixed; inset: 0 auto 0 0; transform: translateX(-100%)'>g</nav><dialog>h"
        "</dialog>",
        "Seen\ntoo\nand this",
    ),
    "fades in": ("<p style='opacity: 0; transition: opacity 1s'>Later</p>", "Later"),
    "generated": (
        r"<style>.a::before {content: '$'} .a::after {content: ' ' attr(title) '\e001'}</style>"
        r"<span class=a title=net>5</span>",
        "$5 net",
    ),
    "markers": (
        "<ol type=a start=2><li>Pay<li>Leave</ol><ol start=4><li>Go</ol>",
        "- (b) Pay\n- (c) Leave\n4. Go",
    ),
    "shadow roots": (
        "<div id=host>slotted</div><script>host.attachShadow({mode: 'closed'}).innerHTML = 'Closed <slot>"
        "</slot>'</script>",
        "Closed slotted",
    ),
    "images": (
        "<picture><source srcset=/wide.svg><img src=/narrow.svg alt=Quay></picture> "
        "<img src='data:,' data-src=/lazy.svg alt=Lazy>",
        "![Quay](/wide.svg) ![Lazy](/lazy.svg)",
    ),
    "formulas": (
        "<math><mfrac><mi>a</mi><msup><mi>b</mi><mn>2</mn></msup></mfrac></math> and <span class=katex>"
        "<span class=unseen>"
        "<math><semantics><mi>x</mi><annotation encoding=application/x-tex>x_1</annotation></semantics>"
        "</math></span>"
        "<span aria-hidden=true>x1</span></span>",
        r"$\frac{a}{b^{2}}$ and $x_1$",
    ),
    "chart": ("<svg width=200 height=50><text x=0 y=20>12</text><text x=99 y=20>45</text></svg>", "12\n45"),
    "forged frame": ("&lt;!--frame 1--&gt;", "<!--frame 1-->"),
}


@pytest.fixture(scope="module")
async def one_tab(tabs):
    return await tabs.open()


@pytest.fixture
def read(one_tab, site):
    async def read(page):
        await navigate(one_tab, site.add("/page", page))
        reading, text = await read_page(one_tab, Probes(), [Format.MARKDOWN])
        lines = reading.content.markdown.replace(site.origin(), "").splitlines()
        return "\n".join(filter(None, map(str.rstrip, lines))).replace("|  |", "| |"), text, reading

    return read


@pytest.mark.parametrize("name", CASES)
async def test_markdown(read, site, name):
    site.add("/wide.svg", PICTURE)
    markup, expected = CASES[name]
    assert (await read(STYLE + markup))[0] == expected


async def test_text_follows_the_same_rules(read):
    _, text, _ = await read(
        STYLE
        + "".join(f"<div>{CASES[name][0]}</div>" for name in ("raised", "row", "code lines", "layout table"))
    )
    assert (
        text
        == "10^6 litres for $19^99, H_2O\n12 45\nif a:\n    b()\nHome\nNews\nFees go up.\nBoat\tFee\nTern\t10"
    )


async def test_frames_of_any_origin_are_read_in_place(read, site):
    inner = site.add("/inner", "<p>Inner <a href=/x>link</a></p>")
    other = site.add("/other", f"<p>Other site</p><iframe src={inner}></iframe>", "b.test")
    markdown, _, reading = await read(
        f"Before<iframe src={other}></iframe><iframe srcdoc=Own></iframe><iframe hidden srcdoc=No>"
        f"</iframe>After"
    )
    assert markdown == "Before\nOther site\nInner [link](/x)\nOwn\nAfter"
    assert ([link.text for link in reading.links], reading.warnings) == (["link"], [])
    assert (await read(f"<frameset cols=*><frame src={inner}></frameset>"))[0] == "Inner [link](/x)"
    _, _, reading = await read("Page<iframe src=http://nowhere.invalid/></iframe>")
    assert reading.warnings[0].startswith("1 of the page's frames could not be read")


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("application/json", '{"a": [1, "<b>"]}'),
        ("text/plain", "# One\n\n  two *"),
        ("application/xml", '<boats>\n<boat fee="10">Tern</boat></boats>'),
    ],
)
async def test_a_text_file_is_its_content(read, kind, body):
    _, text, reading = await read(Reply(body, headers={"Content-Type": kind}))
    assert (reading.content.markdown, text) == (body, body)
