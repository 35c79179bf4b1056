"""Injects the agent's script into a document, and calls it to find and inspect elements."""

import asyncio
import contextlib
import functools
import json
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass, field
from importlib import resources
from typing import Any

from tabyard.cdp import CdpError, CdpTimeout, Channel, Json
from tabyard.core.errors import BROWSER_ERROR
from tabyard.page.agent.refusals import PAGE_UNRESPONSIVE
from tabyard.page.input import OWN_INPUT
from tabyard.page.tabs import Tab

CALL_SECONDS = 10
FRAME_SECONDS = 3
MAX_FRAMES = 50
_SCRIPTS = (
    *("tree", "seeing", "text", "roles", "accname", "names", "states"),
    *("surfaces", "identity", "looks", "zones", "duplicates", "lines", "walk", "survey"),
    *("aim", "drag", "fields", "sliders", "paste", "secrets", "logins"),
    *("targets", "tables", "activity", "probe"),
)
_CLICK_EVENTS = {"click", "dblclick", "mousedown", "mouseup", "pointerdown", "pointerup", "touchstart"}
_LISTENERS = {
    "adoptListened": _CLICK_EVENTS,
    "adoptListenedForDrops": {"drop", "dragover"},
    "adoptListenedForTyping": {"input", "keyup"},
}
"""The script's calls that take the elements which listen for these events."""
_EVERY_EVENT = 60
"""A framework's root listens for at least so many kinds, on behalf of whatever may be put in it."""
_MAX_LISTENED = 3000
_MAX_SEARCHED_ELEMENTS = 200_000


class DocumentGone(Exception):
    """The frame has navigated or closed."""


@dataclass(frozen=True)
class Element:
    probe: "Probe"
    id: int
    label: str = ""
    """What a message calls it: its ref, or its selector."""

    async def call(self, name: str, *arguments: object) -> Any:
        return await self.probe.call(name, self.id, *arguments)

    def owners(self) -> Iterator["Element"]:
        """The frame elements around it, from the innermost out."""
        owner = self.probe.owner
        while owner:
            yield owner
            owner = owner.probe.owner


@dataclass(eq=False)
class Probe:
    """Held by an object ID, which dies with its document, where a context's number can come round again."""

    tab: Tab
    channel: Channel
    context_id: int
    object_id: str
    owner: Element | None
    _listened: defaultdict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    _documents: tuple[Json, Json] | None = None
    _markup_roots: tuple[int, int] = (0, 0)

    async def call(self, name: str, *arguments: object, nodes: Sequence[str] = (), timeout: float = 0) -> Any:
        values = [{"value": name}, {"value": json.dumps(arguments)}, *({"objectId": node} for node in nodes)]
        return json.loads((await self._invoke("call", values, timeout))["value"])

    async def run(self, source: str, asked: object, timeout: float = 0) -> Any:
        """Runs a `script` beside the probe, which lends it the view through shadow roots."""
        function = f"function (json) {{ return this.run({source}, json) }}"
        return json.loads(
            (await self._call_function(function, [{"value": json.dumps(asked)}], timeout))["value"]
        )

    def post(self, name: str) -> None:
        """Calls the script without waiting for its answer.

        This is for clearing up, which must not wait on a page that shows a dialog.
        """
        call = f"function () {{ this.call('{name}', '[]') }}"
        self.channel.post("Runtime.callFunctionOn", {"objectId": self.object_id, "functionDeclaration": call})

    async def send(self, method: str, params: Json, timeout: float = 0) -> Json:
        try:
            return await self.channel.send(method, params, timeout=timeout or CALL_SECONDS)
        except CdpTimeout:
            raise PAGE_UNRESPONSIVE("The page is too busy to answer. A navigate action frees it.") from None
        except CdpError:
            if self.channel.connection.closed.is_set():
                raise
            raise DocumentGone from None

    @contextlib.asynccontextmanager
    async def node(self, element_id: int = 0) -> AsyncIterator[Json]:
        """The object ID of an element, or of the document."""
        node = {"objectId": (await self._invoke("node", [{"value": element_id}])).get("objectId")}
        try:
            yield node
        finally:
            self.channel.post("Runtime.releaseObject", node)

    async def call_uncovered(self, name: str, *arguments: object) -> Any:
        """Call with what only the debugger can see: closed shadow roots, and who listens for clicks."""
        document, pages_own = self._documents = self._documents or await self._resolve_documents()
        census, _ = await asyncio.gather(self.call("census"), self._find_listeners(pages_own))
        # New roots are rare, so the script works while the markup is on its way here.
        found_roots, answer = await asyncio.gather(
            self._find_closed_roots(document, census), self.call(name, *arguments)
        )
        return await self.call(name, *arguments) if found_roots else answer

    async def uncover_roots(self) -> None:
        async with self.node() as document:
            await self._find_closed_roots(document, await self.call("census"))

    async def _resolve_documents(self) -> tuple[Json, Json]:
        """The document in our world, and in the page's own."""
        document = {"objectId": (await self._invoke("node", [{"value": 0}]))["objectId"]}
        described = (await self.send("DOM.describeNode", document))["node"]
        resolved = await self.send("DOM.resolveNode", {"backendNodeId": described["backendNodeId"]})
        return document, {"objectId": resolved["object"]["objectId"]}

    async def _find_closed_roots(self, document: Json, census: Json) -> bool:
        if census["elements"] > _MAX_SEARCHED_ELEMENTS:
            return False
        # Markup is many times cheaper than a tree of nodes, and nearly always says that there are none.
        markup = await self.send("DOM.getOuterHTML", document | {"includeShadowDOM": True})
        count = markup["outerHTML"].count('<template shadowrootmode="closed"')
        if (count, census["closedRoots"]) == self._markup_roots:
            return False
        tree = await self.send("DOM.describeNode", document | {"depth": -1, "pierce": True})
        await self._hand_over("adoptRoots", list(_closed_roots(tree["node"])))
        self._markup_roots = count, (await self.call("census"))["closedRoots"]
        return True

    async def _find_listeners(self, pages_own: Json) -> None:
        # Asked from our own world, Chrome mixes up the two worlds' wrappers of a node, and later crashes.
        found = await self.send("DOMDebugger.getEventListeners", pages_own | {"depth": -1, "pierce": True})
        heard: defaultdict[int | None, set[str]] = defaultdict(set)
        for each in found["listeners"]:
            heard[each.get("backendNodeId")].add(each["type"])
        for name, events in _LISTENERS.items():
            nodes = [node for node, types in heard.items() if types & events and len(types) < _EVERY_EVENT]
            new = [node for node in nodes if node and node not in self._listened[name]][:_MAX_LISTENED]
            await self._hand_over(name, new)
            self._listened[name].update(new)

    async def _hand_over(self, name: str, backend_ids: list[int]) -> None:
        async def resolve(backend_id: int) -> str | None:
            where = {"backendNodeId": backend_id, "executionContextId": self.context_id, "objectGroup": name}
            with contextlib.suppress(DocumentGone):
                node: str | None = (await self.send("DOM.resolveNode", where))["object"].get("objectId")
                return node
            return None

        if backend_ids:
            await self.call(name, nodes=list(filter(None, await asyncio.gather(*map(resolve, backend_ids)))))
            self.channel.post("Runtime.releaseObjectGroup", {"objectGroup": name})

    async def _invoke(self, method: str, arguments: list[Json], timeout: float = 0) -> Json:
        function = f"function (...given) {{ return this.{method}(...given) }}"
        return await self._call_function(function, arguments, timeout)

    async def _call_function(self, function: str, arguments: list[Json], timeout: float) -> Json:
        call = {
            "objectId": self.object_id,
            "functionDeclaration": function,
            "arguments": arguments,
            "awaitPromise": True,
        }
        answer = await self.send("Runtime.callFunctionOn", call, timeout)
        if "exceptionDetails" in answer:
            raise BROWSER_ERROR(
                f"The page could not be examined: {answer['result'].get('description', '')[:300]}"
            )
        result: Json = answer["result"]
        return result


