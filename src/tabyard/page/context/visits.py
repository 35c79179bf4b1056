"""Opens an empty document of any origin, and runs scripts in it, to reach that origin's storage."""

import asyncio
import base64
import contextlib
import functools
import json
import re
from collections.abc import AsyncIterator
from dataclasses import dataclass
from importlib import resources
from typing import Any

from tabyard.cdp import CdpError, Channel, Json
from tabyard.core.progress import progressed
from tabyard.page.tabs import Tab

LOAD_TIMEOUT = 10.0
FEW_VISITS = 8
"""Each costs a page load, so with more than this many to make, a way round them pays."""
EMPTY_PATH = "/.well-known/tabyard-empty"
_STORAGE_KEY = re.compile(
    r"(?P<origin>(?P<scheme>https?)://[^/@]+)/(\^0(?P<top>https?://[^/^]+)|(?P<nested>\^31))?"
)
_EMPTY_PAGE: Json = {
    "responseCode": 200,
    "responseHeaders": [
        {"name": "Content-Type", "value": "text/html"},
        {"name": "Cache-Control", "value": "no-store"},
    ],
    # Chrome would ask the site for an icon if the page named none.
    "body": base64.b64encode(b'<!doctype html><link rel="icon" href="data:,">').decode(),
}


@dataclass(frozen=True)
class Frame:
    channel: Channel
    id: str


def frames_for(storage_key: str) -> list[str]:
    """The origins of nested frames whose innermost has this storage. Empty if no later frame can."""
    if not (key := _STORAGE_KEY.fullmatch(storage_key)):
        return []
    if key["nested"]:  # A site's frame in its own page, with another site in between.
        return [key["origin"], f"{key['scheme']}://between.invalid", key["origin"]]
    return [key["top"], key["origin"]] if key["top"] else [key["origin"]]


class Visitor:
    """Shows empty documents in a tab. `visiting` makes one."""

    def __init__(self, tab: Tab) -> None:
        self.tab = tab
        self._scheme = ""
        self._last_frame_id = ""

    async def visit(self, origin: str) -> None:
        self._scheme = origin.partition(":")[0]
        await load(self.tab, origin + EMPTY_PATH)
        progressed()

    async def visit_area(self, storage_key: str) -> Frame:
        """A frame that has this storage, which may be partitioned by the site around it."""
        top, *embedded = frames_for(storage_key)
        await self.visit(top)
        frame = Frame(self.tab.channel, self.tab.id)
        for origin in embedded:
            frame = await self._embed(frame, origin)
        return frame

    async def cut_off(self, channel: Channel) -> None:
        await asyncio.gather(
            channel.send("Page.enable"),
            channel.send("Network.enable"),
            channel.send("Network.setBypassServiceWorker", {"bypass": True}),
            channel.send("Fetch.enable"),
        )

    async def _embed(self, parent: Frame, origin: str) -> Frame:
        self._scheme = origin.partition(":")[0]
        await run_script(parent.channel, parent.id, ("web_storage.js",), "embed", origin + EMPTY_PATH)
        frame_id, connection = self._last_frame_id, parent.channel.connection
        try:
            attached = await connection.browser.send(
                "Target.attachToTarget", {"targetId": frame_id, "flatten": True}
            )
        except CdpError:  # It shares its parent's process.
            return Frame(parent.channel, frame_id)
        channel = connection.channel(attached["sessionId"])
        channel.on("Fetch.requestPaused", functools.partial(self.answer, channel))
        await self.cut_off(channel)
        return Frame(channel, frame_id)

    def answer(self, channel: Channel, paused: Json) -> None:
        request = {"requestId": paused["requestId"]}
        if paused["resourceType"] == "Document" and paused["request"]["url"].startswith(self._scheme + ":"):
            self._last_frame_id = paused["frameId"]
            channel.post("Fetch.fulfillRequest", request | _EMPTY_PAGE)
        else:
            # Chrome tries https in place of http, and goes back to http when that fails.
            channel.post("Fetch.failRequest", request | {"errorReason": "ConnectionRefused"})


@contextlib.asynccontextmanager
async def visiting(tab: Tab) -> AsyncIterator[Visitor]:
    """Cut a tab off from the network and from service workers."""
    visitor, channel = Visitor(tab), tab.channel
    with channel.listening("Fetch.requestPaused", functools.partial(visitor.answer, channel)):
        try:
            await visitor.cut_off(channel)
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
