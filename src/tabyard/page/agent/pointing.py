"""Actions with the mouse."""

import asyncio
import dataclasses
import time

from tabyard.core.actions import Click, Drag, Hover, Scroll
from tabyard.page.agent.aiming import next_frame
from tabyard.page.agent.scene import Result, Scene

_DIRECTIONS = {"up": (None, -1), "down": (None, 1), "left": (-1, None), "right": (1, None)}
_DRAG_STEPS = 8


async def click(scene: Scene, action: Click) -> None:
    element = await scene.find(action.selector)
    await scene.touch(element)

    async def press() -> None:
        scene.sent_input = True
        await scene.pointer.click(scene.tab, action.button, action.click_count, action.delay / 1000)

    async def read_state() -> None:
        if (checked := await element.call("toggleState")) is not None:
            scene.result["checked"] = checked

    scene.afterwards = read_state
    await scene.aim(element, action.position, force=action.force).press(press)


async def hover(scene: Scene, action: Hover) -> None:
    aim = scene.aim(await scene.find(action.selector), action.position, force=action.force)
    point = await dataclasses.replace(aim, enabled=False).point()
    scene.sent_input = True
    await scene.pointer.move(scene.tab, point)


async def drag(scene: Scene, action: Drag) -> None:
    tab, pointer = scene.tab, scene.pointer
    source = await scene.find(action.selector)
    target = scene.aim(await scene.find(action.to)) if action.to else None
    if target:
        await target.point(hover=False)  # Nothing is picked up that cannot be put down.
    x, y = await scene.aim(source).point()
    await pointer.move(tab, (x, y))
    scene.sent_input = True
    async with pointer.holding(tab):
        if target:
            # What is being dragged may follow the pointer, and so cover the place where it should land.
            await pointer.glide(tab, (x + 6, y + 6), 2)
            end = await dataclasses.replace(target, force=True).point(hover=False)
        else:
            assert action.by
            end = x + action.by.x, y + action.by.y
        await pointer.glide(tab, end, _DRAG_STEPS)
        await pointer.move(tab, end)


async def scroll(scene: Scene, action: Scroll) -> None:
    selector = action.to_element or action.selector
    element = await scene.find(selector, only=False) if selector else None
    top = await scene.probes.top(scene.tab)
    probe, element_id = (element.probe, element.id) if element else (top, 0)
    scene.sent_input = True
    if action.to_element:
        await probe.call("scrollToElement", element_id)
    else:
        absolute = action.x is not None or action.y is not None
        left, down = (sign and sign * action.distance for sign in _DIRECTIONS[action.direction])
        offsets = {"left": action.x, "top": action.y} if absolute else {"left": left, "top": down}
        await probe.call("scrollPane", element_id, offsets | {"absolute": absolute, "smooth": action.smooth})
    deadline, position = time.monotonic() + 2, Result()
    while position != (position := await probe.call("scrollPosition")) and time.monotonic() < deadline:
        await (asyncio.sleep(0.1) if action.smooth else next_frame(top))
    scene.result |= position
