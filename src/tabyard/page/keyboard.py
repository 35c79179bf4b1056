"""Sends key presses that pages cannot tell from a keyboard's."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Sequence

from tabyard.cdp import Json
from tabyard.page.input import deliver
from tabyard.page.keys import ALT, CONTROL, META, SHIFT, Key, key_for
from tabyard.page.tabs import Tab

_DISPATCH = "Input.dispatchKeyEvent"
# Chrome binds these to Control or to Meta, by platform. Naming the command makes both work everywhere.
_EDITING = {"a": "selectAll", "c": "copy", "x": "cut", "v": "paste", "z": "undo", "Z": "redo", "y": "redo"}


def editing_commands(key: str, modifiers: int) -> list[str]:
    command = _EDITING.get(key) if modifiers & (CONTROL | META) and not modifiers & ALT else None
    return [command] if command else []


class Keyboard:
    """Remembers which keys are down. Any call may raise `Interrupted`."""

    def __init__(self, check: Callable[[Key, int], None] = lambda _key, _modifiers: None) -> None:
        """`check` may refuse a key, given the modifiers that are down."""
        self._check = check
        self._held: list[Key] = []

    @property
    def modifiers(self) -> int:
        return sum({key.modifier for key in self._held})

    async def down(self, tab: Tab, key: Key) -> None:
        self._check(key, self.modifiers)
        repeats = key in self._held
        if not repeats:
            self._held.append(key)
        await deliver(tab, _DISPATCH, self._pressing(key) | {"autoRepeat": repeats})

    async def up(self, tab: Tab, key: Key) -> None:
        await deliver(tab, _DISPATCH, self._releasing(key))

    @contextlib.asynccontextmanager
    async def holding(self, tab: Tab, keys: Sequence[Key]) -> AsyncIterator[None]:
        """Press keys in order and release them in reverse. None stays down, whatever happens."""
        pressed: list[Key] = []
        try:
            for key in keys:
                pressed.append(key)
                await self.down(tab, key)
            yield
            while pressed:
                await self.up(tab, pressed.pop())
        finally:
            for key in reversed(pressed):
                tab.channel.post(_DISPATCH, self._releasing(key))

    async def press(self, tab: Tab, chord: Sequence[Key], seconds: float = 0) -> None:
        async with self.holding(tab, chord):
            await asyncio.sleep(seconds)

    async def type(self, tab: Tab, text: str) -> None:
        for character in text.replace("\r\n", "\n"):
            await self.press(tab, [key_for(character)])

    def _pressing(self, key: Key) -> Json:
        event = self._event(key)
        shortcut = self.modifiers & ~SHIFT
        if key.text and not shortcut:
            text = key.shifted().text if self.modifiers & SHIFT else key.text
            return event | {"type": "keyDown", "text": text, "unmodifiedText": text}
        return event | {"type": "rawKeyDown", "commands": editing_commands(event["key"], shortcut)}

    def _releasing(self, key: Key) -> Json:
        if key in self._held:
            self._held.remove(key)
        return self._event(key) | {"type": "keyUp"}

    def _event(self, key: Key) -> Json:
        modifiers = self.modifiers | (SHIFT if key.needs_shift else 0)
        return {
            "key": key.shifted().key if modifiers & SHIFT else key.key,
            "code": key.code,
            "windowsVirtualKeyCode": key.key_code,
            "location": 0 if key.on_keypad else key.location,
            "isKeypad": key.on_keypad,
            "modifiers": modifiers,
        }
