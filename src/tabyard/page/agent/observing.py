"""Actions that send no input: waits, pictures and scripts."""

import asyncio
import contextlib
import json
import time
from collections.abc import Awaitable, Callable

from pydantic import JsonValue

from tabyard.cdp import CdpClosed, CdpError, CdpTimeout, Json
from tabyard.core.actions import ExecuteJavaScript, Screenshot, Wait
from tabyard.core.errors import TOO_LARGE, TabyardError
from tabyard.page.agent.probe import DocumentGone
from tabyard.page.agent.refs import POLL_SECONDS, is_ref
from tabyard.page.agent.refusals import NOT_ACTIONABLE, SCRIPT_ERROR, STALE_REF, WAIT_TIMEOUT
from tabyard.page.agent.scene import Scene
from tabyard.page.capture import screenshot

_MAX_RESULT_CHARACTERS = 5_000_000


async def wait(scene: Scene, action: Wait) -> None:
    if action.duration:
        await asyncio.sleep(action.duration / 1000)
    if action.selector:
        holds = _condition(scene, action.selector, action.condition)
        await _until(scene, holds, f"{action.selector} did not become {action.condition}")
    if text := action.text:
        wanted = action.selector is not None or action.condition != "hidden"

        async def shown() -> bool:
            return (
                any([await probe.call("shows", text) for probe in await scene.probes.everywhere(scene.tab)])
                == wanted
            )

        await _until(scene, shown, f"The text did not {'appear' if wanted else 'go'}")


def _condition(scene: Scene, selector: str, condition: str) -> Callable[[], Awaitable[bool]]:
    boxes: list[object] = []

    async def holds() -> bool:
        try:
            found = await (
                scene.refs.of_ref(selector)
                if is_ref(selector)
                else scene.refs.search(scene.tab, selector, only=False)
            )
        except TabyardError as error:
            if error.kind is STALE_REF and condition == "hidden":
                return True
            raise
        state: Json = await found.call("condition") if found else {}
        boxes.append(state.get("box"))
        return {
            "visible": state.get("visible") is True,
            "hidden": not state.get("visible"),
            "enabled": state.get("enabled") is True,
            "disabled": state.get("enabled") is False,
            "stable": state.get("visible") is True and boxes[-3:] == [state["box"]] * 3,
        }[condition]

    return holds


async def _until(scene: Scene, holds: Callable[[], Awaitable[bool]], failure: str) -> None:
    deadline = time.monotonic() + scene.seconds
    while True:
        with contextlib.suppress(DocumentGone):
            if await holds():
                return
        if time.monotonic() > deadline:
            raise WAIT_TIMEOUT(f"{failure} within {scene.seconds:g} s.")
        await asyncio.sleep(POLL_SECONDS)


async def picture(scene: Scene, action: Screenshot) -> bytes:
    area = None
    if action.selector:
        element = await scene.find(action.selector, only=False)
        if not (await element.call("condition")).get("visible"):
            raise NOT_ACTIONABLE(f"{element.label} is not visible.")
        await element.call("scrollToElement")
        await asyncio.sleep(POLL_SECONDS)  # A frame in another process scrolls its parents a moment later.
        corners = await element.call("cornersOf")
        for owner in element.owners():
            left, top, scale = await owner.call("frameOffset")
            corners = [(left + scale * x, top + scale * y) for x, y in corners]
        area = (*corners[0], *corners[1])
    await scene.vault.veil(scene.tab)
    quality = action.quality if action.format == "jpeg" else None
    return await screenshot(
        scene.tab, full_page=action.full_page, format=action.format, quality=quality, area=area
    )


async def run_script(scene: Scene, action: ExecuteJavaScript) -> JsonValue:
    """The script is an expression or a function's body, and finds its arguments in `args`."""
    channel = scene.tab.channel
    function = f"(async function (...args) {{ return (\n{action.script.strip().removesuffix(';')}\n) }})"
    if "exceptionDetails" in await channel.send("Runtime.evaluate", {"expression": f"void {function}"}):
        function = f"(async function (...args) {{\n{action.script}\n}})"
    call = f"{function}(...{json.dumps(action.args)})" + ("" if action.return_result else ".then(() => null)")
    seconds = max(scene.seconds, 0.1)
    params = {"expression": call, "awaitPromise": True, "returnByValue": True, "timeout": seconds * 1000}
    scene.sent_input = True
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
