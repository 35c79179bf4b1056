"""Reads the document that a tab shows."""

from collections.abc import Collection
from importlib.resources import files

from pydantic import BaseModel

from tabyard.cdp import CdpError
from tabyard.core.errors import TOO_LARGE
from tabyard.page.content.converter import converter
from tabyard.page.content.models import Content, Format, Link, Metadata, Reading
from tabyard.page.tabs import Tab

MAX_CHARACTERS = 16_000_000
_EXCERPT_CHARACTERS = 200
_READ = files(__package__).joinpath("read.js").read_text("utf-8")


class _Taken(BaseModel):
    source: str
    visible: str
    links: list[Link]
    metadata: Metadata


async def read_page(tab: Tab, formats: Collection[Format]) -> Reading:
    derived = set(formats) - {Format.HTML}
    taken = await _take(tab, source=Format.HTML in formats, visible=bool(derived))
    content = await converter.convert(taken.visible, derived) if derived else {}
    if Format.HTML in formats:
        content[Format.HTML] = taken.source
    if article := content.get(Format.READABILITY):
        about, text = taken.metadata, article["text_content"]
        article |= {
            "length": len(text),
            "excerpt": about.description or about.og_description or text[:_EXCERPT_CHARACTERS],
            "byline": about.author or about.article_author,
            "site_name": about.og_site_name,
            "lang": about.language,
            "published_time": about.published_time,
        }
    return Reading(content=Content.model_validate(content), links=taken.links, metadata=taken.metadata)


async def _take(tab: Tab, *, source: bool, visible: bool) -> _Taken:
    world = await tab.channel.send("Page.createIsolatedWorld", {"frameId": tab.id, "worldName": "tabyard"})
    options = {"wantSource": source, "wantVisible": visible, "maxCharacters": MAX_CHARACTERS}
    answer = await tab.channel.send(
        "Runtime.callFunctionOn",
        {
            "functionDeclaration": _READ,
            "executionContextId": world["executionContextId"],
            "arguments": [{"value": options}],
            "returnByValue": True,
        },
    )
    if "exceptionDetails" in answer:
        thrown = answer["result"].get("className", "an error")
        raise CdpError("Runtime.callFunctionOn", f"reading the page threw {thrown}")
    if answer["result"]["value"] is None:
        raise TOO_LARGE(f"The page's HTML is longer than the limit of {MAX_CHARACTERS:,} characters.")
    return _Taken.model_validate_json(answer["result"]["value"])