class Probes:
    def __init__(self) -> None:
        self._by_tab: dict[str, dict[str, Probe]] = {}

    def forget_closed(self, open_tabs: Sequence[Tab]) -> None:
        self._by_tab = {tab.id: self._by_tab.get(tab.id, {}) for tab in open_tabs}

    async def top(self, tab: Tab) -> Probe:
        return await self._probe(tab, tab.channel, tab.id, None)

    async def inside(self, owner: Element) -> Probe:
        parent = owner.probe
        async with parent.node(owner.id) as node:
            frame_id = (await parent.send("DOM.describeNode", node))["node"].get("frameId", "")
        return await self._probe(parent.tab, parent.tab.frames.get(frame_id, parent.channel), frame_id, owner)

    async def everywhere(self, tab: Tab) -> list[Probe]:
        """The page's, and those of the visible frames that answer."""
        found = [await self.top(tab)]
        for probe in found:
            for owner_id in (await probe.call("frames"))[: MAX_FRAMES - len(found)]:
                with contextlib.suppress(DocumentGone, TimeoutError):
                    found.append(await asyncio.wait_for(self.inside(Element(probe, owner_id)), FRAME_SECONDS))
        return found

    async def _probe(self, tab: Tab, channel: Channel, frame_id: str, owner: Element | None) -> Probe:
        probes = self._by_tab.setdefault(tab.id, {})
        # A frame whose element has changed its meaning gets a new probe, and so new refs.
        if (known := probes.pop(frame_id, None)) and known.channel is channel and known.owner == owner:
            probes[frame_id] = known
            with contextlib.suppress(DocumentGone):
                await known.call("origin")
                return known
        probe = Probe(tab, channel, 0, "", owner)
        # In a world that frames shared, a node would belong to whichever of them saw it first.
        own_world = {"frameId": frame_id, "worldName": f"tabyard-{frame_id}"}
        world = await probe.send("Page.createIsolatedWorld", own_world)
        probe.context_id = world["executionContextId"]
        made = await probe.send("Runtime.evaluate", {"expression": _source(), "contextId": probe.context_id})
        probe.object_id = made["result"]["objectId"]
        probes[frame_id] = probe
        if len(probes) > 4 * MAX_FRAMES:
            del probes[next(iter(probes))]
        return probe


def script(package: str | None, folder: str, *names: str) -> str:
    """Joins files for `Probe.run`. They may use `probe`, and one declares `main`."""
    place = resources.files(package or "") / folder
    body = "\n".join((place / f"{name}.js").read_text("utf-8") for name in names)
    return f"(probe, asked) => {{{body}\nreturn main(asked)}}"


def _closed_roots(document: Json) -> Iterator[int]:
    waiting = [document]
    while waiting:
        node = waiting.pop()
        if node.get("shadowRootType") == "closed":
            yield node["backendNodeId"]
        waiting += [*node.get("children", ()), *node.get("shadowRoots", ())]


@functools.cache
def _source() -> str:
    folder = resources.files(__package__) / "scripts"
    body = "\n".join((folder / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    return f"((ownInput) => {{{body}}})({json.dumps(OWN_INPUT)})"
