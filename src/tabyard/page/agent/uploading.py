"""Gives a session's files to a page: to a file field, or to the chooser that it has opened."""

import asyncio
import time
from collections.abc import Sequence
from importlib import resources

from tabyard.cdp import CdpError, CdpTimeout, Channel, Json
from tabyard.core.actions import Click, Upload
from tabyard.page.agent import pointing
from tabyard.page.agent.action_context import ActionContext, Chooser
from tabyard.page.agent.refs import POLL_SECONDS
from tabyard.page.agent.refusals import NO_DIALOG, NOT_ACTIONABLE
from tabyard.page.input import INPUT_LOST, INPUT_WORLD, check_arrival

_CHOOSER_SECONDS = 2
_ARRIVAL_SECONDS = 10
_ARRIVAL = (resources.files(__package__) / "scripts/upload.js").read_text("utf-8")


async def upload(context: ActionContext, action: Upload) -> None:
    paths = [context.resolve_file(path) for path in action.files]
    if action.selector:
        element = await context.find(action.selector)
        if await element.call("kindOf") in ("file", "files"):
            if not (await element.call("condition")).get("enabled"):
                raise NOT_ACTIONABLE(f"{element.label} is disabled.")
            await context.touch(element)
            async with element.probe.node(element.id) as node:
                await _give(context, action, paths, element.probe.channel, node["objectId"])
            return
        context.choosers.pop(context.tab.id, None)
        await pointing.click(context, Click(selector=action.selector))
        await check_arrival(context.tab)
    await _give(context, action, paths, *await _chooser_field(context))


async def _chooser_field(context: ActionContext) -> tuple[Channel, str]:
    deadline = time.monotonic() + min(context.seconds, _CHOOSER_SECONDS)
    while not (chooser := context.choosers.get(context.tab.id)):
        if time.monotonic() > deadline:
            raise NO_DIALOG("No file chooser is open. Name a file field, or something whose click opens one.")
        await asyncio.sleep(POLL_SECONDS)
    return await field_of(chooser)


async def field_of(chooser: Chooser) -> tuple[Channel, str]:
    """The channel and the object ID of the field that opened a chooser."""
    channel = chooser.channel
    try:
        world = await channel.send(
            "Page.createIsolatedWorld", {"frameId": chooser.frame_id, "worldName": INPUT_WORLD}
        )
        field = await channel.send("DOM.resolveNode", world | {"backendNodeId": chooser.backend_node_id})
        return channel, field["object"]["objectId"]
    except (CdpError, KeyError):
        raise NO_DIALOG("The page that opened the file chooser has gone.") from None


async def _give(
    context: ActionContext, action: Upload, paths: list[str], channel: Channel, field: str
) -> None:
    check_fit(action.files, paths, await attributes_of(channel, field))
    context.choosers.pop(context.tab.id, None)
    context.sent_input = True
    arrival = await set_files(channel, field, paths)
    context.result["files"] = [path.rstrip("/").rpartition("/")[2] for path in action.files]
    if paths[0].endswith("/"):
        context.result["fileCount"] = arrival["count"]
    if not arrival["changed"]:
        context.result["warning"] = "The field held these files already, so the page saw no change."


async def attributes_of(channel: Channel, field: str) -> dict[str, str]:
    flat = (await channel.send("DOM.describeNode", {"objectId": field}))["node"]["attributes"]
    return dict(zip(flat[::2], flat[1::2], strict=True))


async def set_files(channel: Channel, field: str, paths: list[str]) -> Json:
    """Answers the `count` of files that the page received, and whether they `changed` the field."""
    node = {"objectId": field}
    listen = node | {"functionDeclaration": _ARRIVAL, "awaitPromise": True, "returnByValue": True}
    try:
        heard, _ = await asyncio.gather(
            channel.send("Runtime.callFunctionOn", listen, timeout=_ARRIVAL_SECONDS),
            channel.send("DOM.setFileInputFiles", node | {"files": [path.rstrip("/") for path in paths]}),
        )
    except CdpTimeout:
        raise INPUT_LOST(f"The page had received no files after {_ARRIVAL_SECONDS} s.") from None
    except CdpError as error:
        raise INPUT_LOST(f"The page received no files: {error.reason}") from None
    arrival: Json = heard["result"]["value"]
    if not arrival["count"]:
        raise INPUT_LOST("The page received no files.")
    return arrival


def check_fit(names: Sequence[str], paths: list[str], attributes: dict[str, str]) -> None:
    folders = [name for name, path in zip(names, paths, strict=True) if path.endswith("/")]
    if "webkitdirectory" in attributes:
        if len(paths) > 1 or not folders:
            raise NOT_ACTIONABLE(
                "This field takes one folder. Give a folder of the session's files, like /files/logs."
            )
    elif folders:
        raise NOT_ACTIONABLE(f"This field takes files, and {folders[0]} is a folder.")
    elif len(paths) > 1 and "multiple" not in attributes:
        raise NOT_ACTIONABLE("This field takes one file.")
