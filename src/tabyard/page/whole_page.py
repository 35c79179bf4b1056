"""Shows all of a page for a picture or a PDF: a pane that scrolls, and what loads only when scrolled to."""

import contextlib
import math
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass

from tabyard.page.agent.probe import DocumentGone, Probes, script
from tabyard.page.agent.settling import Settling
from tabyard.page.agent.traffic import CONTENT
from tabyard.page.capture import MAX_SIDE, fitted
from tabyard.page.tabs import Tab

_STEPS = script(__package__, "", "whole_page")
_LOAD_SECONDS = 8


@dataclass(frozen=True)
class WholePage:
    area: tuple[float, ...]
    """For `screenshot`."""
    warnings: list[str]
    cut: list[str]
    """A warning, if that is more than a picture can hold."""


@contextlib.asynccontextmanager
async def whole_page(tab: Tab, probes: Probes) -> AsyncIterator[WholePage]:
    """Afterwards the page has its own sizes and scroll position again."""
    top, deadline = await probes.top(tab), time.monotonic() + _LOAD_SECONDS
    await top.run(_STEPS, ["begin"])
    try:
        with Settling(tab, probes, (*CONTENT, "Image", "Font")).watching() as settling:
            while (left := deadline - time.monotonic()) > 0:
                if not await top.run(_STEPS, ["visit", MAX_SIDE, left * 1000]):
                    break
                await settling.watch(top)
                await settling.rest(deadline - time.monotonic())
        shown = await top.run(_STEPS, ["stretch", MAX_SIDE])
        warnings = (
            [] if shown["isWhole"] else ["The pane in which the page scrolls could not be shown whole."]
        )
        if left <= 0:
            warnings.append(f"The page was still loading after {_LOAD_SECONDS} s of scrolling through it.")
        metrics = await tab.channel.send("Page.getLayoutMetrics")
        size, view = metrics["cssContentSize"], metrics["cssLayoutViewport"]
        width, height = math.ceil(size["width"]), math.ceil(max(size["height"], shown["bottom"]))
        kept = fitted(width, height)
        cut = f"The page has {width} by {height} pixels, and the picture stops at {kept[0]} by {kept[1]}."
        x, y = -view["pageX"], -view["pageY"]
        yield WholePage((x, y, x + width, y + height), warnings, [] if kept == (width, height) else [cut])
    finally:
        with contextlib.suppress(DocumentGone):
            await top.run(_STEPS, ["end"])
