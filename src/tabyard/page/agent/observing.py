"""Carries out the actions that send no input: waits, values, screenshots and scripts."""

import asyncio
import contextlib
import json
import time
from collections.abc import Awaitable, Callable

from pydantic import JsonValue

from tabyard.cdp import CdpClosed, CdpError, CdpTimeout, Json
from tabyard.core.actions import ExecuteJavaScript, Locator, ReadValue, Screenshot, Target, Wait
from tabyard.core.errors import TOO_LARGE, TabyardError
from tabyard.page.agent import labels, pictures
from tabyard.page.agent.action_context import ActionContext
from tabyard.page.agent.probe import DocumentGone, Element, Probe
from tabyard.page.agent.refs import POLL_SECONDS
from tabyard.page.agent.refusals import NOT_ACTIONABLE, SCRIPT_ERROR, STALE_REF, WAIT_TIMEOUT
from tabyard.page.agent.snapshots import Snapshots
from tabyard.page.logins.concealer import Concealer
from tabyard.page.whole_page import whole_page

_MAX_RESULT_CHARACTERS = 5_000_000


async def wait(context: ActionContext, action: Wait) -> None:
    if action.duration:
        await asyncio.sleep(action.duration / 1000)
    if action.selector:
        holds = _condition(context, action.selector, action.condition)
        await _until(context, holds, f"{action.selector} did not become {action.condition}")
    if text := action.text:
        wanted = action.selector is not None or action.condition != "hidden"
        context.sought = {Target.model_construct(text=text): None}

        async def shown() -> bool:
            probes = await context.probes.everywhere(context.tab)
            return any([await _shows(probe, text, context.vault.passwords) for probe in probes]) == wanted

        await _until(context, shown, f"The text did not {'appear' if wanted else 'go'}")


async def _shows(probe: Probe, text: str, passwords: Concealer) -> bool:
    if passwords:  # One that the page prints could otherwise be guessed a letter at a time.
        wanted, *shown = await probe.call("comparedTexts", text)
        wanted = passwords.without_whole(wanted)  # A password may be an ordinary word.
        if not any(wanted in each for each in await asyncio.to_thread(passwords.value, shown)):
            return False
    elif not await probe.call("shows", text):
        return False
    return all([await owner.call("isSeen") for owner in Element(probe, 0).owners()])


def _condition(context: ActionContext, selector: Locator, condition: str) -> Callable[[], Awaitable[bool]]:
    boxes: list[object] = []
    context.sought[selector] = None

    async def holds() -> bool:
        try:
            found = await context.targets.search(context.tab, selector, only=False)
        except TabyardError as error:
            if error.kind is STALE_REF and condition == "hidden":
                return True
            raise
        element = context.sought[selector] = found.element if found else None
        state: Json = await element.call("condition") if element else {}
        boxes.append(state.get("box"))
        return {
            "visible": state.get("visible") is True,
            "hidden": not state.get("visible"),
            "enabled": state.get("enabled") is True,
            "disabled": state.get("enabled") is False,
            "stable": state.get("visible") is True and boxes[-3:] == [state["box"]] * 3,
        }[condition]

    return holds


async def _until(context: ActionContext, holds: Callable[[], Awaitable[bool]], failure: str) -> None:
    deadline = time.monotonic() + context.seconds
    while True:
        with contextlib.suppress(DocumentGone):
            if await holds():
                return
        if time.monotonic() > deadline:
            raise WAIT_TIMEOUT(f"{failure} within {context.seconds:g} s.")
        await asyncio.sleep(POLL_SECONDS)


async def read_value(context: ActionContext, action: ReadValue) -> None:
    element = await context.find(action.selector)
    if not (field := await element.call("readValue")):
        raise NOT_ACTIONABLE(f"{element.label} holds no value. A snapshot with text included has its text.")
    context.result |= {name: field[name] for name in ("value", "length") if name in field}
    if field.get("isCut"):
        context.result |= {"truncated": True, "warning": "This is only the start of the value."}
    elif field.get("mayBePartial"):
        context.result["warning"] = "The editor may draw only the lines near its view. Scroll it for others."


async def picture(context: ActionContext, action: Screenshot, snapshots: Snapshots) -> pictures.Shot:
    area: tuple[float, ...] | None = None
    if action.selector:
        element = await context.find(action.selector, only=False)
        if not (await element.call("condition")).get("visible"):
            raise NOT_ACTIONABLE(f"{element.label} is not visible.")
        await element.call("scrollToElement")
        await asyncio.sleep(POLL_SECONDS)  # A frame in another process scrolls its parents a moment later.
        corners = await element.call("cornersOf")
        for owner in element.owners():
            left, top, scale = await owner.call("frameOffset")
            corners = [(left + scale * x, top + scale * y) for x, y in corners]
        area = (*corners[0], *corners[1])
    async with contextlib.AsyncExitStack() as stack:
        if action.full_page and not area:
            page = await stack.enter_async_context(whole_page(context.tab, context.probes))
            if warning := " ".join(page.cut + page.warnings):
                context.result["warning"] = warning
            area = page.area
        await context.vault.veil(context.tab)
        shot = await pictures.take(context, action, area)
        if not action.refs:
            return shot
        controls = await snapshots.controls(await context.probes.top(context.tab))
        return await labels.draw(context, action, shot, area, controls)


async def run_script(context: ActionContext, action: ExecuteJavaScript) -> JsonValue:
    """The script is an expression or a function's body, and finds its arguments in `args`."""
    channel = context.tab.channel
    function = f"(async function (...args) {{ return (\n{action.script.strip().removesuffix(';')}\n) }})"
    if "exceptionDetails" in await channel.send("Runtime.evaluate", {"expression": f"void {function}"}):
        function = f"(async function (...args) {{\n{action.script}\n}})"
    call = f"{function}(...{json.dumps(action.args)})" + ("" if action.return_result else ".then(() => null)")
    seconds = max(context.seconds, 0.1)
    params = {"expression": call, "awaitPromise": True, "returnByValue": True, "timeout": seconds * 1000}
    context.sent_input = True
    try:
        answer = await channel.send("Runtime.evaluate", params, timeout=seconds + 1)
    except CdpClosed:
        raise
    except CdpTimeout:
        raise SCRIPT_ERROR(f"The script did not finish within {seconds:g} s.") from None
    except CdpError as error:
        raise SCRIPT_ERROR(f"The script gave no result: {error.reason}.") from None
    if thrown := answer.get("exceptionDetails"):
        exception = thrown.get("exception", {})
        raise SCRIPT_ERROR(
            f"The script threw {str(exception.get('description', exception.get('value')))[:1000]}"
        )
    text = json.dumps(answer["result"].get("value"), ensure_ascii=False)
    if len(text) > _MAX_RESULT_CHARACTERS:
        raise TOO_LARGE(f"The script's result is longer than {_MAX_RESULT_CHARACTERS:,} characters.")
    result: JsonValue = json.loads(text.encode(errors="replace"))
    return result
