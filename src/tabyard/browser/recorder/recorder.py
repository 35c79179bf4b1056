"""Runs rrweb in every document, and merges what they say into one stream.

The stream shows one tab at a time, and each switch starts with a full snapshot. A frame's events pass through
here to its parent's recorder: rrweb's own way, postMessage, would show the frame to the page around it.
"""

import asyncio
import contextlib
import functools
import json
import secrets
from dataclasses import dataclass
from importlib import resources

from tabyard.browser.recorder.assets import remember
from tabyard.browser.recorder.buffer import EventBuffer, Store, StoreAssets
from tabyard.browser.recorder.loads import Loads
from tabyard.cdp import CdpError, Channel, Json
from tabyard.core.tasks import Tasks
from tabyard.page.context.visits import EMPTY_PATH
from tabyard.page.logins.secrets import SECRET_FIELDS, Secrets
from tabyard.page.tabs import Tab, Tabs, Target

_WORLD = "tabyard-recorder"
_BINDING = "tabyardReport"
_FOLLOW_SECONDS = 0.25
_CATCH_UP_SECONDS = 1.5
_CATCH_UP_ROUNDS = 4
_SAVE_SECONDS = 10


@dataclass(eq=False)
class _Document:
    tab: Tab
    channel: Channel
    context_id: int
    frame_id: str
    loads: Loads
    parent: "_Document | None" = None
    owner: str | None = None
    """The object ID of its frame element, in the parent."""

    def call(self, name: str, *values: object, node: str | None = None) -> Json:
        arguments: list[Json] = [{"value": value} for value in values]
        return {
            "executionContextId": self.context_id,
            "functionDeclaration": f"(...given) => tabyardRecorder.{name}(...given)",
            "arguments": [*arguments, {"objectId": node}] if node else arguments,
            "silent": True,
        }

    def tell(self, name: str, *values: object, node: str | None = None) -> None:
        self.channel.post("Runtime.callFunctionOn", self.call(name, *values, node=node))


