"""Carries out a person's input in the live view: mouse, touch, keys, text, tabs and navigation."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine, Sequence
from typing import Any

from tabyard.cdp import CdpError, CdpTimeout, Json
from tabyard.core.errors import CONFLICT
from tabyard.core.tasks import Tasks
from tabyard.page.agent.probe import DocumentGone
from tabyard.page.input import Interrupted, deliver
from tabyard.page.keyboard import editing_commands
from tabyard.page.keys import CONTROL, META
from tabyard.page.navigation import web_address
from tabyard.page.tabs import Tab, Tabs
from tabyard.page.view.addresses import addresses_for, visit
from tabyard.page.view.clipboard import Clipboard
from tabyard.page.view.events import (
    Answer,
    Button,
    Finger,
    Gesture,
    Go,
    Input,
    Keystroke,
    Mouse,
    Paste,
    Suggestion,
    TabCommand,
    Text,
    Touch,
    Wheel,
)
from tabyard.page.view.fields import Fields
from tabyard.page.view.questions import Questions

MAX_TABS = 100
_PAGE_SECONDS = 1
_SCRIPT_SECONDS = 10
_KEYPAD = 3


class Controls:
    def __init__(
        self,
        tabs: Tabs,
        questions: Questions,
        fields: Fields,
        clipboard: Clipboard,
        show: Callable[[Tab], None],
    ) -> None:
        self._tabs = tabs
        self._questions = questions
        self._fields = fields
        self._clipboard = clipboard
        self._show = show
        self._tasks = Tasks()
        self._stuck = False

    async def apply(self, tab: Tab | None, size: tuple[float, float], inputs: Sequence[Input]) -> None:
        self._stuck = False
        for position, each in enumerate(inputs, 1):
            # The tab may have closed, be stuck, or be showing a dialog. The person sees that for themselves.
            with contextlib.suppress(CdpError):
                if isinstance(each, Answer):
                    await self._await_page(tab, self._questions.answer(each))
                elif isinstance(each, TabCommand):
                    tab = await self._order(each) or tab
                elif each.type == "newTab":
                    tab = await self._open()
                elif tab and isinstance(each, Go | Button):
                    await self._travel(tab, each)
                elif tab is None or tab.dialog or tab.crashed:
                    continue
                elif isinstance(each, Paste):
                    await self._await_page(tab, self._clipboard.paste(tab, each))
                    self._fields.look(tab)
                elif isinstance(each, Suggestion):
                    await self._await_page(tab, self._fields.enter(tab, each.text))
                elif isinstance(each, Gesture):
                    await self._gesture(tab, size, each, last=position == len(inputs))

    async def close(self) -> None:
        await self._tasks.cancel()

    async def _await_page(self, tab: Tab | None, work: Coroutine[Any, Any, None]) -> None:
        """Later input waits for the work, unless that opens a dialog, whose answer is among that input."""

        async def while_page_lasts() -> None:
            with contextlib.suppress(DocumentGone, Interrupted):
                await work

        channel = tab.channel if tab else self._tabs.connection.browser
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_SCRIPT_SECONDS) as wait:
                with channel.listening("Page.javascriptDialogOpening", lambda _: wait.reschedule(0)):
                    await self._tasks.finish(while_page_lasts())

    async def _gesture(self, tab: Tab, size: tuple[float, float], gesture: Gesture, *, last: bool) -> None:
        command = as_command(gesture, size)
        # Chrome keeps keys and buttons in command, but text overtakes them unless they have been handled.
        if self._stuck or (not last and gesture.type in ("mouseMoved", "mouseWheel", "touchMove")):
            tab.channel.post(*command)
        else:
            try:
                await deliver(tab, *command, timeout=_PAGE_SECONDS)
            except CdpTimeout:
                # The rest of the batch does not wait, since it may end by closing the tab.
                self._stuck = True
            except Interrupted:
                return
        if gesture.type in ("mouseReleased", "mouseWheel", "touchEnd", "keyUp", "text", "compose"):
            self._fields.look(tab, tapped=gesture.type == "touchEnd")

    async def _travel(self, tab: Tab, command: Go | Button) -> None:
        if isinstance(command, Go):
            self._tasks.spawn(visit(tab, addresses_for(command.url)))
        elif command.type == "reload":
            tab.channel.post("Page.reload")
        elif command.type in ("back", "forward"):
            history = await tab.channel.send("Page.getNavigationHistory", timeout=_PAGE_SECONDS)
            index = history["currentIndex"] + (1 if command.type == "forward" else -1)
            if 0 <= index < len(history["entries"]):
                entry = history["entries"][index]
                web_address(entry["url"])
                tab.channel.post("Page.navigateToHistoryEntry", {"entryId": entry["id"]})

    async def _open(self) -> Tab:
        if len(self._tabs.all()) >= MAX_TABS:
            raise CONFLICT(f"The browser already has {MAX_TABS} tabs. Close one first.")
        self._show(tab := await self._tabs.open())
        return tab

    async def _order(self, command: TabCommand) -> Tab | None:
        """Answers the tab that takes input from now on, if that is another."""
        if (tab := self._tabs.get(command.id)) is None:
            return None
        if command.type == "activateTab":
            self._show(tab)
            if not tab.dialog:  # Chrome dismisses a dialog whose tab is switched.
                await self._tabs.activate(tab)
            return tab
        # A browser with a window quits with its last tab.
        opened = await self._open() if len(self._tabs.all()) == 1 else None
        self._tabs.close(tab)
        return opened


def as_command(gesture: Gesture, size: tuple[float, float]) -> tuple[str, Json]:
    def point(at: Mouse | Wheel | Finger) -> Json:
        return {"x": min(at.x * size[0], size[0] - 1), "y": min(at.y * size[1], size[1] - 1)}

    match gesture:
        case Mouse():
            same = gesture.model_dump(include={"type", "button", "buttons", "modifiers"})
            return "Input.dispatchMouseEvent", same | point(gesture) | {"clickCount": gesture.clicks}
        case Wheel():
            same = gesture.model_dump(include={"type", "modifiers"})
            distance = {"deltaX": gesture.dx, "deltaY": gesture.dy}
            return "Input.dispatchMouseEvent", same | point(gesture) | distance
        case Touch():
            points = [point(finger) | {"id": finger.id} for finger in gesture.points]
            return "Input.dispatchTouchEvent", {"type": gesture.type, "touchPoints": points}
        case Keystroke():
            return "Input.dispatchKeyEvent", _key_event(gesture)
        case Text():
            if gesture.type == "text":
                return "Input.insertText", {"text": gesture.text}
            end = len(gesture.text.encode("utf-16-le")) // 2
            caret = {"selectionStart": end, "selectionEnd": end}
            return "Input.imeSetComposition", {"text": gesture.text} | caret


def _key_event(stroke: Keystroke) -> Json:
    on_keypad = stroke.location == _KEYPAD
    event = {
        "type": stroke.type,
        "key": stroke.key,
        "code": stroke.code,
        "windowsVirtualKeyCode": stroke.key_code,
        "location": 0 if on_keypad else stroke.location,
        "isKeypad": on_keypad,
        "autoRepeat": stroke.repeat,
        "modifiers": stroke.modifiers,
    }
    if stroke.type == "keyUp":
        return event
    text = "\r" if stroke.key == "Enter" else stroke.key
    if len(text) == 1 and not stroke.modifiers & (CONTROL | META):
        return event | {"text": text, "unmodifiedText": text}
    return event | {"type": "rawKeyDown", "commands": editing_commands(stroke.key, stroke.modifiers)}
