"""Follows the requests and the WebSocket messages whose answers are worth waiting for."""

import contextlib
import math
import re
import time
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from tabyard.cdp import Channel, Json
from tabyard.page.tabs import Tab

CONTENT = ("XHR", "Fetch", "Script")
"""The kinds of request that bring a page its content."""
_ANSWER_SECONDS = 5  # Until then, a long poll cannot be told from a slow answer.
_BODY_SECONDS = 1  # Without its end by then, an answer of no stated length is a stream.
_POLL_SECONDS = 0.3
_UNREAD_SECONDS = 0.5
_REPLY_SECONDS = 2
_NEXT_MESSAGE_SECONDS = 0.4
_BURST_SECONDS = 0.05
_POLLS = 4
_MAX_TRACKED = 2000
_MAX_WORKERS = 64
_MAX_PATH = 2000
_STREAMS = ("text/event-stream", "application/x-ndjson", "multipart/x-mixed-replace")
_CACHE_BUSTER = re.compile(r"\d{10,}|\d\.\d{6,}")
_HEARTBEAT = re.compile(r"\d?|.{0,40}\b(ping|pong|heartbeat)\b.{0,40}", re.IGNORECASE)
_NO_BUFFER = {"maxTotalBufferSize": 0, "maxResourceBufferSize": 0}


@dataclass
class _Request:
    channel: Channel
    path: str
    until: float
    """When it stops being awaited."""
    may_stay_open: bool
    ends_in_silence: bool = False


@dataclass
class _Socket:
    until: float = 0
    sent_at: float = -math.inf
    is_answered: bool = True
    rounds: int = 0


def _path_of(url: str) -> str:
    return url[:_MAX_PATH].partition("?")[0]


