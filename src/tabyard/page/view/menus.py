"""A select's list is a window of its own, which no frame shows. So it is read, closed and offered."""

import asyncio
import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from tabyard.cdp import CdpError, Channel, Json
from tabyard.page.tabs import Tab
from tabyard.page.view.sights import Option

_SCRIPT = files("tabyard.page.view").joinpath("menu.js").read_text("utf-8")
_ESCAPE = {"key": "Escape", "code": "Escape", "windowsVirtualKeyCode": 27}
_MAX_FRAMES = 30
_SECONDS = 2


@dataclass(frozen=True)
class Menu:
    channel: Channel
    context_id: int
    options: tuple[Option, ...]

    def choose(self, index: int) -> None:
        # Not awaited, since the page may answer the change with a dialog.
        self.channel.post("Runtime.callFunctionOn", _step(self.context_id, "choose", index))


async def take_open_menu(tab: Tab) -> Menu | None:
    channels = [tab.channel, *itertools.islice(tab.frames.values(), _MAX_FRAMES)]
    menu = next(filter(None, await asyncio.gather(*map(_find, channels))), None)
    if menu:
        tab.channel.post("Input.dispatchKeyEvent", _ESCAPE | {"type": "rawKeyDown"})
        await _run(menu.channel, menu.context_id, "close")
    return menu


async def _find(channel: Channel) -> Menu | None:
    with contextlib.suppress(CdpError):
        tree = await channel.send("Page.getFrameTree", timeout=_SECONDS)
        for frame_id in itertools.islice(_frame_ids(tree["frameTree"]), _MAX_FRAMES):
            world = {"frameId": frame_id, "worldName": "tabyard-view"}
            made = await channel.send("Page.createIsolatedWorld", world, timeout=_SECONDS)
            if options := await _run(channel, made["executionContextId"], "find"):
                return Menu(channel, made["executionContextId"], tuple(Option(**each) for each in options))
    return None


async def _run(channel: Channel, context_id: int, step: str) -> Any:
    answer = await channel.send("Runtime.callFunctionOn", _step(context_id, step), timeout=_SECONDS)
    return None if "exceptionDetails" in answer else answer["result"].get("value")


def _step(context_id: int, *arguments: object) -> Json:
    return {
        "functionDeclaration": _SCRIPT,
        "executionContextId": context_id,
        "arguments": [{"value": each} for each in arguments],
        "returnByValue": True,
        "awaitPromise": True,
    }


def _frame_ids(tree: Json) -> Iterator[str]:
    yield tree["frame"]["id"]
    for child in tree.get("childFrames", ()):
        yield from _frame_ids(child)
