"""Delivers one input event, without waiting on a page that cannot answer, and checks that it arrived."""

import asyncio
import contextlib
import secrets
from importlib import resources

from tabyard.cdp import CdpClosed, CdpError, Channel, Json
from tabyard.core.errors import ErrorCode
from tabyard.page.tabs import Tab

INPUT_LOST = ErrorCode("input_lost", 409, "The action's input or files never reached the page.")
INPUT_TIMEOUT = 10.0
INPUT_WORLD = "tabyard-input"
TEST_KEY = "Lang5"
"""The code of a key that no keyboard has. Its release tests whether a tab takes input."""
_TEST_KEYS = 5
_TEST_SECONDS = 2
_HEAR_TEST_KEY = (resources.files(__package__) / "test_key.js").read_text("utf-8")
OWN_INPUT = secrets.token_hex(12)
"""The event by which our scripts tell the timeline that they act. No page can guess it, or listen for it."""


class Interrupted(Exception):
    """The tab opened a dialog or closed, so it takes no more input. The message says which."""


def describe_dialog(dialog: Json) -> str:
    return f"a dialog ({dialog['type']}: {dialog['message'][:500]!r})"


async def deliver(
    tab: Tab, method: str, params: Json | None = None, *, timeout: float = INPUT_TIMEOUT
) -> Json:
    """Sends one input event.

    Chrome answers once the page has handled an event, which a dialog puts off until it closes.
    """
    if tab.dialog:
        raise Interrupted(f"The page shows {describe_dialog(tab.dialog)}.")
    dialog: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
    is_first_input = method.startswith("Input.") and not tab.took_input
    send = (
        _send_input(tab, method, params, timeout)
        if is_first_input
        else tab.channel.send(method, params, timeout=timeout)
    )
    sending = asyncio.create_task(send)

    def opened(event: Json) -> None:
        if not dialog.done():
            dialog.set_result(event)

    try:
        with tab.channel.listening("Page.javascriptDialogOpening", opened):
            await asyncio.wait((sending, dialog), return_when=asyncio.FIRST_COMPLETED)
        if not sending.done():
            raise Interrupted(f"The page opened {describe_dialog(dialog.result())}.")
        return sending.result()
    except CdpClosed:
        if tab.channel.connection.closed.is_set():
            raise
        raise Interrupted("The tab closed.") from None
    finally:
        sending.cancel()


async def check_arrival(tab: Tab) -> None:
    """Fails if the input that was sent since `tab.took_input` was cleared never reached the page."""
    with contextlib.suppress(CdpError):
        if tab.took_input is False and await drops_input(tab):
            raise INPUT_LOST(
                "The input never reached the page. A prompt of Chrome's own is covering the tab, "
                "or a client has turned its input off. Reload the page, or use a new tab."
            )


async def drops_input(tab: Tab) -> bool:
    """Whether Chrome is throwing the tab's input away, as it does under a prompt of its own."""
    if tab.dialog:
        return False
    if not (began := await _evaluate(tab.channel, tab.id, f"({_HEAR_TEST_KEY})('{TEST_KEY}')")):
        return False  # A key would give a hidden tab the focus.
    release = {"type": "keyUp", "key": "Unidentified", "code": TEST_KEY}
    for _ in range(_TEST_KEYS):
        if (await _timed(tab, "Input.dispatchKeyEvent", release, _TEST_SECONDS))[1]:
            return False
    # A key goes to whichever frame has the focus.
    heard = await asyncio.gather(*(_heard_key(each, began) for each in (tab.channel, *tab.frames.values())))
    return not (any(heard) or tab.dialog)


async def _heard_key(channel: Channel, since: object) -> bool:
    with contextlib.suppress(CdpError):
        trees = [(await channel.send("Page.getFrameTree", timeout=_TEST_SECONDS))["frameTree"]]
        for tree in trees:
            if await _evaluate(channel, tree["frame"]["id"], f"globalThis.keyHeardAt >= {since}"):
                return True
            trees += tree.get("childFrames", ())
    return False


async def _evaluate(channel: Channel, frame_id: str, expression: str) -> object:
    ours = {"frameId": frame_id, "worldName": INPUT_WORLD}
    world = await channel.send("Page.createIsolatedWorld", ours, timeout=_TEST_SECONDS)
    call = {"expression": expression, "contextId": world["executionContextId"]}
    return (await channel.send("Runtime.evaluate", call, timeout=_TEST_SECONDS))["result"].get("value")


async def _send_input(tab: Tab, method: str, params: Json | None, timeout: float) -> Json:
    answer, reached = await _timed(tab, method, params, timeout)
    tab.took_input = reached or method == "Input.insertText"
    return answer


async def _timed(tab: Tab, method: str, params: Json | None, timeout: float) -> tuple[Json, bool]:
    """Sends input, and says whether it surely reached the page.

    Chrome answers success either way, but at once for input that it drops. Other input waits for the page,
    and is nearly always overtaken by a later command that does not.
    """
    order: list[str] = []

    async def send(method: str, params: Json | None = None) -> Json:
        answer = await tab.channel.send(method, params, timeout=timeout)
        order.append(method)
        return answer

    answer, _ = await asyncio.gather(send(method, params), send("Target.getTargetInfo"))
    return answer, order[0] != method
