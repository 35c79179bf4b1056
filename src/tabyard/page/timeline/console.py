"""Notes console messages, uncaught exceptions, and Chrome's own complaints such as a CORS failure."""

import asyncio
import contextlib
import json
import math
import re
import time
from collections.abc import Callable

from tabyard.cdp import Json
from tabyard.core.timeline import EventKind, EventLevel
from tabyard.page.tabs import Target
from tabyard.page.timeline.allowance import Allowance, weight
from tabyard.page.timeline.buffer import Tier
from tabyard.page.timeline.console_text import message_of, stack_of, text_of
from tabyard.page.timeline.notes import MAX_URL, Notes, cut, is_ours, place_of

_CALL, _EXCEPTION, _ENTRY = "Runtime.consoleAPICalled", "Runtime.exceptionThrown", "Log.entryAdded"
_LEVELS = {
    "error": EventLevel.ERROR,
    "assert": EventLevel.ERROR,
    "warning": EventLevel.WARNING,
    "debug": EventLevel.DEBUG,
    "verbose": EventLevel.DEBUG,
}
_WORDLESS = ("endGroup", "clear", "profile", "profileEnd")
# Quotes within a page's own text are escaped, so it cannot pass for any of these.
_IS_ERROR = re.compile(rb'"(?:type|level)": ?"(?:error|assert)"')
_TOLD_ELSEWHERE = re.compile(rb'"source": ?"(?:network|worker)"')
_TIME = re.compile(rb'"timestamp": ?([\d.e+]+)')
_FIRST_TEXT = re.compile(rb'"(?:value|description)": ?("(?:[^"\\]|\\u....|\\[^u]){0,2000})')
_HEAD_BYTES = 160
_MAX_PARSED_BYTES = 256 * 1024
_RELEASE_SECONDS = 1
_PAUSE_SECONDS = 3
_ATTENTIVE_SECONDS = 2


class Console:
    def __init__(self, notes: Notes) -> None:
        self.notes = notes
        self.heard = Allowance(1000, 30_000)
        self.routine = Allowance(100, 2000)
        self.errors = Allowance(25, 300)
        self.exceptions = Allowance(25, 200)

    def watch(self, target: Target, stops: contextlib.ExitStack, *, is_new: bool) -> None:
        _Listener(self, target).start(stops, is_new=is_new)


