"""Empty documents of any origin, and scripts that run beside a page's own."""

import asyncio
import base64
import contextlib
import functools
import json
from collections.abc import AsyncIterator
from importlib import resources
from typing import Any

from tabyard.cdp import CdpError, Channel, Json
from tabyard.page.tabs import Tab

LOAD_TIMEOUT = 10.0
_EMPTY_PAGE: Json = {
    "responseCode": 200,
    "responseHeaders": [
        {"name": "Content-Type", "value": "text/html"},
        {"name": "Cache-Control", "value": "no-store"},
    ],
    # Chrome would ask the site for an icon if the page named none.
    "body": base64.b64encode(b'<!doctype html><link rel="icon" href="data:,">').decode(),
}


class Visitor:
    """Shows empty documents in a tab. `visiting` makes one."""

    def __init__(self, tab: Tab) -> None:
        self.tab = tab
        self._scheme = ""

    async def visit(self, origin: str) -> None:
        self._scheme = origin.partition(":")[0]
        await load(self.tab, origin + "/")

    def answer(self, paused: Json) -> None:
        request = {"requestId": paused["requestId"]}
        if paused["resourceType"] == "Document" and paused["request"]["url"].startswith(self._scheme + ":"):
            self.tab.channel.post("Fetch.fulfillRequest", request | _EMPTY_PAGE)
        else:
            # Chrome tries https in place of http, and goes back to http when that fails.
            self.tab.channel.post("Fetch.failRequest", request | {"errorReason": "ConnectionRefused"})


@contextlib.asynccontextmanager
async def visiting(tab: Tab) -> AsyncIterator[Visitor]:
    """Cut a tab off from the network and from service workers."""
    visitor, channel = Visitor(tab), tab.channel
    with channel.listening("Fetch.requestPaused", visitor.answer):
        try:
            await asyncio.gather(
                channel.send("Page.enable"),
                channel.send("Network.enable"),
                channel.send("Network.setBypassServiceWorker", {"bypass": True}),
                channel.send("Fetch.enable"),
            )
            yield visitor
        finally:
            # A navigation that is still held would otherwise go on to the site.
            channel.post("Page.stopLoading")
            channel.post("Fetch.disable")
            channel.post("Network.setBypassServiceWorker", {"bypass": False})
            channel.post("Network.disable")


async def load(tab: Tab, url: str) -> None:
    loaded = asyncio.Event()
    with tab.channel.listening("Page.loadEventFired", lambda _: loaded.set()):
        outcome = await tab.channel.send("Page.navigate", {"url": url}, timeout=LOAD_TIMEOUT)
        if reason := outcome.get("errorText"):
            raise CdpError("Page.navigate", reason)
        try:
            await asyncio.wait_for(loaded.wait(), LOAD_TIMEOUT)
        except TimeoutError:
            raise CdpError("Page.navigate", "an empty page did not load") from None


async def run_script(
    channel: Channel, frame_id: str, scripts: tuple[str, ...], function: str, *arguments: object
) -> Any:
    """Call a function of this package's scripts in a frame, out of the page's reach."""
    world = await channel.send("Page.createIsolatedWorld", {"frameId": frame_id, "worldName": "tabyard"})
    # JSON text carries lone surrogates and keys such as __proto__, which the protocol's values do not.
    source = (
        f"async (json) => {{ {_source(scripts)}\n"
        f"return JSON.stringify(await {function}(...JSON.parse(json)) ?? null) }}"
    )
    outcome = await channel.send(
        "Runtime.callFunctionOn",
        {
            "functionDeclaration": source,
            "executionContextId": world["executionContextId"],
            "arguments": [{"value": json.dumps(arguments)}],
            "awaitPromise": True,
        },
    )
    if "exceptionDetails" in outcome:
        # The error's message may quote what the site stores.
        raise CdpError(function, outcome["result"].get("className", "the script failed"))
    return json.loads(outcome["result"]["value"])


@functools.cache
def _source(scripts: tuple[str, ...]) -> str:
    return "\n".join(resources.files(__package__).joinpath(name).read_text("utf-8") for name in scripts)
