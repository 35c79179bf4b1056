import struct
import threading

import pytest

from tabyard.core.errors import TabyardError
from tabyard.page.content.converter import Converter
from tabyard.page.content.models import Format
from tests.support.sessions import problem
from tests.support.site import Reply, Site
from tests.support.waiting import until

STORY = "A harbour town counts its boats each morning, and writes the number on a slate. " * 12
ARTICLE = f"""<!doctype html><html lang="en"><title>Boats</title>
<meta name="description" content="On boats"><meta property="og:image" content="/boat.png">
<script type="application/ld+json">{{"@type": "Article", "about": null}}</script>
<nav class="menu"><a href="/next?a=1&b=2">Next page</a><a href="javascript:void 0">Nothing</a></nav>
<article><h1>Counting boats</h1><p>{STORY}</p><p id="late"></p><p hidden>Unseen</p></article>
<script>late.textContent = 'Added by script'; document.cookie = 'visited=yes'; alert('Hello');
JSON.stringify = Array.prototype.map = () => 'sabotage'</script>"""


def png_size(data):
    assert data.startswith(b"\x89PNG")
    return struct.unpack(">II", data[16:24])


async def test_scrape_gives_every_format_with_links_and_metadata(server, steel, site):
    url = site.add("/boats", ARTICLE)
    site.add("/moved", f"<script>location = '{url}'</script>")
    formats = ["html", "cleaned_html", "markdown", "readability"]
    page = await steel.scrape(url=site.url("/moved"), format=formats, screenshot=True, pdf=True)
    content, metadata = page.content, page.metadata
    assert "sabotage" in content.html
    assert not any(word in content.cleaned_html for word in ("<script", "class=", "Unseen"))
    assert "# Counting boats" in content.markdown
    assert "Added by script" in content.markdown
    assert f"[Next page]({site.url('/next?a=1&b=2')})" in content.markdown
    assert STORY.strip() in content.readability["textContent"]
    assert [(link.url, link.text) for link in page.links] == [(site.url("/next?a=1&b=2"), "Next page")]
    assert (metadata.status_code, metadata.url_source, metadata.title) == (200, url, "Boats")
    assert (metadata.language, metadata.og_image) == ("en", site.url("/boat.png"))
    assert metadata.json_ld == [{"@type": "Article", "about": None}]
    async with server.http(None) as anyone:
        assert png_size((await anyone.get(page.screenshot.url)).content) == (1280, 800)
        assert (await anyone.get(page.pdf.url)).content.startswith(b"%PDF")
        assert (await anyone.get(page.pdf.url[:-2])).status_code == 401

    again = await steel.scrape(url=url)
    assert again.content.to_dict().keys() == {"html"}
    assert "Cookie" not in site.seen("/boats")[-1].headers
    assert (await steel.sessions.list(status="live")).sessions == []


async def test_delay_and_error_pages(steel, site):
    url = site.add("/late", Reply("<script>setTimeout(() => document.title = 'Late', 200)</script>", 404))
    page = await steel.scrape(url=url, delay=1500)
    assert (page.metadata.status_code, page.metadata.title) == (404, "Late")


async def test_a_full_page_is_whole_up_to_a_bound(steel, http, site):
    for height, expected in ((3000, 3000), (10**6, 16_383)):
        url = site.add("/tall", f"<body style='margin:0'><div style='height:{height}px'></div>")
        shot = await steel.screenshot(url=url, full_page=True)
        assert png_size((await http.get(shot.url)).content)[1] == expected
        assert ("stops at" in str(shot.to_dict().get("warnings"))) == (height > expected)


async def test_the_main_scripts_and_emoji_have_glyphs(steel, http, site):
    async def picture(text):
        shot = await steel.screenshot(url=site.add("/glyph", f"<p style='font-size:90px'>{text}"))
        return (await http.get(shot.url)).content

    missing = await picture("\U0010fffd")
    assert missing == await picture("\U0010fffc")
    assert len({missing, *[await picture(letter) for letter in "漢한🦊กक"]}) == 6
    document = (await http.get((await steel.pdf(url=site.add("/glyph", "漢"))).url)).content
    assert b"CJK" in document


async def test_refusals_name_their_cause(http, site):
    with Site(address="127.0.0.2") as forbidden:
        away = site.add("/away", Reply(status=302, headers={"Location": forbidden.url(host="127.0.0.2")}))
        blocked = await http.post("/v1/scrape", json={"url": away})
        assert (*problem(blocked)[:2], forbidden.requests) == (403, "address_blocked", [])
        assert "--allow-private" in blocked.json()["message"]
    download = site.add("/file", Reply("x", headers={"Content-Disposition": "attachment"}))
    for body, expected in (
        ({"url": "file:///etc/passwd"}, (400, "invalid_request", "url")),
        ({"url": site.url(), "useProxy": True}, (400, "not_available", "useProxy")),
        ({"url": site.url(), "delay": 60_000}, (400, "invalid_request", "delay")),
        ({"url": download}, (502, "navigation_failed", None)),
    ):
        assert problem(await http.post("/v1/pdf", json=body)) == expected


async def test_pages_that_never_settle_are_taken_as_they_stand_and_links_expire(start_server, site):
    server, over = start_server(page_load_seconds=3, link_seconds=1, warm=0), threading.Event()
    site.add("/never", lambda _: over.wait(60) and "")
    async with server.steel() as steel, server.http(None) as anyone:
        for markup in ("<img src='/never'>", "<script>for (;;);</script>"):
            page = await steel.scrape(url=site.add("/stuck", f"<h1>So far</h1>{markup}"), format=["markdown"])
            assert "So far" in page.content.markdown
        over.set()
        link = (await steel.screenshot(url=site.url())).url

        async def expired():
            return (await anyone.get(link)).status_code == 401

        await until(expired)


async def test_deep_nesting_is_converted(steel, site):
    build = "n = document.body; for (i = 0; i < 900; i++) n = n.appendChild(document.createElement('div'))"
    url = site.add("/deep", f"<body><script>{build}; n.textContent = 'The bottom'</script>")
    page = await steel.scrape(url=url, format=["markdown", "readability", "cleaned_html"])
    assert "The bottom" in page.content.markdown


@pytest.mark.slow
@pytest.mark.parametrize("limit", [{"seconds": 3}, {"memory_mb": 150}])
async def test_a_conversion_past_its_limits_fails_alone(limit):
    converter = Converter(idle_seconds=1, **limit)
    with pytest.raises(TabyardError) as refused:
        await converter.convert("<div><p>word, word</p></div>" * 500_000, [Format.READABILITY])
    assert refused.value.kind.code == "conversion_failed"
    assert (await converter.convert("<h1>Next</h1>", [Format.MARKDOWN]))["markdown"].strip() == "# Next"