class Recorder:
    def __init__(self, tabs: Tabs, max_bytes: int, known: Secrets) -> None:
        self._tabs = tabs
        self._buffer = EventBuffer(max_bytes, known)
        self._documents: dict[str, _Document] = {}
        self._parent_ids: dict[str, str] = {}
        self._shown: _Document | None = None
        self._active: Tab | None = None
        self._heard = 0
        self._chores = Tasks()
        self._saving = Tasks()
        self._signal = secrets.token_hex(12)

    async def start(self) -> None:
        self._tabs.prepare(self._prepare)
        self._tabs.on_gone(self._forget)
        for tab in self._tabs.all():
            await tab.channel.send("Page.getFrameTree")  # Or a navigation could overtake the scripts.

    def save_to(self, store: Store, store_assets: StoreAssets) -> None:
        self._saving.spawn(self._buffer.stream(store, store_assets))
        self._chores.repeat(self._follow_active_tab, _FOLLOW_SECONDS)

    async def stop(self) -> str | None:
        """Store the last events, and say what could not be. A stuck page delays this only a moment."""
        try:
            with contextlib.suppress(CdpError, TimeoutError):
                await self._catch_up()
        finally:
            await self._chores.cancel()
            self._buffer.end()
            await self._saving.drain(_SAVE_SECONDS)
        return self._buffer.loss

    def _prepare(self, target: Target) -> None:
        channel, tab = target.channel, target.tab
        if tab is None or target.type not in ("page", "iframe") or self._buffer.full:
            return
        here: dict[int, _Document] = {}
        loads = Loads(channel, self._buffer.assets)

        def created(event: Json) -> None:
            context = event["context"]
            if context["name"] == _WORLD:
                document = _Document(tab, channel, context["id"], context["auxData"]["frameId"], loads)
                here[document.context_id] = document

        def called(event: Json) -> None:
            if event["name"] == _BINDING and (document := here.get(event["executionContextId"])):
                self._documents[document.frame_id] = document
                self._hear(document, *event["payload"].split(" ", 1))

        def destroyed(*context_ids: int) -> None:
            for context_id in context_ids:
                if (gone := here.pop(context_id, None)) and self._documents.get(gone.frame_id) is gone:
                    del self._documents[gone.frame_id]

        def placed(frame: Json) -> None:
            if "parentId" in frame:
                remember(self._parent_ids, frame["id"], frame["parentId"])

        def detached(event: Json) -> None:
            if event.get("reason") != "swap":
                self._parent_ids.pop(event["frameId"], None)

        channel.on("Runtime.executionContextCreated", created)
        channel.on("Runtime.executionContextDestroyed", lambda event: destroyed(event["executionContextId"]))
        channel.on("Runtime.executionContextsCleared", lambda _: destroyed(*here))
        channel.on("Runtime.bindingCalled", called)
        channel.on(
            "Page.frameAttached", lambda new: placed({"id": new["frameId"], "parentId": new["parentFrameId"]})
        )
        channel.on("Page.frameNavigated", lambda event: placed(event["frame"]))
        channel.on("Page.frameDetached", detached)
        channel.enable("Runtime")
        channel.post("Runtime.addBinding", {"name": _BINDING, "executionContextName": _WORLD})
        options = json.dumps({"signal": self._signal, "unseenPath": EMPTY_PATH, "tabId": tab.id})
        for source, world in ((_hooks(), {}), (_recorder(), {"worldName": _WORLD})):
            script = {"source": f"({source})({options})", "runImmediately": True}
            channel.post("Page.addScriptToEvaluateOnNewDocument", script | world)

    def _forget(self, target: Target) -> None:
        self._documents = {
            key: each for key, each in self._documents.items() if each.channel is not target.channel
        }

    def _hear(self, document: _Document, kind: str, text: str) -> None:
        is_top = document.frame_id == document.tab.id
        self._heard += 1
        if self._buffer.full:
            document.tell("retire")
        elif kind == "secret":
            self._buffer.secrets.notice(*json.loads(text))
        elif self._tabs.get(document.tab.id) is not document.tab:
            pass  # A hidden tab of the server's own.
        elif kind == "sheet":
            document.loads.read_sheet(text, functools.partial(document.tell, "sheet", text))
        elif kind == "blocked":
            self._buffer.assets.block(text)
        elif kind == "picture":
            self._hear_picture(document, text)
        elif kind == "used" and (top := self._documents.get(document.tab.id)):
            top.tell("show")
        elif kind == "ready" and not is_top:
            self._attach(document)
        elif kind in ("snapshot", "events"):
            if is_top:
                self._write(document, text, switch=kind == "snapshot")
            elif document.parent:
                document.parent.tell("relay", text, node=document.owner)
            if kind == "snapshot":
                for child in self._children(document):
                    self._attach(child)

    def _write(self, top: _Document, lines: str, *, switch: bool) -> None:
        if switch:
            previous, self._shown = self._shown, top
            if previous and previous.tab is not top.tab:
                for document in self._documents.values():
                    if document.tab is previous.tab:
                        document.tell("hide")
        if top is self._shown:
            self._buffer.write(lines)

    def _attach(self, child: _Document) -> None:
        """Have a frame send its snapshot, if its tab is the one that is shown."""
        parent = self._documents.get(self._parent_ids.get(child.frame_id, ""))
        if parent is None or self._shown is None or self._shown.tab is not child.tab:
            return

        def found(owner: Json) -> None:
            where = {"backendNodeId": owner["backendNodeId"], "executionContextId": parent.context_id}
            parent.channel.post("DOM.resolveNode", where, then=resolved)

        def resolved(node: Json) -> None:
            child.parent, child.owner = parent, node["object"]["objectId"]
            child.tell("snapshot")

        if child.parent is parent:
            child.tell("snapshot")
        else:
            parent.channel.post("DOM.getFrameOwner", {"frameId": child.frame_id}, then=found)

    def _children(self, parent: _Document) -> list[_Document]:
        return [each for id_, each in self._documents.items() if self._parent_ids.get(id_) == parent.frame_id]

    def _hear_picture(self, document: _Document, line: str) -> None:
        if len(line) > self._buffer.picture_room:
            self._buffer.assets.leave_out()
            document.tell("stopPictures")
        else:
            self._buffer.picture_room -= len(line)
            self._hear(document, "events", line)

    async def _follow_active_tab(self) -> None:
        self._documents = {id_: each for id_, each in self._documents.items() if not each.channel.closed}
        if not self._tabs.all():
            return
        active = await self._tabs.active()
        closed = self._shown is not None and self._shown.channel.closed
        if closed:
            self._shown = None
        if (closed or active is not self._active) and (top := self._documents.get(active.id)):
            top.tell("show")
        self._active = active

    async def _catch_up(self) -> None:
        """An answer comes after the events that its document sent before, and frames answer in turn."""
        tab = self._shown.tab if self._shown else self._active or next(iter(self._tabs.all()), None)
        if tab is None or tab.dialog or self._buffer.full or not (top := self._documents.get(tab.id)):
            return
        async with asyncio.timeout(_CATCH_UP_SECONDS):
            finish = top.call("finish", self._buffer.blank) | {"awaitPromise": True}
            await top.channel.send("Runtime.callFunctionOn", finish)
            for _ in range(_CATCH_UP_ROUNDS if self._children(top) else 0):
                heard = self._heard
                for channel in [
                    tab.channel,
                    *tab.frames.values(),
                ] * 3:  # Attaching a frame takes three trips.
                    await channel.send("Runtime.evaluate", {"expression": "0"})
                if self._heard == heard:
                    break


def _script(path: str) -> str:
    return (resources.files(__package__) / path).read_text("utf-8")


@functools.cache
def _hooks() -> str:
    return f"({{ signal }}) => {{{_script('scripts/hooks.js')}\n}}"


@functools.cache
def _recorder() -> str:
    bundle = (
        f"function loadRrweb(exports, module) {{{_script('rrweb/record.min.js')}\nreturn module.exports}}"
    )
    parts = ("world", "passwords", "styles", "canvases", "recorder")
    ours = "\n".join(_script(f"scripts/{name}.js") for name in parts)
    return f"({{ signal, unseenPath, tabId }}) => {{{bundle}\n{SECRET_FIELDS}\n{ours}\n}}"
