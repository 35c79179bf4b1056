"""Draws refs on a screenshot. They go on the picture alone, so the page stays as it was."""

import base64
import contextlib
from collections import defaultdict
from dataclasses import replace

from tabyard.cdp import Json
from tabyard.core.actions import Screenshot
from tabyard.page.agent.action_context import ActionContext
from tabyard.page.agent.pictures import Area, Shot
from tabyard.page.agent.probe import DocumentGone, Element, Probe, script

_DRAW = script(__package__, "scripts", "draw_labels")


async def draw(
    context: ActionContext, action: Screenshot, shot: Shot, area: Area | None, refs: dict[Element, int]
) -> Shot:
    """Labels the elements that can be seen in the picture, which is of an area or the viewport."""
    top = await context.probes.top(context.tab)
    x, y = area[:2] if area else await top.call("viewportOffset")
    labels: list[Json] = []
    for element, (left, upper, right, lower) in (await _boxes(list(refs))).items():
        box = [side * shot.scale for side in (left - x, upper - y, right - x, lower - y)]
        if min(box[2], box[3]) > 1 and box[0] < shot.width - 1 and box[1] < shot.height - 1:
            labels.append({"text": f"@e{refs[element]}", "box": box})
    context.result["refs"] = len(labels)
    picture = {"base64": base64.b64encode(shot.data).decode(), "labels": labels}
    encoding = {"type": f"image/{action.format}", "quality": action.quality / 100}
    return replace(shot, data=base64.b64decode(await top.run(_DRAW, {**picture, **encoding})))


async def _boxes(elements: list[Element]) -> dict[Element, Area]:
    """In the top document's viewport. What is covered or hidden is left out."""
    by_document: defaultdict[Probe, list[Element]] = defaultdict(list)
    for element in elements:
        by_document[element.probe].append(element)
    found: dict[Element, Area] = {}
    for probe, own in by_document.items():
        with contextlib.suppress(DocumentGone):
            seen = await probe.call("seenBoxes", [element.id for element in own])
            boxes = {element: box for element, box in zip(own, seen, strict=True) if box}
            for owner in own[0].owners():
                if await owner.probe.call("seenBoxes", [owner.id]) == [None]:
                    boxes = {}
                    break
                x, y, scale = await owner.call("frameOffset")
                boxes = {
                    element: [start + scale * side for start, side in zip((x, y, x, y), box, strict=True)]
                    for element, box in boxes.items()
                }
            found |= {element: tuple(box) for element, box in boxes.items()}
    return found
