"""Delivers one input event, without waiting on a page that cannot answer."""

import asyncio

from tabyard.cdp import CdpClosed, Json
from tabyard.page.tabs import Tab

INPUT_TIMEOUT = 10.0


class Interrupted(Exception):
    """The tab opened a dialog or closed, so it takes no more input. The message says which."""


def describe_dialog(dialog: Json) -> str:
    return f"a dialog ({dialog['type']}: {dialog['message'][:500]!r})"


async def deliver(
    tab: Tab, method: str, params: Json | None = None, *, timeout: float = INPUT_TIMEOUT
) -> Json:
    """Chrome answers once the page has handled an event, which a dialog puts off until it closes."""
    if tab.dialog:
        raise Interrupted(f"The page shows {describe_dialog(tab.dialog)}.")
    dialog: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
    sending = asyncio.create_task(tab.channel.send(method, params, timeout=timeout))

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