class _Listener:
    def __init__(self, console: Console, target: Target) -> None:
        self._console = console
        self._target = target
        self._enabled = contextlib.ExitStack()
        self._pause: asyncio.TimerHandle | None = None
        self._frames: dict[int, str] = {}
        self._attentive_until = 0.0
        self._latest = b""
        self._heard_until = 0.0
        """Chrome repeats its stored messages to a new listener. Those up to this time are not news."""
        self._release: asyncio.TimerHandle | None = None

    def start(self, stops: contextlib.ExitStack, *, is_new: bool) -> None:
        channel = self._target.channel
        for event in (_CALL, _EXCEPTION, _ENTRY):
            stops.enter_context(channel.listening_raw(event, self._hear))
        for event, listener in (
            ("Runtime.executionContextCreated", self._context_made),
            ("Runtime.executionContextDestroyed", lambda e: self._frames.pop(e["executionContextId"], None)),
            ("Runtime.executionContextsCleared", lambda _: self._frames.clear()),
            ("Runtime.bindingCalled", self._acted_on),
        ):
            stops.enter_context(channel.listening(event, listener))
        self._heard_until = 0 if is_new else math.inf
        self._enable(repeats=not is_new)
        stops.callback(self._disable)

    def _enable(self, *, repeats: bool) -> None:
        for domain in ("Runtime", "Log"):
            self._enabled.callback(self._target.channel.enable(domain))
        if repeats:
            self._skip_from_here(lambda: 0)

    def _skip_from_here(self, until: Callable[[], float]) -> None:
        # Any answer will do: it comes in its place among the messages.
        self._target.channel.post(
            "Runtime.getIsolateId", then=lambda _: setattr(self, "_heard_until", until())
        )

    def _disable(self) -> None:
        self._enabled.close()
        if self._pause:
            self._pause.cancel()

    def _back_off(self) -> None:
        if self._target.channel.users("Runtime") > 1:  # The recorder needs it, so the messages keep coming.
            return
        self._disable()
        self._pause = asyncio.get_running_loop().call_later(_PAUSE_SECONDS, self._resume)
        self._console.notes.buffer.note_gap(
            f"A page logged too fast, and was not heard for {_PAUSE_SECONDS} s."
        )

    def _resume(self) -> None:
        if self._pause:
            self._pause.cancel()
            self._pause = None
            self._skip_from_here(lambda: _time_of(self._latest))
            self._enable(repeats=True)

    def _acted_on(self, _event: Json) -> None:
        """Errors that follow input matter most, so even a flood is heard out for a moment."""
        self._attentive_until = time.monotonic() + _ATTENTIVE_SECONDS
        self._resume()

    def _context_made(self, event: Json) -> None:
        if frame_id := event["context"].get("auxData", {}).get("frameId"):
            self._frames[event["context"]["id"]] = frame_id

    def _hear(self, event: str, message: bytes) -> None:
        console = self._console
        self._release = self._release or asyncio.get_running_loop().call_later(_RELEASE_SECONDS, self._let_go)
        if self._heard_until and _time_of(message) <= self._heard_until:
            return
        if event == _ENTRY and _TOLD_ELSEWHERE.search(message, 0, _HEAD_BYTES):
            return
        if not (
            console.heard.take(weight(message)) or self._pause or time.monotonic() < self._attentive_until
        ):
            self._back_off()
        self._latest = message
        if event == _EXCEPTION:
            allowance = console.exceptions
        else:
            allowance = console.errors if _IS_ERROR.search(message, 0, _HEAD_BYTES) else console.routine
        if not allowance.take(weight(message)):
            console.notes.buffer.drop(Tier.ROUTINE if allowance is console.routine else Tier.ERRORS)
        elif is_ours(self._target):
            pass
        elif len(message) > _MAX_PARSED_BYTES:
            self._note_start(event, message, is_error=allowance is not console.routine)
        else:
            note = {_CALL: self._called, _EXCEPTION: self._thrown, _ENTRY: self._complained}[event]
            note(json.loads(message)["params"])

    def _let_go(self) -> None:
        """Chrome keeps every logged object alive for each listener. A client's own hold is not touched."""
        self._release = None
        self._target.channel.post("Runtime.releaseObjectGroup", {"objectGroup": "console"})

    def _called(self, call: Json) -> None:
        if call["type"] in _WORDLESS:
            return
        level, trace = _LEVELS.get(call["type"], EventLevel.INFO), call.get("stackTrace")
        has_stack = level is EventLevel.ERROR or call["type"] == "trace"
        self._note(
            EventKind.CONSOLE,
            level,
            message_of(call["args"]),
            call.get("executionContextId"),
            type=call["type"],
            url=_script_of(trace),
            stack=stack_of(trace, call["args"]) if has_stack else None,
        )

    def _thrown(self, event: Json) -> None:
        details = event["exceptionDetails"]
        values, trace = [details["exception"]] if "exception" in details else [], details.get("stackTrace")
        text, thrown = details["text"], " ".join(map(text_of, values))
        is_bare = text in ("Uncaught", "Uncaught (in promise)")
        self._note(
            EventKind.EXCEPTION,
            EventLevel.ERROR,
            cut(f"{text} {thrown}".strip() if is_bare else text),
            details.get("executionContextId"),
            type="rejection" if text.startswith("Uncaught (in promise)") else "error",
            url=cut(details.get("url", ""), MAX_URL) or _script_of(trace),
            stack=stack_of(trace, values),
        )

    def _complained(self, event: Json) -> None:
        entry = event["entry"]
        if entry["level"] != "verbose":
            level, url = _LEVELS.get(entry["level"], EventLevel.INFO), cut(entry.get("url", ""), MAX_URL)
            self._note(EventKind.CONSOLE, level, cut(entry["text"]), None, type="browser", url=url or None)

    def _note_start(self, event: str, message: bytes, *, is_error: bool) -> None:
        """Of a huge message, which may have lost its middle on the way here."""
        found = _FIRST_TEXT.search(message)
        start = json.loads(found[1].decode(errors="ignore") + '"') if found else ""
        kind = EventKind.EXCEPTION if event == _EXCEPTION else EventKind.CONSOLE
        self._note(kind, EventLevel.ERROR if is_error else EventLevel.INFO, cut(start + "…"), None)

    def _note(
        self, kind: EventKind, level: EventLevel, text: str, context_id: int | None, **fields: str | None
    ) -> None:
        place = place_of(self._target, self._frames.get(context_id or 0))
        self._console.notes.add(kind, level, text, **place, **fields)


def _time_of(message: bytes) -> float:
    return float(found[1]) if (found := _TIME.search(message)) else 0.0


def _script_of(trace: Json | None) -> str | None:
    frames = (trace or {}).get("callFrames")
    return cut(frames[0]["url"], MAX_URL) or None if frames else None
