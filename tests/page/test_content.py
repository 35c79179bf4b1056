import asyncio
import sys
from asyncio.subprocess import PIPE

import psutil
import pytest

from tabyard.core.errors import TabyardError
from tabyard.page.agent.probe import Probes
from tabyard.page.content.models import Format
from tabyard.page.content.reading import read_page
from tests.support.site import Reply
from tests.support.tabs import navigate
from tests.support.waiting import until


@pytest.fixture
def read(tab, site):
    async def read(page, *formats):
        await navigate(tab, site.add("/page", page))
        return (await read_page(tab, Probes(), formats or list(Format)))[0]

    return read


async def test_every_metadata_field_is_read(read, site):
    tags = {
        "description": "description",
        "author": "author",
        "keywords": "keywords",
        "article_author": "article:author",
        "published_time": "article:published_time",
        "modified_time": "article:modified_time",
        "og_title": "og:title",
        "og_description": "og:description",
        "og_site_name": "og:site_name",
    }
    reading = await read(
        "<html lang=fr><title>Title</title><base href=/a/><link rel=canonical href=c>"
        "<link rel='shortcut icon' href=i><meta property=og:image content=p><meta property=og:url content=u>"
        "<script type=application/ld+json>{</script><script type=application/ld+json>[1]</script>"
        + "".join(f"<meta property='{tag}' content={field}>" for field, tag in tags.items()),
        Format.HTML,
    )
    addresses = {"canonical": "c", "favicon": "i", "og_image": "p", "og_url": "u"}
    assert reading.metadata.model_dump() == (
        {"title": "Title", "language": "fr", "json_ld": [[1]]}
        | {field: field for field in tags}
        | {field: site.url(f"/a/{name}") for field, name in addresses.items()}
    )


async def test_markdown_holds_what_a_reader_can_see(read):
    reading = await read(
        "<style>.off {display: none}</style><p class=off>Unseen</p>"
        "<form><input name=childNodes><input name=localName><p>In a form</p></form>"
        "<details><summary>More</summary>Folded</details>"
        "<div><template shadowrootmode=open>Shadow <slot></slot></template>slotted</div>"
        r"<p id=odd></p><script>odd.textContent = 'Half \ud800 漢'</script>"
    )
    for text in ("In a form", "Folded", "Shadow slotted", "Half \ufffd 漢"):
        assert text in reading.content.markdown
    assert "Unseen" not in reading.content.markdown


@pytest.mark.parametrize("page", ["", Reply(status=404)])
async def test_an_empty_page_is_empty_in_every_format(read, page):
    reading = await read(page)
    assert (reading.content.markdown.strip(), reading.content.readability.text_content) == ("", "")
    assert "shows no text" in reading.warnings[0]


async def test_a_huge_page_is_refused(read):
    with pytest.raises(TabyardError) as refused:
        await read("<script>document.head.append('x'.repeat(17e6))</script>", Format.HTML)
    assert refused.value.kind.code == "too_large"


async def test_the_worker_is_kept_and_exits_when_its_parent_is_killed():
    program = """
import asyncio, sys
from tabyard.page.content.reading import converter
async def main():
    for _ in range(2):
        await converter.convert("<p>Text</p>", ["markdown", "readability", "cleaned_html"])
    print(sorted({"lxml", "pypdf", "html_to_markdown"} & sys.modules.keys()), flush=True)
    await asyncio.sleep(60)
asyncio.run(main())
"""
    parent = await asyncio.create_subprocess_exec(sys.executable, "-c", program, stdout=PIPE)
    try:
        assert await parent.stdout.readline() == b"[]\n"
        [worker] = psutil.Process(parent.pid).children()
    finally:
        parent.kill()
        await parent.wait()

    def gone():
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    await until(gone, "the worker to exit")
