"""Finds the element that takes a person's input, in whichever frame it is."""

from dataclasses import dataclass

from tabyard.cdp import Json
from tabyard.page.agent.probe import Element, Probes, script
from tabyard.page.tabs import Tab, Tabs
from tabyard.page.view.updates import Box, Option

_SCRIPT = script(__package__, "scripts", "focus")


@dataclass(frozen=True)
class Focused:
    element: Element
    box: Box
    facts: Json
    """What `focus.js` says of it."""


class Focus:
    def __init__(self, tabs: Tabs) -> None:
        self._tabs = tabs
        self._probes = Probes()

    async def find(self, tab: Tab, *, tapped: bool = False) -> Focused:
        self._probes.forget_closed(self._tabs.all())
        probe, asked = await self._probes.top(tab), {"tapped": tapped}
        facts = await probe.run(_SCRIPT, asked)
        left, top, width, height = facts["viewport"]
        x, y, scale = -left, -top, 1.0
        while True:
            if facts["mayHide"]:  # The focus may be in its closed shadow root.
                await probe.uncover_roots()
                facts = await probe.run(_SCRIPT, asked)
            element = Element(probe, facts["id"])
            if not facts["isFrame"]:
                break
            frame_x, frame_y, frame_scale = await element.call("frameOffset")
            x, y, scale = x + scale * (frame_x or 0), y + scale * (frame_y or 0), scale * (frame_scale or 1)
            probe = await self._probes.inside(element)
            facts = await probe.run(_SCRIPT, asked)
        left, right = (round((x + scale * side) / (width or 1), 4) for side in facts["box"][::2])
        top, bottom = (round((y + scale * side) / (height or 1), 4) for side in facts["box"][1::2])
        return Focused(element, (left, top, right, bottom), facts)


async def options_of(select: Element) -> list[Option]:
    return [Option(**each) for each in await select.probe.run(_SCRIPT, {"select": select.id})]
