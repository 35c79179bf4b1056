"""Reads a tab's live document in the formats that an agent asks for."""

from collections.abc import Collection, Mapping

from tabyard.core.errors import INVALID_REQUEST
from tabyard.page.agent.probe import Probes
from tabyard.page.agent.replies import Where
from tabyard.page.content.models import Format, Reading
from tabyard.page.content.reading import ReadDownload, read_page
from tabyard.page.navigation import BLANK
from tabyard.page.tabs import Tab


class PageRead(Where):
    reading: Reading
    text: str
    """What a person could read there, frames included."""
    images: list[dict[str, str]]
    """Each has `src` and `alt`."""
    selected: dict[str, list[str]]


async def read_tab(
    tab: Tab,
    probes: Probes,
    formats: Collection[Format],
    selectors: Mapping[str, str],
    read_download: ReadDownload,
) -> PageRead:
    reading, text = await read_page(tab, probes, formats, read_download)
    top, download = await probes.top(tab), tab.download if tab.url == BLANK else None
    selected = {name: await top.call("textsOf", selector) for name, selector in selectors.items()}
    if bad := next((name for name, texts in selected.items() if texts is None), None):
        raise INVALID_REQUEST(f"The selector for {bad[:64]} is not valid CSS.", param="selectors")
    where = await top.call("where")
    return PageRead(
        url=download.url if download else tab.url,
        title=where["title"] or reading.metadata.title or "",
        http_status=download.status if download else where["status"],
        reading=reading,
        text=text,
        images=await top.call("images"),
        selected=selected,
    )
