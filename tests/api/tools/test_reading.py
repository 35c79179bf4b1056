"""Late content, files, main content and whole-page pictures, through every way of reading a page."""

import asyncio
import base64
import io
import threading

import pytest
from pypdf import PdfReader, PdfWriter

from tests.support.sessions import create
from tests.support.site import Reply
from tests.support.tools import refusal

PROSE = "<p>The harbour office keeps a record of every boat, its owner, its berth, and the fees paid.</p>" * 3
PANE = """<body style="margin: 0; overflow: hidden"><main style="height: 100vh; overflow: auto">
<div style="height: 9000px">Log book</div><img loading=lazy src=/last.svg width=40 height=40>
<p id=end></p></main>
<script>new IntersectionObserver(([seen]) => seen.isIntersecting && fetch('/end').then((r) => r.text())
.then((text) => (end.textContent = text))).observe(end)</script>"""


async def scrape(tools, url, **options):
    answer = (await tools.post("scrape", url=url, **options)).raise_for_status().json()
    return answer["data"]["formats"]["markdown"], answer["warnings"]


async def quick(http, url, kind="shell"):
    body = {"url": url, "format": ["markdown"], "tabyard": {"kind": kind}}
    answer = (await http.post("/v1/scrape", json=body)).raise_for_status().json()
    return answer["content"]["markdown"], answer.get("warnings", [])


async def test_requests_and_what_follows_are_awaited_but_not_polls_or_streams(tools, http, site):
    polled = threading.Event()
    site.add("/poll", lambda _: (len(site.seen("/poll")) >= 5 and polled.set()) or "")
    site.add(
        "/events", Reply("data: 1\n\n", headers={"Content-Type": "text/event-stream", "Content-Length": 99})
    )
    site.add("/first", lambda _: polled.wait(3) and "/second")
    site.add("/second", "Berth 12 is free")
    url = site.add(
        "/late",
        """<p id=out>One moment</p><script>const get = (url) => fetch(url).then((r) => r.text());
        get('/first').then(get).then((text) => (out.textContent = text)); get('/events');
        (async () => { for (;;) await get('/poll?t=' + Date.now()),
            await new Promise((go) => setTimeout(go, 50)) })()
        </script>""",
    )
    assert await quick(http, url) == ("Berth 12 is free\n", [])
    assert await scrape(tools, url, onlyMainContent=False) == ("Berth 12 is free\n", [])


async def test_wait_for_takes_text_or_a_selector(tools, site):
    url = site.add(
        "/timer", "<script>setTimeout(() => document.write('<p class=late>Ready, at last'), 1200)</script>"
    )
    found = await asyncio.gather(*(scrape(tools, url, wait_for=each) for each in ("Ready, at", "p.late")))
    assert [markdown for markdown, _ in found] == ["Ready, at last\n"] * 2
    assert (await tools.refusal("scrape", url=url, wait_for={"selector": "p["}))[::2] == (400, "wait_for")


async def test_main_content_keeps_an_article_whole_and_says_when_there_is_none(tools, site):
    parts = (
        "<table><tr><th>Boat<th>Fee<tr><td>Yawl<td>25</table><pre>pip install berths</pre><ul><li>"
        "<a href=a.pdf>Form</a></ul>"
    )
    article = site.add(
        "/fees", f"<nav><a href=/>Menu</a></nav><article><h1>Fees</h1>{PROSE}{parts}</article>"
    )
    markdown, warnings = await scrape(tools, article)
    assert all(part in markdown for part in ("| Yawl | 25 |", "pip install berths", "a.pdf"))
    assert ("Menu" in markdown, warnings) == (False, [])
    markdown, [warning] = await scrape(tools, site.add("/app", f"<nav><a href=/>Menu</a></nav>{parts}"))
    assert "Menu" in markdown and warning.startswith("No article was found")


@pytest.fixture
async def printed(http, site):
    """A PDF that Chrome made of a page which scrolls in one pane."""
    site.add("/end", "The last entry")
    link = (await http.post("/v1/pdf", json={"url": site.add("/pane", PANE)})).raise_for_status().json()
    return (await http.get(link["url"])).content


async def test_pdfs_and_downloads_are_read(tools, http, site, printed):
    pages = len(PdfReader(io.BytesIO(printed)).pages)
    url = site.add("/log.pdf", Reply(printed, headers={"Content-Type": "application/pdf"}))
    session_id = await tools.open(url)
    read = await tools.session("read", session_id)
    for markdown in (
        read["content"]["markdown"],
        (await quick(http, url, "headless"))[0],
        (await scrape(tools, url))[0],
    ):
        assert markdown.split() == [
            "##",
            "Page",
            "1",
            "Log",
            "book",
            "##",
            "Page",
            str(pages),
            "The",
            "last",
            "entry",
        ]

    blank, scan = PdfWriter(), io.BytesIO()
    blank.add_blank_page(100, 100)
    blank.write(scan)
    markdown, [warning] = await quick(
        http, site.add("/scan", Reply(scan.getvalue(), headers={"Content-Type": "application/pdf"}))
    )
    assert not markdown.strip() and "has no text" in warning

    table = "Boot;Gebühr\r\nMöwe;10\r\n"
    csv = site.add(
        "/fees", Reply(table.encode("latin-1"), headers={"Content-Type": "text/csv; charset=iso-8859-1"})
    )
    assert await scrape(tools, csv) == (table, [])
    assert len(site.seen("/fees")) == 1
    archive = site.add("/a.zip", Reply(b"PK\0", headers={"Content-Type": "application/zip"}))
    assert "neither a PDF nor text" in (await tools.post("scrape", url=archive)).json()["error"]["message"]


async def test_a_full_page_picture_shows_the_whole_pane_and_leaves_it_as_it_was(tools, http, site, connect):
    site.add("/end", "The last entry")
    session = await create(http, tabyard={"kind": "shell"})
    page = await connect(session["websocketUrl"])
    await page.goto(site.add("/pane", PANE))
    state = "(pane) => [pane.scrollTop, pane.offsetHeight, document.body.offsetHeight, pane.style.cssText]"
    await page.locator("main").evaluate("(pane) => (pane.scrollTop = 120)")
    before = await page.locator("main").evaluate(state)
    picture = (await tools.session("screenshot", session["id"], full_page=True))["screenshot"]
    assert int.from_bytes(base64.b64decode(picture["data"])[20:24]) > 9040
    assert site.seen("/last.svg") and site.seen("/end")
    assert await page.locator("main").evaluate(state) == before


async def test_a_failing_robots_txt_closes_the_site(tools, site):
    site.add("/robots.txt", Reply(status=503))
    answer = await tools.post("scrape", url=site.url())
    assert refusal(answer)[:2] == (403, "ROBOTS_DISALLOWED") and "HTTP 503" in answer.text
    assert not site.seen("/")
