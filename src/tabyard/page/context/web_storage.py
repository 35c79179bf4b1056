"""Reads and writes the localStorage and sessionStorage of the origin that a frame shows."""

from typing import Literal

from tabyard.core.context import Items
from tabyard.core.errors import INVALID_REQUEST
from tabyard.page.context.visits import Frame, run_script
from tabyard.page.tabs import Tab

Area = Literal["localStorage", "sessionStorage"]
_SCRIPTS = ("web_storage.js",)


async def read_items(frame: Tab | Frame, area: Area) -> Items:
    return dict(await run_script(frame.channel, frame.id, _SCRIPTS, "readItems", area))


async def write_items(tab: Tab, area: Area, items: Items, param: str) -> None:
    if not await run_script(tab.channel, tab.id, _SCRIPTS, "writeItems", area, list(items.items())):
        raise INVALID_REQUEST(f"{param} is past Chrome's limit of about 5 million characters.", param=param)


async def replace_items(frame: Frame, area: Area, items: Items) -> None:
    await run_script(frame.channel, frame.id, _SCRIPTS, "replaceItems", area, list(items.items()))
