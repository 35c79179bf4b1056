"""Notes clicks, typing and other input, as a script that the page cannot reach reports them."""

import contextlib
import functools
import json
from collections import OrderedDict
from collections.abc import Callable
from importlib import resources

from tabyard.cdp import Json
from tabyard.core.timeline import EventKind, EventLevel, EventTarget, InputDetails
from tabyard.page.input import INPUT_WORLD, OWN_INPUT
from tabyard.page.logins.secrets import SECRET_FIELDS
from tabyard.page.tabs import Tab, Tabs, Target
from tabyard.page.timeline.actors import Actors
from tabyard.page.timeline.buffer import Event, TimelineBuffer
from tabyard.page.timeline.frames import Document, Frames
from tabyard.page.timeline.notes import MAX_URL, cut

_BINDING = "tabyardInput"
_SCRIPTS = (
    "agent/scripts/tree.js",
    "agent/scripts/roles.js",
    "agent/scripts/accname.js",
    "timeline/scripts/targets.js",
    "timeline/scripts/gestures.js",
)
_OPEN_SECONDS = {"typing": 0.8, "held": 3.0}
_SECOND_CLICK_SECONDS = 0.15
_MAX_AMENDABLE = 4
_MAX_REPORT = 64_000
_MAX_QUOTED = 80


class Inputs:
    def __init__(self, buffer: TimelineBuffer, actors: Actors, before_input: Callable[[], None]) -> None:
        self._buffer = buffer
        self._actors = actors
        self._before_input = before_input
        self._frames: dict[Tab, Frames] = {}
        self._recent: OrderedDict[tuple[Document, int], Event] = OrderedDict()

    def start(self, tabs: Tabs, stops: contextlib.ExitStack) -> None:
        stops.callback(tabs.prepare(self._prepare))
        stops.callback(tabs.on_gone(self._gone))

    def _prepare(self, target: Target) -> None:
        channel, tab = target.channel, target.tab
        if tab is None or target.type not in ("page", "iframe"):
            return
        frames = self._frames.setdefault(tab, Frames(tab))
        documents = frames.follow(channel, INPUT_WORLD)

        def called(event: Json) -> None:
            if event["name"] == _BINDING and (document := documents.get(event["executionContextId"])):
                self._hear(frames, document, *event["payload"].split(" ", 1))

        channel.on("Runtime.bindingCalled", called)
        bind = functools.partial(
            channel.post, "Runtime.addBinding", {"name": _BINDING, "executionContextName": INPUT_WORLD}
        )
        # Runtime is turned off while a page floods the console, and Chrome then forgets the binding.
        channel.on("Page.frameNavigated", lambda _: bind())
        bind()
        script = {"source": _source(), "worldName": INPUT_WORLD, "runImmediately": True}
        channel.post("Page.addScriptToEvaluateOnNewDocument", script)

    def _gone(self, target: Target) -> None:
        if target.tab and target.type == "page":
            self._frames.pop(target.tab, None)

    def _hear(self, frames: Frames, document: Document, kind: str, text: str) -> None:
        if kind == "secret":
            self._buffer.secrets.notice(*json.loads(text))
        elif kind == "framed":
            frames.locate(document.frame_id)
        elif kind == "released":
            self._buffer.keep_open(_SECOND_CLICK_SECONDS)
        elif kind == "withdraw" and (event := self._recent.pop((document, int(text)), None)):
            self._buffer.withdraw(event)
        elif kind == "input" and len(text) <= _MAX_REPORT:
            self._note(frames, document, json.loads(text))

    def _note(self, frames: Frames, document: Document, report: Json) -> None:
        details = InputDetails.model_validate(report["input"])
        if "scripted" in report and not self._actors.client_has_set(**report["scripted"]):
            return
        target = EventTarget.model_validate(report["target"]) if "target" in report else None
        fields = {"text": _sentence(details, target), "type": details.type, "input": _dumped(details)}
        key = (document, report["id"])
        if (event := self._recent.get(key)) and self._buffer.holds(event):
            event |= fields | ({"target": _dumped(target)} if target else {})
        elif event := self._add(frames, document, target, fields):
            self._recent[key] = event
            if len(self._recent) > _MAX_AMENDABLE:
                self._recent.popitem(last=False)
            frames.locate(document.frame_id, functools.partial(self._place, event, frames, document))
        if event:
            self._place(event, frames, document)
        self._buffer.keep_open(_OPEN_SECONDS.get(report.get("open", ""), 0))

    def _add(
        self, frames: Frames, document: Document, target: EventTarget | None, fields: Json
    ) -> Event | None:
        self._before_input()
        tab = document.tab
        if document.frame_id != tab.id:
            fields = fields | {"source": "frame", "url": cut(frames.url(document.frame_id), MAX_URL) or None}
        return self._buffer.add(
            EventKind.INPUT,
            EventLevel.INFO,
            actor=self._actors.now(),
            tab_id=tab.id,
            page_url=cut(tab.url, MAX_URL),
            target=target and _dumped(target),
            **fields,
        )

    def _place(self, event: Event, frames: Frames, document: Document) -> None:
        if (path := frames.path(document.frame_id)) and self._buffer.holds(event):
            event.setdefault("target", {"tag": "body", "selector": "body"})["frames"] = path
            if "to" in event["input"]:
                event["input"]["to"]["frames"] = path


def _dumped(part: InputDetails | EventTarget) -> Json:
    return part.model_dump(by_alias=False, exclude_none=True)


def _sentence(details: InputDetails, target: EventTarget | None) -> str:
    what, values = _called(target), ", ".join(map(_quoted, details.values or ())) or "nothing"
    keys = [*(details.modifiers or ()), details.value or ""]
    match details.type:
        case "click":
            verb = {"right": "Right-clicked", "middle": "Middle-clicked"}.get(details.button or "", "Clicked")
            sentence = f"{'Double-clicked' if details.click_count == 2 else verb} {what}"
            sentence += f" with {'+'.join(details.modifiers)}" if details.modifiers else ""
        case "type" if details.secret:
            sentence = f"Typed a secret into {what}"
        case "type":
            sentence = f"Typed {_quoted(details.value)} into {what}" if details.value else f"Cleared {what}"
        case "press":
            sentence = f"Pressed {'+'.join(keys)} in {what}"
        case "select":
            sentence = f"Selected {values} in {what}"
        case "check":
            sentence = f"{'Checked' if details.checked else 'Unchecked'} {what}"
        case "upload":
            sentence = f"Uploaded {values} to {what}"
        case "scroll":
            sentence = f"Scrolled {what}"
        case "drag":
            sentence = f"Dragged {what} to {_called(details.to)}"
    return sentence


def _called(target: EventTarget | None) -> str:
    if target is None:
        return "the page"
    if target.name:
        return f"{target.role or target.tag} {_quoted(target.name)}"
    return f"{target.role or 'element'} {cut(target.selector or '', _MAX_QUOTED)}"


def _quoted(text: str) -> str:
    return f'"{cut(" ".join(text.split()), _MAX_QUOTED)}"'


@functools.cache
def _source() -> str:
    folder = resources.files("tabyard.page")
    gestures = "\n".join((folder / path).read_text("utf-8") for path in _SCRIPTS)
    listening = (folder / "timeline/scripts/listening.js").read_text("utf-8")
    both = f"function loadGestures() {{{SECRET_FIELDS}\n{gestures}\n}}\n{listening}"
    return f"((signal) => {{{both}\n}})({json.dumps(OWN_INPUT)})"
