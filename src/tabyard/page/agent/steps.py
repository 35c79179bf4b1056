"""Carries out one action on one tab, up to its effect."""

import asyncio
import contextlib
import math
import time
from collections.abc import Awaitable, Coroutine
from typing import Any, TypeVar

from tabyard.cdp import CdpClosed, CdpError, CdpTimeout
from tabyard.core import actions
from tabyard.core.actions import Action
from tabyard.core.spec import Dimensions
from tabyard.page.agent import dragging, filling, observing, pasting, pointing, uploading
from tabyard.page.agent.action_context import ActionContext
from tabyard.page.agent.aiming import next_frame
from tabyard.page.agent.effects import Effects
from tabyard.page.agent.probe import DocumentGone
from tabyard.page.agent.refusals import NO_DIALOG, NOT_ACTIONABLE
from tabyard.page.agent.settling import load
from tabyard.page.input import Interrupted, check_arrival
from tabyard.page.navigation import NAVIGATION_FAILED, web_address
from tabyard.page.tabs import Tab

T = TypeVar("T")
Move = actions.Navigate | actions.Back | actions.Forward | actions.Reload
_EDITS = ("fill", "type", "select", "upload")
_BUSY_SECONDS = 1
_RESIZE_SECONDS = 5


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


async def move(context: ActionContext, effects: Effects, action: Move, seconds: float) -> None:
    await _free(context.tab)
    context.sent_input = True
    if isinstance(action, actions.Navigate):
        try:
            effects.arrival, effects.unfinished = await load(
                effects.settling, effects.navigation, action.url, action.wait_until, seconds
            )
        finally:
            context.result |= {"isFile": True} if context.tab.download else {}
        return
    history = await context.tab.channel.send("Page.getNavigationHistory")
    index = history["currentIndex"] + {"back": -1, "reload": 0, "forward": 1}[action.type]
    if not 0 <= index < len(history["entries"]):
        raise NOT_ACTIONABLE(f"This tab has no {'earlier' if index < 0 else 'later'} page.")
    entry = history["entries"][index]
    web_address(entry["url"])
    await effects.settling.watch_page()  # An application may stay in its document, and redraw it.
    effects.navigation.expect()
    if isinstance(action, actions.Reload):
        await context.tab.channel.send("Page.reload")
    else:
        await context.tab.channel.send("Page.navigateToHistoryEntry", {"entryId": entry["id"]})
    await effects.settle(seconds)
    if isinstance(action, actions.Reload) and not effects.arrival:
        raise NAVIGATION_FAILED("The page was not loaded again.")


async def _resize(context: ActionContext, action: actions.Resize) -> None:
    top, wanted = await context.probes.top(context.tab), [action.width, action.height]
    context.sent_input = True
    await context.resize(context.tab, Dimensions(width=action.width, height=action.height))
    deadline = time.monotonic() + _RESIZE_SECONDS
    # A phone may lay a page out wider than its screen, so either measure will do.
    while not any(math.dist(size, wanted) < 2 for size in await top.call("size")):
        if time.monotonic() > deadline:
            raise NOT_ACTIONABLE("The tab kept another size. A client or the provider may have fixed it.")
        await next_frame(top)
    context.result |= {"width": action.width, "height": action.height}


async def _free(tab: Tab) -> None:
    """A page that spins would hold up a navigation within its own site."""
    if not tab.dialog:
        try:
            await tab.channel.send("Page.getFrameTree", timeout=_BUSY_SECONDS)
        except CdpTimeout:
            tab.channel.post("Runtime.terminateExecution")
        except CdpError:
            pass  # It has crashed, and the navigation will replace it.


async def answer_dialog(
    context: ActionContext, effects: Effects, action: actions.AnswerDialog, seconds: float
) -> None:
    tab = context.tab
    if not (dialog := tab.dialog):
        raise NO_DIALOG("No dialog is open.")
    text = dialog.get("defaultPrompt", "") if action.text is None else action.text
    context.sent_input = True
    context.result["accepted"] = action.accept
    await tab.channel.send("Page.handleJavaScriptDialog", {"accept": action.accept, "promptText": text})
    if action.accept and dialog["type"] == "beforeunload":
        effects.navigation.expect()
    await asyncio.sleep(0.05)
    if not effects.navigation.under_way:
        await effects.settling.watch_page()
    await effects.settle(seconds)


async def operate(
    context: ActionContext, effects: Effects, action: Action, navigation_seconds: float
) -> None:
    """An action that sends input to the page."""
    await effects.settling.expect_input()
    try:
        context.tab.took_input = None
        await _send(context, action)
        await check_arrival(context.tab)
    except (DocumentGone, CdpClosed):
        if not context.sent_input:
            raise
    await effects.settle(navigation_seconds)
    with contextlib.suppress(DocumentGone):
        if context.touched:
            await context.touched.probe.call("acceptChange", action.type in _EDITS)
        if context.afterwards:
            await context.afterwards()


def _send(context: ActionContext, action: Action) -> Awaitable[None]:
    match action:
        case actions.Click():
            return pointing.click(context, action)
        case actions.Hover():
            return pointing.hover(context, action)
        case actions.Drag():
            return dragging.drag(context, action)
        case actions.Scroll():
            return pointing.scroll(context, action)
        case actions.Fill():
            return pasting.fill(context, action)
        case actions.Type():
            return filling.type_text(context, action)
        case actions.Press():
            return filling.press(context, action)
        case actions.Select():
            return filling.select(context, action)
        case actions.Resize():
            return _resize(context, action)
        case actions.Upload():
            return uploading.upload(context, action)
    assert isinstance(action, actions.ExecuteJavaScript)
    return _script(context, action)


async def _script(context: ActionContext, action: actions.ExecuteJavaScript) -> None:
    context.result["result"] = await observing.run_script(context, action)
