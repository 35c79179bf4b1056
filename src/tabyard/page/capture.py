"""Takes screenshots and PDFs of a tab."""

import base64
import math
from typing import Literal

from tabyard.cdp import Channel, Json
from tabyard.core.errors import TOO_LARGE
from tabyard.core.settings import MB
from tabyard.page.tabs import Tab

ImageFormat = Literal["png", "jpeg", "webp"]

# WebP holds no more than this a side, and the area keeps Chrome's bitmap to 128 MB.
MAX_SIDE = 16_383
MAX_PIXELS = 32_000_000
MAX_PDF_BYTES = 100 * MB
_CHUNK_BYTES = MB


async def screenshot(
    tab: Tab,
    *,
    format: ImageFormat = "png",
    quality: int | None = None,
    area: tuple[float, ...] | None = None,
) -> bytes:
    """The viewport, or an area (left, top, right and bottom, measured from the viewport).

    It is cut where `MAX_SIDE` and `MAX_PIXELS` require.
    """
    params: Json = {"format": format}
    if quality is not None:
        params["quality"] = quality
    if area:
        params |= await _clip(tab, area)
    shot = await tab.channel.send("Page.captureScreenshot", params)
    return base64.b64decode(shot["data"])


async def pdf(tab: Tab, *, max_bytes: int = MAX_PDF_BYTES) -> bytes:
    """The page as it prints, backgrounds included. It arrives in pieces, so other messages pass between."""
    params = {"printBackground": True, "preferCSSPageSize": True, "transferMode": "ReturnAsStream"}
    stream = (await tab.channel.send("Page.printToPDF", params))["stream"]
    return await read_stream(tab.channel, stream, "The page's PDF", max_bytes)


async def read_stream(channel: Channel, handle: str, what: str, max_bytes: int) -> bytes:
    stream, document = {"handle": handle}, bytearray()
    try:
        while True:
            piece = await channel.send("IO.read", {**stream, "size": _CHUNK_BYTES})
            document += base64.b64decode(piece["data"]) if piece["base64Encoded"] else piece["data"].encode()
            if len(document) > max_bytes:
                raise TOO_LARGE(f"{what} is larger than the limit of {max_bytes / MB:g} MB.")
            if piece["eof"]:
                return bytes(document)
    finally:
        channel.post("IO.close", stream)


def fitted(width: float, height: float) -> tuple[int, int]:
    """As much of that size as a picture can hold."""
    width = min(max(math.ceil(width), 1), MAX_SIDE)
    return width, min(max(math.ceil(height), 1), MAX_SIDE, MAX_PIXELS // width)


async def _clip(tab: Tab, area: tuple[float, ...]) -> Json:
    view = (await tab.channel.send("Page.getLayoutMetrics"))["cssLayoutViewport"]
    left, top, right, bottom = area
    width, height = fitted(right - left, bottom - top)
    in_view = min(left, top) >= 0 and right <= view["clientWidth"] and bottom <= view["clientHeight"]
    clip = {"x": left + view["pageX"], "y": top + view["pageY"], "width": width, "height": height, "scale": 1}
    return {"clip": clip, "captureBeyondViewport": not in_view}
