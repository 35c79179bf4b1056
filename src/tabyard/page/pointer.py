"""Moves and clicks the mouse. Positions are CSS pixels from the top left corner of the viewport."""

import asyncio
import contextlib
import math
from collections.abc import AsyncIterator, Sequence

from tabyard.cdp import Json
from tabyard.core.computer import Button
from tabyard.page.input import deliver
from tabyard.page.keyboard import Keyboard
from tabyard.page.tabs import Tab

Point = tuple[float, float]

_DISPATCH = "Input.dispatchMouseEvent"
_BITS: dict[Button, int] = {"left": 1, "right": 2, "middle": 4, "back": 8, "forward": 16}
# Pages start a drag only after a few moves, and ignore a jump straight to the end.
_MIN_DRAG_MOVES = 10


class Pointer:
    """Remembers where it is and which buttons are down. Any call may raise `Interrupted`."""

    def __init__(self, keyboard: Keyboard) -> None:
        self.position: Point = (0, 0)
        self._keyboard = keyboard
        self._held: list[Button] = []

    async def move(self, tab: Tab, point: Point) -> None:
        self.position = point
        button = self._held[0] if self._held else "none"
        await deliver(tab, _DISPATCH, self._event("mouseMoved", button=button))

    async def down(self, tab: Tab, button: Button = "left", count: int = 1) -> None:
        if button not in self._held:
            self._held.append(button)
        await deliver(tab, _DISPATCH, self._event("mousePressed", button=button, clickCount=count))

    async def up(self, tab: Tab, button: Button = "left", count: int = 1) -> None:
        await deliver(tab, _DISPATCH, self._releasing(button, count))

    async def click(self, tab: Tab, button: Button = "left", count: int = 1, seconds: float = 0) -> None:
        try:
            for number in range(1, count + 1):
                await self.down(tab, button, number)
                await asyncio.sleep(seconds)
                await self.up(tab, button, number)
        finally:
            self._let_go(tab, button)

    async def wheel(self, tab: Tab, delta_x: float, delta_y: float) -> None:
        await deliver(tab, _DISPATCH, self._event("mouseWheel", deltaX=delta_x, deltaY=delta_y))

    async def drag(self, tab: Tab, path: Sequence[Point]) -> None:
        """Press at the first point and release at the last. Chrome makes it a drag-and-drop if it is one."""
        steps = math.ceil(_MIN_DRAG_MOVES / max(len(path) - 1, 1))
        await self.move(tab, path[0])
        async with self.holding(tab):
            for point in path[1:]:
                await self.glide(tab, point, steps)
            # The move that enters a drop target fires only dragenter, and a drop needs a dragover.
            await self.move(tab, path[-1])

    async def glide(self, tab: Tab, to: Point, steps: int) -> None:
        x, y = self.position
        for step in range(1, steps + 1):
            await self.move(tab, (x + (to[0] - x) * step / steps, y + (to[1] - y) * step / steps))

    @contextlib.asynccontextmanager
    async def holding(self, tab: Tab) -> AsyncIterator[None]:
        try:
            await self.down(tab)
            yield
            await self.up(tab)
        finally:
            self._let_go(tab, "left")

    def _let_go(self, tab: Tab, button: Button) -> None:
        if button in self._held:
            tab.channel.post(_DISPATCH, self._releasing(button, 1))

    def _releasing(self, button: Button, count: int) -> Json:
        if button in self._held:
            self._held.remove(button)
        return self._event("mouseReleased", button=button, clickCount=count)

    def _event(self, kind: str, **details: object) -> Json:
        return {
            "type": kind,
            "x": self.position[0],
            "y": self.position[1],
            "buttons": sum(_BITS[button] for button in self._held),
            "force": 0.5 if self._held else 0,
            "modifiers": self._keyboard.modifiers,
            **details,
        }
