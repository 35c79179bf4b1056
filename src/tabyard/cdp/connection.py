"""Matches commands with their answers, and hands events to listeners."""

import asyncio
import contextlib
import itertools
import json
from collections.abc import Callable, Iterator
from typing import Any

import structlog

from tabyard.core.errors import BROWSER_ERROR, TabyardError

log = structlog.get_logger()

Json = dict[str, Any]
Listener = Callable[[Json], object]
COMMAND_TIMEOUT = 30.0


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


def _tell(listener: Listener, news: Json) -> None:
    try:
        listener(news)
    except Exception:
        log.exception("CDP listener failed")


class Connection:
    """One link to a browser. A transport calls `receive` and `lost`."""

    def __init__(self, transmit: Callable[[bytes], object], hang_up: Callable[[], object]) -> None:
        self.browser = Channel(self, None)
        self.closed = asyncio.Event()
        self._transmit = transmit
        self._hang_up = hang_up
        self._call_ids = itertools.count(1)
        self._channels: dict[str | None, Channel] = {None: self.browser}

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
        # Pages hold strings with lone surrogates, which only the standard parser lets through.
        message = json.loads(data)
        method = message.get("method")
        if method == "Target.attachedToTarget":
            attached = message["params"]["sessionId"]
            self._channels[attached] = Channel(self, attached)
        elif method == "Target.detachedFromTarget":
            self.forget(message["params"]["sessionId"])
        if channel := self._channels.get(message.get("sessionId")):
            channel.deliver(message)

    def forget(self, channel_id: str) -> None:
        if channel := self._channels.pop(channel_id, None):
            channel.abandon("the target closed")

    def lost(self) -> None:
        for channel in self._channels.values():
            channel.abandon("the browser is gone")
        self._channels.clear()
        self.closed.set()

    def close(self) -> None:
        self._hang_up()
        self.lost()
