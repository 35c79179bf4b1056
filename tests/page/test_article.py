"""Main content drops what stands around an article, and never a part of it."""

import pytest

from tabyard.page.content.worker import readability

PROSE = "<p>The harbour office keeps a record of every boat, its owner, its berth, and the fees paid.</p>" * 3
MENU = "<ul><li><a href=/a>AROUND one</a></li><li><a href=/b>AROUND two</a></li></ul>"
PARTS = [
    "<h2>Prices</h2><table><tr><th>Boat</th><th>Fee</th></tr><tr><td>Yawl</td><td>25</td></tr></table>",
    "<div><pre><code>pip install berths</code></pre></div>",
    "<aside><p>Never moor here.</p></aside>",
    "<h2>Forms</h2><ul><li><a href=/a.pdf>Application for a berth</a></li></ul>",
]
ARTICLE = PROSE + "".join(PARTS)
TITLE = "<h1>Harbour fees</h1>"


def main_content(body):
    return readability(f"<html><body>{body}</body></html>")


@pytest.mark.parametrize(
    "body",
    [
        f"<nav>{MENU}</nav><main><article>{TITLE}{ARTICLE}</article><div>{MENU}</div></main><footer>AROUND"
        f"</footer>",
        f"<header>{MENU}{TITLE}</header><main>{ARTICLE}</main>",
        f"<div><div>{MENU}</div><div><div>{TITLE}{ARTICLE}</div><aside>AROUND</aside></div></div>",
        f"<div>{MENU}</div>{TITLE}{ARTICLE}<footer>AROUND</footer>",
        f"<div><h1><a href=/>AROUND</a></h1></div><div>{TITLE}{ARTICLE}</div><div>{MENU}</div>",
        f"<div>{MENU}</div><div><section>{TITLE}{PROSE}</section><section>{''.join(PARTS)}</section></div>",
        f"<article>{TITLE}{ARTICLE}</article><section><h2>AROUND: comments</h2>{PROSE * 5}</section>",
    ],
    ids=["article", "title outside", "divs", "flat", "site title", "sections", "long comments"],
)
def test_an_article_is_kept_whole(body):
    found = main_content(body)
    assert found["title"] == "Harbour fees" and "AROUND" not in found["content"]
    for part in (
        "Harbour fees",
        "Yawl\t25",
        "pip install berths",
        "Never moor here",
        "Application for a berth",
    ):
        assert part in found["text_content"]


def test_a_title_above_the_article_brings_its_byline():
    found = main_content(
        f"<nav>{MENU}</nav><header>{TITLE}<div>Posted in May</div></header><article>{ARTICLE}</article>"
    )
    assert found["text_content"].startswith("Harbour fees\nPosted in May\nThe harbour office")


@pytest.mark.parametrize(
    "body",
    [
        "".join(f"<article><h2><a href=/{n}>Post</a></h2>{PROSE}</article>" for n in range(4)).join(
            ["<main>", "</main>"]
        ),
        f"<nav>{MENU}</nav><main>{TITLE}{PARTS[0]}</main>",
        f"<main>{PROSE}{MENU * 200}</main>",
    ],
    ids=["listing", "application", "index"],
)
def test_other_pages_have_none(body):
    assert main_content(body) is None
