"""Carries out `drag`, and says whether it changed anything."""

import asyncio
import dataclasses
import math
import time
from collections.abc import Sequence

from tabyard.core.actions import Drag, Position
from tabyard.page.agent.action_context import ActionContext
from tabyard.page.agent.aiming import next_frame
from tabyard.page.agent.filling import MAX_ECHO
from tabyard.page.agent.pointing import held_keys, viewport_point
from tabyard.page.agent.probe import Element, Probe
from tabyard.page.agent.refusals import COVERED, NOT_ACTIONABLE
from tabyard.page.pointer import Point

_LEAST_STEPS, _MOST_STEPS = 8, 30
_STEP_PIXELS = 20
"""Some lists let only one row give way at each move."""
_SLIDE_SECONDS = 1.5
_LIFT_PIXELS = 12
"""Libraries take a shorter move for an unsteady click."""
_DWELL_SECONDS = (0.08, 0.2)
"""Lists look at the pointer on a timer, and not while their rows slide."""


@dataclasses.dataclass
class _Route:
    start: Point
    end: Point
    """As it was before the drag. A target is looked for again on the way."""
    target: Element | None = None
    axis: str | None = None
    """That of the list in which the target is another row."""
    text_end: Point | None = None
    """Where to stop if the drag turns out to select text."""


async def drag(context: ActionContext, action: Drag) -> None:
    tab, pointer = context.tab, context.pointer
    source = await context.find(action.selector) if action.selector else None
    route = await _plan(context, action, source)
    home = source.probe if source else await context.probes.top(tab)
    probes = list(dict.fromkeys([home, route.target.probe if route.target else home]))
    await pointer.move(tab, route.start)
    await next_frame(home)
    for probe in probes:
        await probe.call("beginDrag", source.id if source and probe is home else 0)
    context.sent_input = True
    async with held_keys(context, action.modifiers), pointer.holding(tab):
        await asyncio.sleep(action.delay / 1000)
        end = await _lift(context, route, home) if route.target else route.end
        steps = round(math.dist(pointer.position, end) / _STEP_PIXELS)
        await pointer.glide(tab, end, min(max(steps, _LEAST_STEPS), _MOST_STEPS))
        for seconds in _DWELL_SECONDS if route.target else _DWELL_SECONDS[:1]:
            await asyncio.sleep(seconds)
            await pointer.move(tab, end)
    deadline = time.monotonic() + _SLIDE_SECONDS
    await next_frame(home)
    while await home.call("isSliding") and time.monotonic() < deadline:
        await next_frame(home)
    context.afterwards = lambda: _report(context, probes, route)


async def _plan(context: ActionContext, action: Drag, source: Element | None) -> _Route:
    if action.to is not None and not isinstance(action.to, Position):
        return await _plan_to_element(context, action, source, await context.find(action.to))
    start = await _start(context, action, source)
    if action.by:
        return _Route(start, (start[0] + action.by.x, start[1] + action.by.y))
    assert action.to
    return _Route(start, (await viewport_point(context, action.to.x, action.to.y))[0])


async def _start(context: ActionContext, action: Drag, source: Element | None) -> Point:
    if source:
        return await context.aim(source, action.position).point()
    return (await viewport_point(context, action.x, action.y))[0]


async def _plan_to_element(
    context: ActionContext, action: Drag, source: Element | None, target: Element
) -> _Route:
    # Nothing is picked up that cannot be put down. A point given as the start must not be scrolled away.
    aim = dataclasses.replace(context.aim(target), force=True)
    end = await aim.point(hover=False) if source else None
    is_together = source is not None and source.probe is target.probe
    plan = await target.call("planDrop", source.id if source and is_together else 0)
    if cover := plan.get("cover"):
        raise COVERED(f"{target.label} is covered by {cover}, which would take the drop.")
    start = await _start(context, action, source)
    route = _Route(start, end or start, target, plan.get("axis"))
    if source and is_together and not action.position:
        text = await source.call("planSelection", target.id)
        if len(ends := await _in_viewport(source, text.get("ends", []))) == 2:
            route.start, route.text_end = ends
        if text.get("isItself"):
            if not route.text_end:
                raise NOT_ACTIONABLE(f"{source.label} has no text to select that is all in view.")
            return _Route(route.start, route.text_end, text_end=route.text_end)
    return route


async def _lift(context: ActionContext, route: _Route, home: Probe) -> Point:
    """Moves far enough to begin the drag, and answers where the target is once the page has made room."""
    assert route.target
    (x, y), probe = route.start, route.target.probe
    # Across a list, so that no row gives way yet.
    headings = {"x": math.pi / 2, "y": 0.0, None: math.atan2(route.end[1] - y, route.end[0] - x)}
    heading = 0.0 if route.text_end else headings[route.axis]
    lifted = x + _LIFT_PIXELS * math.cos(heading), y + _LIFT_PIXELS * math.sin(heading)
    await context.pointer.glide(context.tab, lifted, 3)
    await next_frame(home)
    if route.text_end and await home.call("isSelecting"):
        return route.text_end
    route.text_end = None
    await probe.call("showDrop")
    await next_frame(home)
    point = await probe.call("dropPoint")
    found = await _in_viewport(route.target, [point]) if point else []
    return found[0] if found else route.end


async def _in_viewport(element: Element, points: Sequence[Sequence[float]]) -> list[Point]:
    """Takes points of the element's document through its frames, and keeps those that are in view."""
    found = await element.probe.call("inView", points)
    for owner in element.owners():
        found = (await owner.call("through", found, True)).get("points", [])
    return [(x, y) for x, y in found]


async def _report(context: ActionContext, probes: Sequence[Probe], route: _Route) -> None:
    effects = [await probe.call("dragEffect", route.target is None) for probe in probes]
    changes, selected = {effect["changed"] for effect in effects}, effects[0]["selected"]
    if selected:
        # Part of a password that a page shows would escape its mask.
        hidden = context.vault.guarded
        context.result |= {"selectedLength": len(selected)} if hidden else {"selected": selected[:MAX_ECHO]}
    if True in changes or (selected and (route.text_end or not route.target)):
        context.result["changed"] = True
        if route.axis and (missed := await probes[0].call("missedPlace")):
            context.result["warning"] = "The row is now number {} of its list, not {}.".format(*missed)
    elif None in changes:
        context.result["warning"] = "Whether the drag changed anything cannot be seen. Take a screenshot."
    else:
        context.result |= {
            "changed": False,
            "warning": "Nothing moved: the page is as it was before the drag.",
        }