class Traffic:
    """Polls, streams and what a socket is sent unasked are not awaited."""

    def __init__(self, tab: Tab, kinds: Collection[str] = CONTENT) -> None:
        self.events = 0
        """Grows whenever something awaited begins or ends."""
        self.counts_repeats = True
        """Not while keys are going in, when each may send the same request."""
        self._tab = tab
        self._kinds = kinds
        self._requests: dict[str, _Request] = {}
        self._sockets: dict[str, _Socket] = {}
        self._begun: set[str] = set()
        self._seen: set[int] = set()
        self._rounds: Counter[str] = Counter()
        self._polled: set[str] = set()
        self._workers: deque[str] = deque(maxlen=_MAX_WORKERS)
        self._is_new_page = False

    @contextlib.contextmanager
    def hearing(self, channel: Channel) -> Iterator[None]:
        """The channel is the tab's own, or that of one of its frames or workers."""
        listeners: dict[str, Callable[[Json], None]] = {
            "Network.requestWillBeSent": lambda event: self._began(channel, event),
            "Network.responseReceived": self._answered,
            "Network.dataReceived": self._read,
            "Network.loadingFinished": self._ended,
            "Network.loadingFailed": self._ended,
            "Network.webSocketCreated": self._sent,
            "Network.webSocketFrameSent": self._sent,
            "Network.webSocketHandshakeResponseReceived": self._received,
            "Network.webSocketFrameReceived": self._received,
            "Network.webSocketClosed": self._ended,
            "Target.attachedToTarget": self._attached,
            "Page.frameNavigated": self._navigated,
        }
        with contextlib.ExitStack() as stack:
            for event, listener in listeners.items():
                stack.enter_context(channel.listening(event, listener))
            if channel is self._tab.channel:  # A shared worker belongs to no tab.
                browser = channel.connection.browser
                stack.enter_context(browser.listening("Target.attachedToTarget", self._attached))
            stack.callback(channel.enable("Network", _NO_BUFFER))
            yield

    @property
    def is_pending(self) -> bool:
        now = time.monotonic()
        return any(each.until > now for held in (self._open(), self._sockets.values()) for each in held)

    @property
    def any_unanswered(self) -> bool:
        """Requests that were given up count too."""
        return any(not each.may_stay_open for each in self._open())

    def _open(self) -> list[_Request]:
        return [each for each in self._requests.values() if not each.channel.closed]

    def _attached(self, event: Json) -> None:
        """A worker's script is asked for under the worker's ID, and its end is told to the worker."""
        target = event["targetInfo"]
        self._ended({"requestId": target["targetId"]})
        if target["type"] == "shared_worker":  # It is announced before its request is.
            self._workers.append(target["targetId"])

    def _began(self, channel: Channel, event: Json) -> None:
        request = event["request"]
        if len(self._begun) >= _MAX_TRACKED or not self._is_wanted(channel, event):
            return
        self._begun.add(event["requestId"])
        path = _path_of(request["url"])
        key = hash(_CACHE_BUSTER.sub("", request["url"] + request.get("postData", "")))
        # Chrome may leave a body out, and then two requests only look the same.
        is_repeat = key in self._seen and ("postData" in request or not request.get("hasPostData"))
        self._seen.add(key)
        is_redirected = event["requestId"] in self._requests
        if is_redirected or (self.counts_repeats and (is_repeat or self._rounds[path] >= _POLLS)):
            return
        is_poll = path in self._polled
        until = time.monotonic() + (_POLL_SECONDS if is_poll else _ANSWER_SECONDS)
        self._requests[event["requestId"]] = _Request(channel, path, until, is_poll)
        self.events += 1

    def _is_wanted(self, channel: Channel, event: Json) -> bool:
        """The frames of a new page are mostly advertisements. A frame that input changes is not."""
        if event["requestId"] in self._workers:
            return False
        if event.get("type") == "Document":
            return not self._is_new_page and event.get("frameId") != self._tab.id
        return event.get("type") in self._kinds and (channel is self._tab.channel or not self._is_new_page)

    def _answered(self, event: Json) -> None:
        response, request = event["response"], self._requests.get(event["requestId"])
        if event["requestId"] not in self._begun and len(self._polled) < _MAX_TRACKED:
            # It was asked for earlier. If it is asked for again, it is a long poll.
            self._polled.add(_path_of(response["url"]))
        if not request or request.may_stay_open:
            return
        if response["mimeType"] in _STREAMS:
            self._ended(event)
        elif event.get("type") == "Document":
            # Its end is told to the process that it goes to.
            request.until, request.may_stay_open = time.monotonic() + _BODY_SECONDS, True
        else:
            headers = {name.lower(): value for name, value in response["headers"].items()}
            if "content-length" not in headers:
                request.until = time.monotonic() + _BODY_SECONDS
            if event.get("type") == "Fetch" and "no-store" in headers.get("cache-control", ""):
                # Such an answer never ends unless the page reads it.
                request.ends_in_silence, request.may_stay_open = "content-length" in headers, True
                request.until = time.monotonic() + _UNREAD_SECONDS

    def _read(self, event: Json) -> None:
        if (request := self._requests.get(event["requestId"])) and request.ends_in_silence:
            request.until = time.monotonic() + _UNREAD_SECONDS

    def _ended(self, event: Json) -> None:
        self._sockets.pop(event["requestId"], None)
        if request := self._requests.pop(event["requestId"], None):
            self.events += 1
            if self.counts_repeats and all(each.path != request.path for each in self._requests.values()):
                self._rounds[request.path] += 1

    def _sent(self, event: Json) -> None:
        is_heartbeat = "response" in event and _HEARTBEAT.fullmatch(event["response"]["payloadData"])
        if is_heartbeat or len(self._sockets) >= _MAX_TRACKED:
            return
        socket, now = self._sockets.setdefault(event["requestId"], _Socket()), time.monotonic()
        socket.rounds += self.counts_repeats and now - socket.sent_at > _BURST_SECONDS
        socket.sent_at = now
        if socket.rounds > _POLLS:
            socket.until = 0
        elif socket.is_answered or not self.counts_repeats:
            socket.until, socket.is_answered = now + _REPLY_SECONDS, False
            self.events += 1

    def _received(self, event: Json) -> None:
        """A reply often comes in several messages."""
        if (socket := self._sockets.get(event["requestId"])) and socket.rounds <= _POLLS:
            socket.until = min(time.monotonic(), socket.sent_at + _REPLY_SECONDS) + _NEXT_MESSAGE_SECONDS
            socket.is_answered = True

    def _navigated(self, event: Json) -> None:
        if event["frame"]["id"] == self._tab.id:
            self._is_new_page = True
            for held in (self._requests, self._sockets, self._begun, self._seen, self._rounds, self._polled):
                held.clear()
