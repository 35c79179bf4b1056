"""Matches commands with their answers, and hands events to listeners."""

import asyncio
import contextlib
import itertools
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import structlog

from tabyard.core.errors import BROWSER_ERROR, TabyardError

log = structlog.get_logger()

Json = dict[str, Any]
Listener = Callable[[Json], object]
RawListener = Callable[[str, bytes], object]
COMMAND_TIMEOUT = 30.0
# How Chrome writes the events of which a page can cause any number. Most need not be parsed.
_FREQUENT_EVENT = re.compile(rb'\{"method":"((?:Network|Runtime|Log)\.\w+)"')
_CHANNEL_AT_END = re.compile(rb',"sessionId":"(\w+)"\}$')
_END_BYTES = 64


class CdpError(TabyardError):
    """Chrome refused a command. `reason` holds its own words."""

    def __init__(self, method: str, reason: str) -> None:
        super().__init__(BROWSER_ERROR, f"The browser could not do {method}: {reason}")
        self.reason = reason


class CdpClosed(CdpError):
    """The target or the whole browser went away before it answered."""


class CdpTimeout(CdpError):
    """No answer came in time, as from a tab that spins or shows a dialog."""


class Channel:
    """The commands and events of one target."""

    def __init__(self, connection: "Connection", channel_id: str | None) -> None:
        self.connection = connection
        self.id = channel_id
        self.closed = False
        self._listeners: dict[str, list[Listener]] = {}
        self._raw_listeners: dict[str, list[RawListener]] = {}
        self._users: Counter[str] = Counter()
        self._pending: dict[int, tuple[str, asyncio.Future[Json]]] = {}
        self._sequels: dict[int, Listener] = {}

    async def send(
        self, method: str, params: Json | None = None, *, timeout: float = COMMAND_TIMEOUT
    ) -> Json:
        if self.closed:
            raise CdpClosed(method, "the target is closed")
        answer: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
        call_id = self.connection.write(self.id, method, params)
        self._pending[call_id] = (method, answer)
        try:
            async with asyncio.timeout(timeout):
                return await answer
        except TimeoutError:
            raise CdpTimeout(method, f"no answer in {timeout:g} s") from None
        finally:
            self._pending.pop(call_id, None)

    def post(self, method: str, params: Json | None = None, *, then: Listener | None = None) -> None:
        """Send a command at once, in order with the others. `then` hears its result; a failure is ignored."""
        if self.closed:
            return
        call_id = self.connection.write(self.id, method, params)
        if then:
            self._sequels[call_id] = then

    def on(self, event: str, listener: Listener) -> Callable[[], None]:
        """Call `listener`, which must not block, for each such event. Returns what stops that."""
        listeners = self._listeners.setdefault(event, [])
        listeners.append(listener)
        return lambda: listeners.remove(listener)

    @contextlib.contextmanager
    def listening(self, event: str, listener: Listener) -> Iterator[None]:
        stop = self.on(event, listener)
        try:
            yield
        finally:
            stop()

    @contextlib.contextmanager
    def listening_raw(self, event: str, listener: RawListener) -> Iterator[None]:
        """The listener gets the event's name and its message unparsed, and so can refuse a flood cheaply."""
        listeners = self._raw_listeners.setdefault(event, [])
        listeners.append(listener)
        try:
            yield
        finally:
            listeners.remove(listener)

    def enable(self, domain: str, params: Json | None = None) -> Callable[[], None]:
        """Turn on a domain that several parts share. Returns what ends this use; the last turns it off."""

        def release() -> None:
            self._users[domain] -= 1
            if not self._users[domain]:
                self.post(f"{domain}.disable")

        if not self._users[domain]:
            self.post(f"{domain}.enable", params)
        self._users[domain] += 1
        return release

    def users(self, domain: str) -> int:
        """How many parts have a domain turned on."""
        return self._users[domain]

    def deliver_raw(self, event: str, data: bytes) -> bool:
        """Answers whether anyone wants the event parsed."""
        for listener in tuple(self._raw_listeners.get(event, ())):
            _tell(listener, event, data)
        return bool(self._listeners.get(event))

    def deliver(self, message: Json) -> None:
        if "id" not in message:
            for listener in tuple(self._listeners.get(message["method"], ())):
                _tell(listener, message.get("params", {}))
            return
        # Called at once, so that it sees the result in its place among the events.
        if (sequel := self._sequels.pop(message["id"], None)) and "result" in message:
            _tell(sequel, message["result"])
        method, answer = self._pending.pop(message["id"], ("", None))
        if answer is None or answer.done():
            return
        if "error" in message:
            answer.set_exception(CdpError(method, message["error"].get("message", "unknown error")))
        else:
            answer.set_result(message.get("result", {}))

    def abandon(self, reason: str) -> None:
        self.closed = True
        for method, answer in self._pending.values():
            if not answer.done():
                answer.set_exception(CdpClosed(method, reason))


