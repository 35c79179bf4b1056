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
    tab: Tab,
    *,
    full_page: bool = False,
    format: ImageFormat = "png",
    quality: int | None = None,
    area: tuple[float, ...] | None = None,
) -> bytes:
    """The viewport, the page, or an area (left, top, right and bottom, measured from the viewport).

    It is cut where `MAX_SIDE` and `MAX_PIXELS` require.
    """
    params: Json = {"format": format}
    if quality is not None:
        params["quality"] = quality
    if full_page or area:
        params |= await _clip(tab, area)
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


async def _clip(tab: Tab, area: tuple[float, ...] | None) -> Json:
    metrics = await tab.channel.send("Page.getLayoutMetrics")
    size, view = metrics["cssContentSize"], metrics["cssLayoutViewport"]
    left, top, right, bottom = area or (0, 0, size["width"], size["height"])
    width = min(max(math.ceil(right - left), 1), MAX_SIDE)
    height = min(max(math.ceil(bottom - top), 1), MAX_SIDE, MAX_PIXELS // width)
    x, y = (left + view["pageX"], top + view["pageY"]) if area else (0, 0)
    in_view = area and min(left, top) >= 0 and right <= view["clientWidth"] and bottom <= view["clientHeight"]
    clip = {"x": x, "y": y, "width": width, "height": height, "scale": 1}
    return {"clip": clip, "captureBeyondViewport": not in_view}
