"""Carries out one action on one tab, up to its effect."""

import asyncio
import contextlib
from collections.abc import Awaitable, Coroutine
from typing import Any, TypeVar

from tabyard.cdp import CdpClosed, CdpError, CdpTimeout
from tabyard.core import actions
from tabyard.core.actions import Action
from tabyard.page.agent import filling, observing, pointing
from tabyard.page.agent.effects import Effects
from tabyard.page.agent.probe import DocumentGone, Probe
from tabyard.page.agent.refusals import NO_DIALOG, NOT_ACTIONABLE
from tabyard.page.agent.scene import Scene
from tabyard.page.input import Interrupted
from tabyard.page.navigation import web_address
from tabyard.page.tabs import Tab

T = TypeVar("T")
_EDITS = ("type", "select", "upload")
_BUSY_SECONDS = 1


async def unless(interruption: asyncio.Event, work: Coroutine[Any, Any, T]) -> T:
    """Raises `Interrupted`, and abandons the work, if the event comes first."""
    doing, waiting = asyncio.create_task(work), asyncio.create_task(interruption.wait())
    try:
        await asyncio.wait((doing, waiting), return_when=asyncio.FIRST_COMPLETED)
        if not doing.done():
            raise Interrupted
        return doing.result()
    finally:
        waiting.cancel()
        doing.cancel()
        await asyncio.gather(doing, return_exceptions=True)


async def move(
    scene: Scene, effects: Effects, action: actions.Navigate | actions.Back, seconds: float
) -> None:
    await _free(scene.tab)
    scene.sent_input = True
    if isinstance(action, actions.Navigate):
        effects.arrival = await effects.navigation.go(web_address(action.url), action.wait_until, seconds)
        if not effects.arrival.complete:
            scene.result["warning"] = f"The page had not reached {action.wait_until} after {seconds:g} s."
        return
    history = await scene.tab.channel.send("Page.getNavigationHistory")
    if history["currentIndex"] < 1:
        raise NOT_ACTIONABLE("This tab has no earlier page.")
    earlier = history["entries"][history["currentIndex"] - 1]
    web_address(earlier["url"])
    effects.navigation.expect()
    await scene.tab.channel.send("Page.navigateToHistoryEntry", {"entryId": earlier["id"]})
    await effects.settle(None, seconds)


async def _free(tab: Tab) -> None:
    """A page that spins would hold up a navigation within its own site."""
    if not tab.dialog:
        try:
            await tab.channel.send("Page.getFrameTree", timeout=_BUSY_SECONDS)
        except CdpTimeout:
            tab.channel.post("Runtime.terminateExecution")
        except CdpError:
            pass  # It has crashed, and the navigation will replace it.


async def answer_dialog(scene: Scene, effects: Effects, action: actions.AnswerDialog, seconds: float) -> None:
    tab = scene.tab
    if not (dialog := tab.dialog):
        raise NO_DIALOG("No dialog is open.")
    text = dialog.get("defaultPrompt", "") if action.text is None else action.text
    scene.sent_input = True
    scene.result["accepted"] = action.accept
    await tab.channel.send("Page.handleJavaScriptDialog", {"accept": action.accept, "promptText": text})
    if action.accept and dialog["type"] == "beforeunload":
        effects.navigation.expect()
    await asyncio.sleep(0.05)
    await effects.settle(None, seconds)


async def operate(scene: Scene, effects: Effects, action: Action, navigation_seconds: float) -> None:
    """An action that sends input to the page."""
    top: Probe = await scene.probes.top(scene.tab)
    await top.call("watch")
    try:
        try:
            await _send(scene, action)
        except (DocumentGone, CdpClosed):
            if not scene.sent_input:
                raise
        await effects.settle(top, navigation_seconds)
    finally:
        top.post("unwatch")
    with contextlib.suppress(DocumentGone):
        if scene.touched:
            await scene.touched.probe.call("acceptChange", action.type in _EDITS)
        if scene.afterwards:
            await scene.afterwards()


def _send(scene: Scene, action: Action) -> Awaitable[None]:
    match action:
        case actions.Click():
            return pointing.click(scene, action)
        case actions.Hover():
            return pointing.hover(scene, action)
        case actions.Drag():
            return pointing.drag(scene, action)
        case actions.Scroll():
            return pointing.scroll(scene, action)
        case actions.Type():
            return filling.type_text(scene, action)
        case actions.Press():
            return filling.press(scene, action)
        case actions.Select():
            return filling.select(scene, action)
        case actions.Upload():
            return filling.upload(scene, action)
    assert isinstance(action, actions.ExecuteJavaScript)
    return _script(scene, action)


async def _script(scene: Scene, action: actions.ExecuteJavaScript) -> None:
    scene.result["result"] = await observing.run_script(scene, action)
