"""Carries out `computer` actions on a browser's active tab."""

import asyncio
import base64
import contextlib
import json
from collections.abc import Callable
from dataclasses import dataclass

from tabyard.cdp import Json
from tabyard.core import computer as actions
from tabyard.core.computer import Action, ActionResult
from tabyard.core.errors import BROWSER_ERROR, INVALID_REQUEST, TabyardError
from tabyard.core.spec import Dimensions
from tabyard.page.capture import screenshot
from tabyard.page.input import Interrupted, check_arrival, deliver, describe_dialog
from tabyard.page.keyboard import Keyboard
from tabyard.page.keys import Key, parse_chord
from tabyard.page.logins.rules import check_key
from tabyard.page.logins.vault import Vault
from tabyard.page.pointer import Point, Pointer
from tabyard.page.prompts.notices import Prompt
from tabyard.page.tabs import Tab, Tabs

# Together these stay under the minute after which Steel's SDKs send a call again.
ACTION_TIMEOUT = 45.0
SCREENSHOT_TIMEOUT = 10.0
_DIALOG_ANSWERS = {"Enter": True, "Escape": False}


@dataclass
class Delivery:
    """How far an action has got, for answering one that is cut off."""

    check: Callable[[], None] = lambda: None
    """Raises if no more input may be sent."""
    has_begun: bool = False
    result: ActionResult | None = None


