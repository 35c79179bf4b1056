"""Knows which frame each document of the input script is in, and the CSS that leads there."""

from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import urlsplit

from tabyard.cdp import Channel, Json
from tabyard.page.tabs import Tab

_MAX_SELECTOR = 2000


@dataclass(eq=False)
class Document:
    tab: Tab
    channel: Channel
    context_id: int
    frame_id: str


@dataclass(eq=False)
class _Frame:
    parent_id: str | None = None
    document: Document | None = None
    url: str = ""
    selector: str | None = None


class Frames:
    """Those of one tab."""

    def __init__(self, tab: Tab) -> None:
        self._tab = tab
        self._frames: dict[str, _Frame] = {}

    def follow(self, channel: Channel, world: str) -> dict[int, Document]:
        """Answers the channel's documents by their contexts, and keeps that up to date."""
        documents: dict[int, Document] = {}

        def add(frame_id: str, context_id: int) -> None:
            document = Document(self._tab, channel, context_id, frame_id)
            documents[context_id] = self._frame(frame_id).document = document

        def created(event: Json) -> None:
            if (context := event["context"])["name"] == world:
                add(context["auxData"]["frameId"], context["id"])

        def navigated(frame: Json) -> None:
            known = self._frame(frame["id"])
            known.parent_id, known.url = frame.get("parentId"), frame["url"]
            if not channel.users("Runtime"):  # No context is announced meanwhile.
                wanted = {"frameId": frame["id"], "worldName": world}
                channel.post(
                    "Page.createIsolatedWorld",
                    wanted,
                    then=lambda made: add(frame["id"], made["executionContextId"]),
                )

        def attached(event: Json) -> None:
            self._frame(event["frameId"]).parent_id = event["parentFrameId"]

        def detached(event: Json) -> None:
            if event.get("reason") != "swap":
                self._frames.pop(event["frameId"], None)

        def cleared(_: Json) -> None:
            documents.clear()
            if channel is self._tab.channel:  # Chrome does not say that a page's frames go with it.
                self._frames.clear()

        channel.on("Runtime.executionContextCreated", created)
        channel.on(
            "Runtime.executionContextDestroyed", lambda gone: documents.pop(gone["executionContextId"], 0)
        )
        channel.on("Runtime.executionContextsCleared", cleared)
        channel.on("Page.frameAttached", attached)
        channel.on("Page.frameNavigated", lambda event: navigated(event["frame"]))
        channel.on("Page.frameDetached", detached)
        return documents

    def url(self, frame_id: str) -> str:
        return self._frame(frame_id).url

    def path(self, frame_id: str) -> list[str]:
        """Outermost first. A frame whose element has not been found yet goes by its host."""
        return [
            frame.selector or f'iframe[src*="{urlsplit(frame.url).netloc}"]'
            for _, frame in reversed(self._upwards(frame_id))
        ]

    def locate(self, frame_id: str, then: Callable[[], object] = lambda: None) -> None:
        """Ask each document on the way for the CSS of its frame, and call `then` after each answer."""
        for each_id, frame in self._upwards(frame_id):
            if (parent := self._frames.get(frame.parent_id or "")) and parent.document:
                _ask_for_selector(parent.document, each_id, frame, then)

    def _frame(self, frame_id: str) -> _Frame:
        return self._frames.setdefault(frame_id, _Frame())

    def _upwards(self, frame_id: str | None) -> list[tuple[str, _Frame]]:
        found = []
        while frame_id and frame_id != self._tab.id and (frame := self._frames.get(frame_id)):
            found.append((frame_id, frame))
            frame_id = frame.parent_id
        return found


def _ask_for_selector(parent: Document, frame_id: str, frame: _Frame, then: Callable[[], object]) -> None:
    def found(owner: Json) -> None:
        where = {"backendNodeId": owner["backendNodeId"], "executionContextId": parent.context_id}
        parent.channel.post("DOM.resolveNode", where, then=resolved)

    def resolved(answer: Json) -> None:
        node = {"objectId": answer["object"]["objectId"]}
        call = {"functionDeclaration": "function () { return this.isConnected && selectorOf(this) }"}
        parent.channel.post("Runtime.callFunctionOn", node | call | {"silent": True}, then=described)
        parent.channel.post("Runtime.releaseObject", node)

    def described(answer: Json) -> None:
        if isinstance(selector := answer["result"].get("value"), str) and len(selector) <= _MAX_SELECTOR:
            frame.selector = selector
            then()

    parent.channel.post("DOM.getFrameOwner", {"frameId": frame_id}, then=found)