def _tell(listener: Callable[..., object], *news: object) -> None:
    try:
        listener(*news)
    except Exception:
        log.exception("CDP listener failed")


class Connection:
    """One link to a browser. A transport calls `receive` and `lost`."""

    def __init__(self, transmit: Callable[[bytes], object], hang_up: Callable[[], object]) -> None:
        self.browser = Channel(self, None)
        self.closed = asyncio.Event()
        self.unparsed_in_a_row = 0
        """Nobody waits for such events, so a transport may let more of them gather before it reads on."""
        self.why_lost: Callable[[], str | None] = lambda: None
        """What the commands in flight are told when the link goes, if its owner knows more than that."""
        self._transmit = transmit
        self._hang_up = hang_up
        self._call_ids = itertools.count(1)
        self._channels: dict[str | None, Channel] = {None: self.browser}

    async def branch(self) -> "Connection":
        """A link of its own over this one's transport. Chrome undoes all that it set when it closes."""
        session = await self.browser.send("Target.attachToBrowserTarget")
        branch = Connection(self._transmit, lambda: self.browser.post("Target.detachFromTarget", session))
        branch._call_ids, branch._channels = self._call_ids, self._channels
        branch.browser = self.channel(session["sessionId"])
        branch.browser.connection = branch
        return branch

    def channel(self, channel_id: str) -> Channel:
        """The channel of an attached target. One that has already detached comes back closed."""
        if known := self._channels.get(channel_id):
            return known
        gone = Channel(self, channel_id)
        gone.closed = True
        return gone

    def write(self, channel_id: str | None, method: str, params: Json | None) -> int:
        call_id = next(self._call_ids)
        message: Json = {"id": call_id, "method": method, "params": params or {}}
        if channel_id:
            message["sessionId"] = channel_id
        self._transmit(json.dumps(message, separators=(",", ":")).encode())
        return call_id

    def receive(self, data: bytes | str) -> None:
        raw = data.encode() if isinstance(data, str) else data
        if (event := _FREQUENT_EVENT.match(raw)) and (end := _CHANNEL_AT_END.search(raw[-_END_BYTES:])):
            channel = self._channels.get(end[1].decode())
            if channel and channel.deliver_raw(event[1].decode(), raw):
                self.unparsed_in_a_row = 0
                with contextlib.suppress(ValueError):  # A transport cuts the middle out of a huge one.
                    channel.deliver(json.loads(data))
            else:
                self.unparsed_in_a_row += 1
            return
        self.unparsed_in_a_row = 0
        # Pages hold strings with lone surrogates, which only the standard parser lets through.
        message = json.loads(data)
        method = message.get("method")
        channel = self._channels.get(message.get("sessionId"))
        if channel and method == "Target.attachedToTarget":
            attached = message["params"]["sessionId"]
            self._channels[attached] = Channel(channel.connection, attached)
        elif method == "Target.detachedFromTarget":
            self.forget(message["params"]["sessionId"])
        if channel:
            if method:
                channel.deliver_raw(method, raw)
            channel.deliver(message)

    def forget(self, channel_id: str) -> None:
        if channel := self._channels.pop(channel_id, None):
            channel.abandon("the target closed")

    def lost(self) -> None:
        reason = self.why_lost() or "the browser is gone"
        for channel_id, channel in list(self._channels.items()):
            if channel.connection is self or self.browser.id is None:  # Branches go with the whole link.
                del self._channels[channel_id]
                channel.abandon(reason)
                channel.connection.closed.set()
        self.closed.set()

    def close(self) -> None:
        self._hang_up()
        self.lost()
