"""The live document as content."""

from collections.abc import Collection, Mapping

from tabyard.core.errors import INVALID_REQUEST
from tabyard.page.agent.probe import Probes
from tabyard.page.agent.replies import Where
from tabyard.page.content.models import Format, Reading
from tabyard.page.content.reading import MAX_CHARACTERS, read_page
from tabyard.page.tabs import Tab


class PageRead(Where):
    reading: Reading
    text: str
    """What a person could read there, frames included."""
    images: list[dict[str, str]]
    """Each has `src` and `alt`."""
    selected: dict[str, list[str]]


async def read_tab(
    tab: Tab, probes: Probes, formats: Collection[Format], selectors: Mapping[str, str]
) -> PageRead:
    documents = await probes.everywhere(tab)
    top, texts, room = documents[0], [], MAX_CHARACTERS
    for probe in documents:
        texts.append(await probe.call_uncovered("readableText", max(room, 2000)))
        room -= len(texts[-1])
    selected = {name: await top.call("textsOf", selector) for name, selector in selectors.items()}
    if bad := next((name for name, texts in selected.items() if texts is None), None):
        raise INVALID_REQUEST(f"The selector for {bad[:64]} is not valid CSS.", param="selectors")
    where = await top.call("where")
    return PageRead(
        url=tab.url,
        title=where["title"],
        http_status=where["status"],
        reading=await read_page(tab, formats),
        text="\n\n".join(filter(None, texts)),
        images=await top.call("images"),
        selected=selected,
    )
