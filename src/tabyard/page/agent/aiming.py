"""Brings the pointer to a point that really hits an element."""

import asyncio
import contextlib
import itertools
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass

from tabyard.cdp import Json
from tabyard.core.actions import Position
from tabyard.core.errors import TabyardError
from tabyard.page.agent.probe import DocumentGone, Element, Probe
from tabyard.page.agent.refs import POLL_SECONDS, stale
from tabyard.page.agent.refusals import COVERED, NOT_ACTIONABLE
from tabyard.page.pointer import Point, Pointer

_COVERED_SECONDS = 0.6
"""Long enough for a menu or a veil to fade out."""
_RESTLESS_SECONDS = 2
"""After this, a target that never stops moving is clicked on the move. The guard still checks the hit."""
_FRAME_SECONDS = 0.15
_ALIGNMENTS = ("center", "start", "end")
_OBSTACLES = {
    "hidden": "is not visible",
    "disabled": "is disabled",
    "outside": "cannot be scrolled into view",
    "moving": "does not keep still",
}


async def next_frame(probe: Probe) -> None:
    """Waits for the page's next animation frame.

    A page that may run no script never answers this, so it is not waited for long.
    """
    with contextlib.suppress(DocumentGone, TabyardError):
        await probe.call("nextFrame", timeout=_FRAME_SECONDS)


@dataclass(frozen=True)
class Aim:
    element: Element
    pointer: Pointer
    seconds: float
    position: Position | None = None
    force: bool = False
    enabled: bool = True

    async def point(self, *, hover: bool = True) -> Point:
        """Scroll to the element, and wait until it is still and nothing covers it."""
        began, covered_since = time.monotonic(), math.inf
        alignments = itertools.cycle(_ALIGNMENTS)
        top = [self.element, *self.element.owners()][-1].probe
        previous: Point | None = None
        scroll, has_scrolled = None, False
        for attempt in itertools.count():
            has_scrolled |= scroll is not None
            found = await self._locate(scroll, has_scrolled)
            now, obstacle = time.monotonic(), found.get("obstacle", "moving")
            point: Point | None = tuple(found["points"][0]) if "points" in found else None
            if point and previous and (math.dist(point, previous) < 0.5 or now - began > _RESTLESS_SECONDS):
                return point
            covered_since = min(covered_since, now) if obstacle == "covered" else math.inf
            if attempt > len(_ALIGNMENTS) and (
                now - began > self.seconds or now - covered_since > _COVERED_SECONDS
            ):
                raise self._refusal(obstacle, found)
            if point and hover:
                # What a hover opens or shifts must be in place before the point is trusted.
                await self.pointer.move(top.tab, point)
            previous = point
            scroll = next(alignments) if obstacle in ("covered", "outside") else None
            if attempt or not scroll:
                await (asyncio.sleep(POLL_SECONDS) if obstacle in ("hidden", "disabled") else next_frame(top))
        raise AssertionError

    async def press(self, send: Callable[[], Awaitable[None]]) -> None:
        """Have `send` press at the element. A press that the page's own movement made miss is repeated."""
        for _ in range(5):
            await self.pointer.move(self.element.probe.tab, await self.point())
            async with self._guarded() as missed:
                await send()
            if not missed:
                return
        raise self._refusal("moving", {})

    @contextlib.asynccontextmanager
    async def _guarded(self) -> AsyncIterator[list[Probe]]:
        guards = {self.element.probe: self.element.id} | {owner.probe: 0 for owner in self.element.owners()}
        missed: list[Probe] = []
        try:
            for probe, element_id in ({} if self.force else guards).items():
                await probe.call("guard", element_id)
            yield missed
        except BaseException:
            for probe in guards:
                probe.post("unguard")
            raise
        for probe in guards:
            # A navigation that the click began holds back every call to the page, and shows that it hit.
            with contextlib.suppress(DocumentGone, TabyardError):
                if await probe.call("unguard", timeout=1):
                    missed.append(probe)

    async def _locate(self, scroll: str | None, has_scrolled: bool) -> Json:
        """A forced aim takes a covered point only once scrolling has had its chance to uncover one."""
        position = self.position and self.position.model_dump()
        options = {"position": position, "force": self.force, "enabled": self.enabled, "scroll": scroll}
        try:
            found: Json = await self.element.call("aim", options | {"hasScrolled": has_scrolled})
            for owner in self.element.owners():
                if "points" in found:
                    found = await owner.call("through", found["points"], self.force)
        except DocumentGone:
            raise stale(self.element) from None
        if "stale" in found:
            raise stale(self.element, found)
        return found

    def _refusal(self, obstacle: str, found: Json) -> TabyardError:
        if obstacle == "covered":
            return COVERED(
                f"{self.element.label} is covered by {found['cover']}, which would take the click."
            )
        return NOT_ACTIONABLE(f"{self.element.label} {_OBSTACLES[obstacle]}.")
