"""Pictures and PDFs of a tab."""

import base64
import math
from typing import Literal

from tabyard.cdp import Json
from tabyard.core.errors import TOO_LARGE
from tabyard.core.settings import MB
from tabyard.page.tabs import Tab

ImageFormat = Literal["png", "jpeg", "webp"]

# WebP holds no more than this a side, and the area keeps Chrome's bitmap to 128 MB.
MAX_SIDE = 16_383
MAX_PIXELS = 32_000_000
MAX_PDF_BYTES = 100 * MB
_PDF_CHUNK_BYTES = MB


async def screenshot(
    tab: Tab, *, full_page: bool = False, format: ImageFormat = "png", quality: int | None = None
) -> bytes:
    """The viewport, or the page from its top left corner as far as `MAX_SIDE` and `MAX_PIXELS` allow."""
    params: Json = {"format": format}
    if quality is not None:
        params["quality"] = quality
    if full_page:
        params |= {"clip": await _page_area(tab), "captureBeyondViewport": True}
    shot = await tab.channel.send("Page.captureScreenshot", params)
    return base64.b64decode(shot["data"])


async def pdf(tab: Tab, *, max_bytes: int = MAX_PDF_BYTES) -> bytes:
    """The page as it prints, backgrounds included. It arrives in pieces, so other messages pass between."""
    params = {"printBackground": True, "preferCSSPageSize": True, "transferMode": "ReturnAsStream"}
    stream = {"handle": (await tab.channel.send("Page.printToPDF", params))["stream"]}
    document = bytearray()
    try:
        while True:
            piece = await tab.channel.send("IO.read", {**stream, "size": _PDF_CHUNK_BYTES})
            document += base64.b64decode(piece["data"]) if piece["base64Encoded"] else piece["data"].encode()
            if len(document) > max_bytes:
                raise TOO_LARGE(f"The page's PDF is larger than the limit of {max_bytes / MB:g} MB.")
            if piece["eof"]:
                return bytes(document)
    finally:
        tab.channel.post("IO.close", stream)


async def _page_area(tab: Tab) -> Json:
    size = (await tab.channel.send("Page.getLayoutMetrics"))["cssContentSize"]
    width = min(max(math.ceil(size["width"]), 1), MAX_SIDE)
    height = min(max(math.ceil(size["height"]), 1), MAX_SIDE, MAX_PIXELS // width)
    return {"x": 0, "y": 0, "width": width, "height": height, "scale": 1}
