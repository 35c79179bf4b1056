"""Follows each request and WebSocket, and notes it when it ends."""

import asyncio
import contextlib
import functools
import json
import re
import time
from collections import Counter
from collections.abc import Callable, Iterable

from tabyard.cdp import Json
from tabyard.core.settings import MB
from tabyard.core.timeline import EventKind
from tabyard.page.navigation import Explain
from tabyard.page.tabs import Target
from tabyard.page.timeline.allowance import Allowance, weight
from tabyard.page.timeline.buffer import Tier
from tabyard.page.timeline.notes import MAX_URL, Notes, cut, is_ours
from tabyard.page.timeline.request import MAX_BODY, Request

MAX_OPEN = 1000
_SCHEMES = ("http:", "https:", "ws:", "wss:")
# Chrome keeps no body for us, unless the session asked for bodies.
_WITHOUT_BODIES: Json = {"maxTotalBufferSize": 0, "maxResourceBufferSize": 0, "maxPostDataSize": 1}
_WITH_BODIES: Json = {"maxTotalBufferSize": 8 * MB, "maxResourceBufferSize": MB, "maxPostDataSize": MB}
_BEGINNINGS = ("Network.requestWillBeSent", "Network.webSocketCreated")
_FAILURES = ("Network.loadingFailed", "Network.webSocketFrameError")
_ID = re.compile(rb'"requestId": ?"([^"]+)"')
_ERROR_STATUS = re.compile(rb'"status": ?[45]\d\d')
_MAX_UNREAD_BYTES = 8192
_ERROR_BODY_SECONDS = 0.5
_BODY_SECONDS = 2
_REQUESTS_BETWEEN_CLEARINGS = 1000