class Computer:
    """A browser's one keyboard and mouse, and the credentials that they must not give away."""

    def __init__(self, tabs: Tabs) -> None:
        self.vault = Vault(tabs)
        self.keyboard = Keyboard(self._check_key)
        self.pointer = Pointer(self.keyboard)
        self._tabs = tabs
        self._lock = asyncio.Lock()
        self._zoom = 1.0
        """Screenshot pixels to a CSS pixel. A phone shrinks a wide page to fit."""

    async def perform(
        self, action: Action, screen: Dimensions, delivery: Delivery | None = None
    ) -> ActionResult:
        delivery = delivery or Delivery()
        if isinstance(action, actions.TakeScreenshot):
            return ActionResult(base64_image=await self._screenshot())
        prompts: list[Prompt] = []
        with self._tabs.prompts.listening(prompts.append), self._tabs.breaches.gathering() as limits:
            result = await self._act_and_look(action, screen, delivery)
        messages = [result.system, *(each.message for each in prompts[:5]), *limits.values()]
        said = " ".join(filter(None, dict.fromkeys(messages)))
        return result.model_copy(update={"system": said or None})

    async def _act_and_look(self, action: Action, screen: Dimensions, delivery: Delivery) -> ActionResult:
        try:
            async with asyncio.timeout(ACTION_TIMEOUT):
                result = delivery.result = await self._act(action, screen, delivery)
        except TimeoutError:
            message = (
                f"{action.action} did not finish in {ACTION_TIMEOUT:g} s. Part of it may have been done."
            )
            raise BROWSER_ERROR(message) from None
        if not action.screenshot:
            return result
        try:
            return result.model_copy(update={"base64_image": await self._screenshot()})
        except TabyardError as failure:
            # The input was delivered, so a failed call would only invite the caller to send it again.
            return result.model_copy(update={"error": result.error or failure.message})

    def _check_key(self, key: Key, modifiers: int) -> None:
        if self.vault.guarded:
            check_key(key, modifiers)

    async def _act(self, action: Action, screen: Dimensions, delivery: Delivery) -> ActionResult:
        if isinstance(action, actions.Wait):
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._tabs.connection.closed.wait(), action.duration)
                return ActionResult(error="The session ended during the wait.")
            return ActionResult()
        if isinstance(action, actions.GetCursorPosition):
            x, y = (round(part * self._zoom) for part in self.pointer.position)
            return ActionResult(output=json.dumps({"x": x, "y": y}))
        async with self._lock:
            tab = await self._front_tab()
            is_blocked = tab.dialog and not await _dialog_closes(tab)
            delivery.check()
            delivery.has_begun = True
            if is_blocked:
                return await _answer_dialog(tab, action)
            tab.took_input = None
            try:
                await self._send_input(tab, action, screen)
            except Interrupted as interruption:
                return ActionResult(system=f"{interruption} Any input after that was not sent.")
            await check_arrival(tab)
        return ActionResult()

    async def _send_input(self, tab: Tab, action: Action, screen: Dimensions) -> None:
        if isinstance(action, actions.PressKey):
            await self.keyboard.press(tab, parse_chord(action.keys), action.duration)
            return
        assert isinstance(action, actions.Gesture)
        held = parse_chord(action.hold_keys, "hold_keys")
        points = await self._points(tab, action, screen)
        async with self.keyboard.holding(tab, held):
            if points:
                await self.pointer.move(tab, points[0])
            match action:
                case actions.TypeText():
                    await self.keyboard.type(tab, action.text)
                case actions.DragMouse():
                    await self.pointer.drag(tab, points)
                case actions.Scroll():
                    await self.pointer.wheel(tab, action.delta_x, action.delta_y)
                case actions.ClickMouse():
                    press = {"click": self.pointer.click, "down": self.pointer.down, "up": self.pointer.up}
                    await press[action.click_type](tab, action.button, action.num_clicks)

    async def _points(self, tab: Tab, action: Action, screen: Dimensions) -> list[Point]:
        """The action's points in CSS pixels, all checked before any input is sent."""
        match action:
            case actions.DragMouse():
                named = {f"path[{index}]": point for index, point in enumerate(action.path)}
            case actions.MoveMouse() | actions.ClickMouse() | actions.Scroll() if action.coordinates:
                named = {"coordinates": action.coordinates}
            case _:
                return []
        viewport = (await deliver(tab, "Page.getLayoutMetrics"))["cssVisualViewport"]
        self._zoom = viewport["scale"]
        # The viewport leaves out scroll bars, but is the larger if a client has resized the tab.
        width = max(screen.width, round(viewport["clientWidth"] * self._zoom))
        height = max(screen.height, round(viewport["clientHeight"] * self._zoom))
        for param, (x, y) in named.items():
            if not (0 <= x <= width and 0 <= y <= height):
                message = (
                    f"{param} [{x:g}, {y:g}] is outside the screen, which is {width} by {height} pixels."
                )
                raise INVALID_REQUEST(message, param=param)
        return [(min(x, width - 1) / self._zoom, min(y, height - 1) / self._zoom) for x, y in named.values()]

    async def _front_tab(self) -> Tab:
        tab = await self._tabs.active()
        # A tab in the background draws no frames, and input waits for frames.
        await self._tabs.activate(tab)
        return tab

    async def _screenshot(self) -> str:
        try:
            async with asyncio.timeout(SCREENSHOT_TIMEOUT):
                tab = await self._front_tab()
                if (dialog := tab.dialog) and not await _dialog_closes(tab):
                    raise BROWSER_ERROR(f"No screenshot can be taken. {_blocked_by(dialog)}")
                await self.vault.veil(tab)
                return base64.b64encode(await screenshot(tab)).decode()
        except TimeoutError:
            raise BROWSER_ERROR(f"The tab gave no screenshot in {SCREENSHOT_TIMEOUT:g} s.") from None


async def _dialog_closes(tab: Tab) -> bool:
    """Wait a moment, since a client or the server may be answering the dialog already."""
    closed = asyncio.Event()
    with (
        tab.channel.listening("Page.javascriptDialogClosed", lambda _: closed.set()),
        contextlib.suppress(TimeoutError),
    ):
        await asyncio.wait_for(closed.wait(), 1)
    return not tab.dialog


async def _answer_dialog(tab: Tab, action: Action) -> ActionResult:
    assert tab.dialog
    pressed = "+".join(key.key for key in parse_chord(action.keys)) if action.action == "press_key" else ""
    if pressed not in _DIALOG_ANSWERS:
        return ActionResult(error=f"No input was sent. {_blocked_by(tab.dialog)}")
    answer = {"accept": _DIALOG_ANSWERS[pressed], "promptText": tab.dialog.get("defaultPrompt", "")}
    await tab.channel.send("Page.handleJavaScriptDialog", answer)
    return ActionResult(system=f"The dialog was {'accepted' if answer['accept'] else 'dismissed'}.")


def _blocked_by(dialog: Json) -> str:
    return f"The page shows {describe_dialog(dialog)}. Press Enter to accept it, or Escape to dismiss it."
