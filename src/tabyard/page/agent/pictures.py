"""Sizes an agent's screenshots, and turns a point in one back into a point of the viewport."""

import base64
import math
import struct
from dataclasses import dataclass
from typing import TypeVar

from tabyard.core.actions import Position, Screenshot, Scroll, Step
from tabyard.page.agent.action_context import ActionContext
from tabyard.page.agent.probe import script
from tabyard.page.capture import fitted, screenshot

Area = tuple[float, ...]
StepT = TypeVar("StepT", bound=Step)

# Past these, Anthropic's API shrinks a picture itself, and its model would name points of the smaller one.
_SIDE = 1568
_PIXELS = 1_150_000
# No point is taken from a picture of a page or an element, so that need only not be refused.
_AREA_SIDE = 2000
_LEAST_LEGIBLE_SCALE = 0.5
_SHRINK = script(__package__, "scripts", "shrink")
_JPEG_FRAME = b"\xff\xc0\x00\x11\x08"


@dataclass(frozen=True)
class Shot:
    data: bytes
    width: int
    height: int
    scale: float
    """Its pixels for each CSS pixel."""


async def take(context: ActionContext, action: Screenshot, area: Area | None) -> Shot:
    """A picture of an area, or else of the viewport."""
    top = await context.probes.top(context.tab)
    if area:
        area = _legible_part(context, area) if action.fit else area
        width, height = fitted(area[2] - area[0], area[3] - area[1])
        most = min(1, _AREA_SIDE / max(width, height))
    else:
        width, height = await top.call("viewportSize")
        most = min(1, _SIDE / max(width, height), math.sqrt(_PIXELS / (width * height)))
    quality = action.quality if action.format == "jpeg" else None
    data = await screenshot(context.tab, format=action.format, quality=quality, area=area)
    if action.fit and max(size_of(data)) > round(max(width, height) * most):
        # Chrome could scale as it captures, but that undoes a pixel ratio that another client has set.
        asked = {"width": max(round(width * most), 1), "height": max(round(height * most), 1)}
        encoding = {"type": f"image/{action.format}", "quality": action.quality / 100}
        picture = {"base64": base64.b64encode(data).decode()}
        data = base64.b64decode(await top.run(_SHRINK, {**asked, **encoding, **picture}))
    size = size_of(data)
    return Shot(data, *size, scale=round(size[0] / width, 4))


def size_of(picture: bytes) -> tuple[int, int]:
    """The width and height of a PNG or JPEG that Chrome made."""
    if picture.startswith(b"\x89PNG"):
        width, height = struct.unpack_from(">II", picture, 16)
    else:
        height, width = struct.unpack_from(">HH", picture, picture.index(_JPEG_FRAME) + len(_JPEG_FRAME))
    return width, height


def in_css_pixels(action: StepT, scale: float) -> StepT:
    """The action, with the points that it took from a screenshot of that scale moved to the viewport."""
    fields = dict(action)
    if isinstance(action, Scroll):  # Its x and y are a position in the document.
        names = ["at"]
    else:
        names = ["to", *(["x", "y", "by"] if fields.get("x") is not None else [])]
    changes: dict[str, object] = {}
    for name in names:
        if isinstance(value := fields.get(name), Position):
            changes[name] = value.model_copy(update={"x": value.x / scale, "y": value.y / scale})
        elif isinstance(value, int | float):
            changes[name] = value / scale
    return action.model_copy(update=changes)


def _legible_part(context: ActionContext, area: Area) -> Area:
    left, top, right, bottom = area
    most = _AREA_SIDE / _LEAST_LEGIBLE_SCALE
    if max(right - left, bottom - top) > most:
        context.result["warning"] = (
            f"Of {right - left:.0f} by {bottom - top:.0f} pixels, the picture stops at {most:.0f} each way. "
            "Scroll, and take screenshots of the viewport for the rest."
        )
    return left, top, min(right, left + most), min(bottom, top + most)