class Requests:
    """One for each browser, since a frame's or worker's first request begins on its parent's channel."""

    def __init__(self, notes: Notes, explain: Explain) -> None:
        self._notes = notes
        self._explain = explain
        self._routine = Allowance(100, 2000)
        self._errors = Allowance(25, 300)
        self._settings = _WITH_BODIES if notes.buffer.bodies else _WITHOUT_BODIES
        self._bodies = Allowance(20, 200)
        self._open: dict[str, Request] = {}
        self._unread: dict[str, tuple[Target, str, bytes, float]] = {}
        self._begun: Counter[Target] = Counter()
        self._blocked: dict[str, str] = {}
        self._handlers: dict[str, Callable[[Target, Json], None]] = {
            "Network.requestWillBeSent": self._began,
            "Network.responseReceived": self._answered,
            "Network.loadingFinished": self._finished,
            "Network.loadingFailed": self._failed,
            "Network.webSocketCreated": self._socket_made,
            "Network.webSocketHandshakeResponseReceived": self._answered_in_full,
            "Network.webSocketFrameError": self._socket_failed,
            "Network.webSocketClosed": self._socket_closed,
        }

    def watch(self, target: Target, stops: contextlib.ExitStack) -> None:
        channel, hear = target.channel, functools.partial(self._hear, target)
        for event in self._handlers:
            stops.enter_context(channel.listening_raw(event, hear))
        stops.enter_context(channel.listening("Page.frameNavigated", functools.partial(self._left, target)))
        stops.callback(self._begun.pop, target, None)
        # It stays on through a flood too, since turning it off undoes a client's emulation of being offline.
        stops.callback(channel.enable("Network", self._settings))

    def blocked(self, url: str, reason: str) -> None:
        """The session's own options are about to stop a request, which Chrome may not have announced yet."""
        self._blocked[cut(url, MAX_URL)] = reason
        if len(self._blocked) > MAX_OPEN:
            del self._blocked[next(iter(self._blocked))]

    def open(self) -> Iterable[Request]:
        return self._open.values()

    def give_up(self, why: str, which: Callable[[Request], bool] = lambda _: True) -> None:
        """Note requests whose end Chrome will not tell."""
        for request in [each for each in self._open.values() if which(each)]:
            self._note(request, unfinished=why)

    def note_http_errors(self) -> None:
        """Without waiting for their bodies."""
        for request in [each for each in self._open.values() if each.is_http_error]:
            self._note(request)

    def before_input(self) -> None:
        """An error belongs before the next input, though its body may end much later."""
        if not self._notes.buffer.bodies:
            self.note_http_errors()

    def _hear(self, target: Target, event: str, message: bytes) -> None:
        """Past the allowance a request is put aside unread, and is read only if it turns out to fail."""
        if not (found := _ID.search(message)):
            return
        request_id = found[1].decode()
        if event in _BEGINNINGS:
            self._count(target)
            if request_id not in self._open and not self._routine.take(weight(message)):
                self._put_aside(request_id, target, event, message)
                return
        elif unread := self._unread.pop(request_id, None):
            has_failed = event in _FAILURES or _ERROR_STATUS.search(message)
            if not (has_failed and self._errors.take()):
                self._notes.buffer.drop(Tier.ERRORS if has_failed else Tier.ROUTINE)
                return
            self._read(*unread[:3])
            if request := self._open.get(request_id):
                request.heard_at = unread[3]
        elif request_id not in self._open and not (target.type == "service_worker" and self._routine.take()):
            return
        self._read(target, event, message)

    def _read(self, target: Target, event: str, message: bytes) -> None:
        self._handlers[event](target, json.loads(message)["params"])

    def _put_aside(self, request_id: str, target: Target, event: str, message: bytes) -> None:
        if len(message) > _MAX_UNREAD_BYTES:
            self._notes.buffer.drop(Tier.ROUTINE)
            return
        self._unread[request_id] = (target, event, message, time.time())
        if len(self._unread) > MAX_OPEN:
            del self._unread[next(iter(self._unread))]
            self._notes.buffer.drop(Tier.ROUTINE)

    def _count(self, target: Target) -> None:
        self._begun[target] += 1
        if not self._begun[target] % _REQUESTS_BETWEEN_CLEARINGS:
            # Chrome keeps a record of each request until the page leaves, or it is told this again.
            target.channel.post("Network.enable", self._settings)

    def _began(self, target: Target, event: Json) -> None:
        earlier, url = self._open.get(event["requestId"]), event["request"]["url"]
        if earlier and (redirect := event.get("redirectResponse")):
            earlier.answer(redirect)
            earlier.end(event["timestamp"], redirect.get("encodedDataLength"))
            self._note(earlier)
        if url.startswith(_SCHEMES) and not is_ours(target, url):
            self._follow(Request(target, event, with_body=self._notes.buffer.bodies))

    def _began_unseen(self, target: Target, request_id: str, kind: str, url: str) -> None:
        sent = {"method": "GET", "url": url, "headers": {}}
        self._began(target, {"requestId": request_id, "type": kind, "request": sent})

    def _follow(self, request: Request) -> None:
        self._open[request.id] = request
        if len(self._open) > MAX_OPEN:
            del self._open[next(iter(self._open))]
            self._notes.buffer.drop(Tier.ROUTINE)

    def _answered(self, target: Target, event: Json) -> None:
        if event["requestId"] not in self._open and event["type"] == "Script":
            # A service worker's own script was asked for before anyone could listen.
            self._began_unseen(target, event["requestId"], "Script", event["response"]["url"])
            self._answered_in_full(target, event)
        elif request := self._open.get(event["requestId"]):
            request.answer(event["response"])
            if request.is_http_error:  # One whose body the page never reads may never finish.
                request.end(event["timestamp"])
                asyncio.get_running_loop().call_later(_ERROR_BODY_SECONDS, self._note, request)

    def _finished(self, target: Target, event: Json) -> None:
        if not (request := self._open.get(event["requestId"])):
            return
        request.end(event["timestamp"], event["encodedDataLength"])
        if not (self._notes.buffer.bodies and request.has_text and self._bodies.take()):
            self._note(request)
            return

        def read(answer: Json) -> None:
            if not answer["base64Encoded"]:
                request.details["response_body"] = cut(answer["body"], MAX_BODY)
            self._note(request)

        target.channel.post("Network.getResponseBody", {"requestId": request.id}, then=read)
        asyncio.get_running_loop().call_later(_BODY_SECONDS, self._note, request)

    def _failed(self, _target: Target, event: Json) -> None:
        if request := self._open.get(event["requestId"]):
            request.fail(event)
            self._note(request)

    def _socket_made(self, target: Target, event: Json) -> None:
        self._began_unseen(target, event["requestId"], "WebSocket", event["url"])

    def _answered_in_full(self, _target: Target, event: Json) -> None:
        if request := self._open.get(event["requestId"]):
            request.answer(event["response"])
            self._note(request)

    def _socket_failed(self, target: Target, event: Json) -> None:
        self._failed(target, event | {"errorText": event["errorMessage"]})

    def _socket_closed(self, target: Target, event: Json) -> None:
        self._failed(target, event | {"errorText": "net::ERR_ABORTED", "canceled": True})

    def _left(self, target: Target, event: Json) -> None:
        frame, tab = event["frame"], target.tab
        if tab and frame["id"] == tab.id:
            self.give_up(
                "when the page was left",
                lambda each: each.target.tab is tab and not each.outlasts(frame["loaderId"]),
            )

    def _note(self, request: Request, unfinished: str | None = None) -> None:
        if self._open.get(request.id) is request:
            del self._open[request.id]
            level, text = request.verdict(self._explain, self._blocked, unfinished)
            self._notes.add(EventKind.REQUEST, level, text, **request.fields())
