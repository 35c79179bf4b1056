"""Reads and writes a tab's sessionStorage, which is readable only for the origins that the tab shows."""

from collections.abc import Iterator
from weakref import WeakKeyDictionary

from tabyard.cdp import Json
from tabyard.core.context import Items
from tabyard.page.context.visits import Frame, load, visiting
from tabyard.page.context.web_storage import read_items, write_items
from tabyard.page.tabs import Tab

# What was restored for origins that a tab has not shown since, so that no page can have changed it.
_untouched: WeakKeyDictionary[Tab, dict[str, Items]] = WeakKeyDictionary()


async def write_session_storage(tab: Tab, sites: dict[str, Items], param: str) -> None:
    """Fill a blank tab's sessionStorage, and leave the tab blank, with no history."""
    async with visiting(tab) as visitor:
        for origin, items in sites.items():
            await visitor.visit(origin)
            await write_items(tab, "sessionStorage", items, f"{param}[{origin!r}]")
        await load(tab, "about:blank")
    await tab.channel.send("Page.resetNavigationHistory")
    untouched = _untouched[tab] = dict(sites)
    tab.channel.on("Page.frameNavigated", lambda event: untouched.pop(event["frame"]["securityOrigin"], None))


async def read_session_storage(tab: Tab) -> dict[str, Items]:
    tree = await tab.channel.send("Page.getFrameTree")
    sites = dict(_untouched.get(tab, {}))
    for origin, frame_id in dict(_first_party_frames(tree["frameTree"])).items():
        sites[origin] = await read_items(Frame(tab.channel, frame_id), "sessionStorage")
    return {origin: items for origin, items in sites.items() if items}


def _first_party_frames(tree: Json) -> Iterator[tuple[str, str]]:
    """Origins with a frame of each, outermost last. Other sites' frames are not in the tab's own tree."""
    for child in tree.get("childFrames", ()):
        yield from _first_party_frames(child)
    frame = tree["frame"]
    if frame["securityOrigin"].startswith(("http://", "https://")):
        yield frame["securityOrigin"], frame["id"]
