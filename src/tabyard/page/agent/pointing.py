"""Carries out actions with the mouse, such as clicks, hovers and scrolls."""

import asyncio
import contextlib
import dataclasses
import time

from tabyard.cdp import Json
from tabyard.core.actions import Click, Hover, Modifiers, Position, Scroll
from tabyard.core.errors import INVALID_REQUEST
from tabyard.page.agent.action_context import ActionContext, Result
from tabyard.page.agent.aiming import next_frame
from tabyard.page.agent.probe import Element, Probe
from tabyard.page.agent.refusals import NOT_ACTIONABLE
from tabyard.page.keys import parse_chord
from tabyard.page.pointer import Point

_HOVER_SECONDS = 0.8  # Menus and tooltips open on a timer, which cannot be seen.
_DIRECTIONS = {"up": (None, -1), "down": (None, 1), "left": (-1, None), "right": (1, None)}


def held_keys(context: ActionContext, names: Modifiers) -> contextlib.AbstractAsyncContextManager[None]:
    return context.keyboard.holding(context.tab, parse_chord([*names], "modifiers"))


async def viewport_point(context: ActionContext, x: float | None, y: float | None) -> tuple[Point, Json]:
    """Refuses a point outside the viewport, and otherwise answers it with what is there."""
    assert x is not None
    assert y is not None
    found = await (await context.probes.top(context.tab)).call("pointedAt", x, y)
    if size := found.get("outside"):
        raise INVALID_REQUEST(f"The point {x:g}, {y:g} is outside the viewport, which is {size} CSS pixels.")
    return (x, y), found


async def click(context: ActionContext, action: Click) -> None:
    async def press() -> None:
        context.sent_input = True
        async with held_keys(context, action.modifiers):
            await context.pointer.click(context.tab, action.button, action.click_count, action.delay / 1000)

    async def read_state() -> None:
        if (checked := await element.call("toggleState")) is not None:
            context.result["checked"] = checked

    context.afterwards = read_state
    if action.selector:
        element = await context.find(action.selector)
        await context.touch(element)
        await context.aim(element, action.position, force=action.force).press(press)
        return
    point, _ = await viewport_point(context, action.x, action.y)
    await context.pointer.move(context.tab, point)
    _, there = await viewport_point(context, *point)  # The hover may have brought something up.
    if there["disabled"] and not action.force:
        raise NOT_ACTIONABLE(f"{there['hit']} is at that point, and is disabled.")
    element = Element(await context.probes.top(context.tab), there["id"])
    await context.touch(element)
    context.result["hit"] = there["hit"]
    await press()


async def hover(context: ActionContext, action: Hover) -> None:
    if action.selector:
        aim = context.aim(await context.find(action.selector), action.position, force=action.force)
        point = await dataclasses.replace(aim, enabled=False).point()
    else:
        point, there = await viewport_point(context, action.x, action.y)
        context.result["hit"] = there["hit"]
    context.sent_input = True
    await context.pointer.move(context.tab, point)
    await asyncio.sleep(_HOVER_SECONDS)


async def scroll(context: ActionContext, action: Scroll) -> None:
    left, down = (sign and sign * action.distance for sign in _DIRECTIONS[action.direction])
    if action.at:
        await _turn_wheel(context, action.at, left or 0, down or 0)
        return
    selector = action.to_element or action.selector
    element = await context.find(selector, only=False) if selector else None
    top = await context.probes.top(context.tab)
    probe, element_id = (element.probe, element.id) if element else (top, 0)
    context.sent_input = True
    if action.to_element:
        await probe.call("scrollToElement", element_id)
    else:
        absolute = action.x is not None or action.y is not None
        offsets = {"left": action.x, "top": action.y} if absolute else {"left": left, "top": down}
        await probe.call("scrollPane", element_id, offsets | {"absolute": absolute, "smooth": action.smooth})
    context.result |= await _resting_position(probe, top, smooth=action.smooth)


async def _turn_wheel(context: ActionContext, at: Position, left: float, down: float) -> None:
    point, there = await viewport_point(context, at.x, at.y)
    top = await context.probes.top(context.tab)
    await context.pointer.move(context.tab, point)
    before, mutations = await top.call("watchPane", there["id"], bool(down)), await top.call("mutations")
    context.sent_input = True
    await context.pointer.wheel(context.tab, left, down)
    await next_frame(top)
    position = await _resting_position(top, top, smooth=True)
    context.result |= position | {"hit": there["hit"]}
    if position == before and mutations == await top.call("mutations") and not there["opaque"]:
        context.result["warning"] = "Nothing scrolled or changed."


async def _resting_position(probe: Probe, top: Probe, *, smooth: bool) -> Result:
    deadline, position = time.monotonic() + 2, Result()
    while position != (position := await probe.call("scrollPosition")) and time.monotonic() < deadline:
        await (asyncio.sleep(0.1) if smooth else next_frame(top))
    return position
