"""Relays one client's WebSocket to Chrome as bytes.

Frames pass through as they arrive, so a large message is never held whole, and each side is read only
as fast as the other writes. Only the client's small messages are opened, for `link_rules`.
"""

import asyncio
import base64
import contextlib
import json
import os
import re
import socket
import time
from collections.abc import Callable
from typing import Any, cast

from websockets.asyncio.client import connect
from websockets.frames import CloseCode, Opcode
from websockets.speedups import apply_mask

from tabyard.cdp.frames import Boundaries, close_frame, make_frame, read_header
from tabyard.core.errors import BROWSER_ERROR, ErrorCode, TabyardError
from tabyard.core.settings import MB
from tabyard.egress.relay import DEVTOOLS_HOST
from tabyard.hosts.client_settings import ClientSettings
from tabyard.hosts.hidden_tabs import HiddenTabs
from tabyard.hosts.link_rules import Answer, FileRules, Rewrite, concerns_us, decide
from tabyard.hosts.stuck_tabs import StuckTabs
from tabyard.page.tabs import Tabs

MAX_LINKS = 32
TOO_MANY_CONNECTIONS = ErrorCode(
    "too_many_connections", 429, f"A session takes at most {MAX_LINKS} CDP connections at once."
)
MAX_COMMAND_BYTES = 100 * MB  # Chrome's own limit. It drops the connection without a word past that.
_OPCODE_BITS = 0x0F
_OPENED_BYTES = 64 * 1024
_OVERHEARD_BYTES = 4096
_WRITE_BUFFER_BYTES = MB
_MAX_WAITING_FRAMES = 256
_HANDSHAKE_SECONDS = 10
_GOODBYE_SECONDS = 5
_DELAY_SECONDS = 5
_UNANSWERED_PINGS = 30  # A client stopped in a debugger answers late. One that is gone never does.
_LEADER_LEFT = "The client that named this address has left."
_EXTENSION_ADDRESS = re.compile(rf"ws://{re.escape(DEVTOOLS_HOST)}(/[\w-]{{16,128}})".encode())


def too_many_connections() -> TabyardError:
    return TOO_MANY_CONNECTIONS(f"This session already has {MAX_LINKS} CDP connections. Close one.")


class _Side(asyncio.Protocol):
    """One of a link's two sockets. While it cannot be written to, the other is not read."""

    def __init__(self, receive: Callable[[bytes], None], lost: Callable[[], None], other: asyncio.Transport):
        self.data_received = receive  # type: ignore[method-assign, assignment]
        self.pause_writing = other.pause_reading  # type: ignore[method-assign]
        self.resume_writing = other.resume_reading  # type: ignore[method-assign]
        self._lost = lost

    def connection_lost(self, exc: Exception | None) -> None:
        self._lost()


async def shake_hands(devtools: socket.socket, path: str) -> asyncio.Transport:
    """Open a WebSocket on a connected socket, and return its paused transport."""
    # Chrome refuses a Host that is a name, so the client's own is never passed on.
    request = (
        f"GET {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
        f"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: {base64.b64encode(os.urandom(16)).decode()}\r\n\r\n"
    )
    loop = asyncio.get_running_loop()
    with contextlib.ExitStack() as on_failure:
        on_failure.enter_context(devtools)
        answer = b""
        with contextlib.suppress(OSError):
            async with asyncio.timeout(_HANDSHAKE_SECONDS):
                await loop.sock_sendall(devtools, request.encode())
                while not answer.endswith(b"\r\n\r\n") and (more := await loop.sock_recv(devtools, 4096)):
                    answer += more
        if not answer.startswith(b"HTTP/1.1 101"):
            raise BROWSER_ERROR("The browser did not accept a CDP connection.")
        transport, _ = await loop.create_connection(asyncio.Protocol, sock=devtools)
        on_failure.pop_all()
    transport.pause_reading()
    return transport


async def open_upstream(url: str, **options: Any) -> asyncio.Transport:
    """Open a WebSocket to another server, and return its paused transport."""
    opened = await connect(
        url, compression=None, ping_interval=None, proxy=None, user_agent_header="Tabyard", **options
    )
    opened.transport.set_protocol(asyncio.Protocol())
    opened.transport.pause_reading()
    return opened.transport


class ChromeLink:
    """With no `files`, the other end is a server in front of Chrome, which may send pings of its own."""

    def __init__(
        self,
        chrome: asyncio.Transport,
        files: FileRules | None,
        *,
        ping_seconds: float,
        on_command: Callable[[], None] = lambda: None,
        overhear: Callable[[bytes], None] = lambda _: None,
        on_held_command: Callable[["ChromeLink"], object] = lambda _: None,
        on_close: Callable[["ChromeLink"], None],
        require_tab_room: Callable[[], None] = lambda: None,
        settings: ClientSettings | None = None,
        tabs: Tabs | None = None,
        is_shell: bool = False,
    ) -> None:
        self.was_dropped = False
        self.extension_path: bytes | None = None
        """The path at `DEVTOOLS_HOST` that the client named last."""
        self._chrome = chrome
        self._client = cast(asyncio.Transport, None)  # Until `serve`.
        self._files = files
        self._ping_seconds = ping_seconds
        self._on_command = on_command
        self._overhear = overhear
        self._on_held_command = on_held_command
        self._on_close = on_close
        self._require_tab_room = require_tab_room
        self._last_carried = time.monotonic()
        self._goodbye: bytes | None = None
        self._closed = asyncio.Event()
        self._silent_pings = 0
        self._leader: ChromeLink | None = None
        self._followers: set[ChromeLink] = set()
        # Towards the client.
        self._boundaries = Boundaries()
        self._waiting: list[bytes] = []
        self._hidden_tabs = HiddenTabs(tabs, lambda: self._from_chrome(b"")) if tabs and is_shell else None
        self._stuck_tabs = StuckTabs(tabs, lambda: self._from_chrome(b"")) if tabs else None
        # Towards Chrome.
        self._settings = settings
        self._delay: asyncio.TimerHandle | None = None
        self._is_held = False
        self._command_waits = False
        self._unsent = b""
        self._owed = 0
        self._message_bytes = 0

    async def serve(self, client: asyncio.Transport) -> None:
        self._client = client
        if self._goodbye is not None:
            self._say_goodbye()
            return
        self._chrome.set_protocol(_Side(self._from_chrome, self._lost_chrome, client))
        client.set_protocol(
            _Side(self._from_client, lambda: self.close(CloseCode.GOING_AWAY, ""), self._chrome)
        )
        for transport in (self._chrome, client):
            transport.set_write_buffer_limits(_WRITE_BUFFER_BYTES)
            if not transport.is_closing():
                transport.resume_reading()
        try:
            while not client.is_closing() and self._silent_pings < _UNANSWERED_PINGS:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._closed.wait(), self._ping_seconds)
                    return
                if not self._leader:  # An extension sleeps with its browser, and could not answer.
                    self._silent_pings += 1
                    self._tell_client(make_frame(Opcode.PING, b""))
        finally:
            self.close(CloseCode.GOING_AWAY, "The connection was closed.")

    def follow(self, leader: "ChromeLink") -> None:
        """Makes this link end when `leader` does."""
        self._leader = leader
        leader._followers.add(self)
        if leader._goodbye is not None:
            self.close(CloseCode.GOING_AWAY, _LEADER_LEFT)

    @property
    def quiet_seconds(self) -> float:
        return 0 if self._command_waits else time.monotonic() - self._last_carried

    def set_held(self, held: bool) -> None:
        """A held link still answers pings, until a command arrives and waits."""
        self._is_held = held
        if self._command_waits and not held:
            self._command_waits = False
            if not self._client.is_closing():
                self._client.resume_reading()
                self._from_client(b"")

    def close(self, code: int, reason: str) -> None:
        if self._goodbye is not None:
            return
        self._goodbye = close_frame(code, reason)
        self._closed.set()
        _close_soon(self._chrome)
        if self._client is not None:
            self._say_goodbye()
        if self._settings:
            self._settings.close()
        if self._leader:
            self._leader._followers.discard(self)
        for follower in tuple(self._followers):
            follower.close(CloseCode.GOING_AWAY, _LEADER_LEFT)
        self._on_close(self)

    def _lost_chrome(self) -> None:
        # Whoever owns the browser knows why it went, and gets a moment to close with that reason.
        self.was_dropped = self._goodbye is None
        reason = "The browser dropped the connection."
        asyncio.get_running_loop().call_later(1, self.close, CloseCode.INTERNAL_ERROR, reason)

    def _say_goodbye(self) -> None:
        if self._goodbye and self._boundaries.between_messages and not self._client.is_closing():
            self._client.write(self._goodbye)
        _close_soon(self._client)

    def _from_chrome(self, data: bytes) -> None:
        if self._client is None or self._client.is_closing():
            return
        if self._hidden_tabs:
            data = self._hidden_tabs.filter(data)
        if self._stuck_tabs:
            data = self._stuck_tabs.filter(data)
            self._stuck_tabs = None if self._stuck_tabs.is_done else self._stuck_tabs
        if self._settings:
            self._settings.from_chrome(data)
        self._client.write(data)
        self._last_carried = time.monotonic()
        self._boundaries.follow(data)
        if self._waiting and self._boundaries.between_messages:
            self._client.writelines(self._waiting)
            self._waiting = []

    def _tell_client(self, frame: bytes) -> None:
        if self._client.is_closing():
            return
        stalled = self._client.get_write_buffer_size() > 4 * _WRITE_BUFFER_BYTES
        if stalled or len(self._waiting) >= _MAX_WAITING_FRAMES:
            self.close(CloseCode.POLICY_VIOLATION, "The client keeps sending and does not read.")
        elif self._boundaries.between_messages:
            self._client.write(frame)
        else:
            self._waiting.append(frame)

    def _from_client(self, data: bytes) -> None:
        self._silent_pings = 0
        if self._unsent:
            data, self._unsent = self._unsent + data, b""
        at = 0
        while at < len(data) and self._goodbye is None and not self._delay:
            if self._is_held and (self._owed or data[at] & _OPCODE_BITS < Opcode.CLOSE):
                self._hold_command()
                break
            if self._owed:
                part = data[at : at + self._owed]
                self._to_chrome(part)
                self._owed -= len(part)
                at += len(part)
                continue
            header = read_header(data, at)
            if header is None:
                break
            final, opcode, masked, size, payload_size = header
            is_control = opcode >= Opcode.CLOSE
            if not masked or (is_control and payload_size > 125):
                self.close(CloseCode.PROTOCOL_ERROR, "The client sent a malformed frame.")
            elif is_control or (final and opcode == Opcode.TEXT and payload_size <= _OPENED_BYTES):
                start, end = at + size, at + size + payload_size
                if end > len(data):
                    break
                payload = apply_mask(data[start:end], data[start - 4 : start])
                if is_control:
                    self._control(opcode, payload)
                elif self._settings and self._settings.must_wait(payload, self._go_on):
                    self._client.pause_reading()
                    self._delay = asyncio.get_running_loop().call_later(_DELAY_SECONDS, self._go_on)
                    break
                else:
                    self._overhear(payload[:_OVERHEARD_BYTES])
                    if named := _EXTENSION_ADDRESS.search(payload):
                        self.extension_path = named[1]
                    if not (concerns_us(payload) and self._intercept(payload)):
                        self._to_chrome(data[at:end])
                at = end
            else:
                if opcode == Opcode.TEXT and payload_size <= MAX_COMMAND_BYTES:
                    start = at + size
                    end = start + min(payload_size, _OVERHEARD_BYTES)
                    if end > len(data):
                        break
                    self._overhear(apply_mask(data[start:end], data[start - 4 : start]))
                self._message_bytes = payload_size + (self._message_bytes if opcode == Opcode.CONT else 0)
                self._owed = size + payload_size
                if self._message_bytes > MAX_COMMAND_BYTES:
                    self.close(CloseCode.MESSAGE_TOO_BIG, "Chrome takes CDP messages of at most 100 MB.")
        self._unsent = data[at:]

    def _go_on(self) -> None:
        if self._delay and not self._client.is_closing():
            self._delay.cancel()
            self._delay = None
            self._client.resume_reading()
            self._from_client(b"")

    def _hold_command(self) -> None:
        self._client.pause_reading()
        if not self._command_waits:
            self._command_waits = True
            self._on_held_command(self)

    def _to_chrome(self, data: bytes) -> None:
        if not self._chrome.is_closing():
            self._chrome.write(data)
        self._last_carried = time.monotonic()
        self._on_command()

    def _control(self, opcode: int, payload: bytes) -> None:
        if opcode == Opcode.PING:
            self._tell_client(make_frame(Opcode.PONG, payload))
        elif opcode == Opcode.PONG and self._files is None and not self._chrome.is_closing():
            self._chrome.write(make_frame(Opcode.PONG, payload, masked=True))
        elif opcode == Opcode.CLOSE:
            self.close(CloseCode.NORMAL_CLOSURE, "")

    def _intercept(self, payload: bytes) -> bool:
        match decide(payload, self._files, self._require_tab_room):
            case Rewrite(command):
                self._to_chrome(make_frame(Opcode.TEXT, json.dumps(command).encode(), masked=True))
            case Answer(reply, hang_up):
                self._tell_client(make_frame(Opcode.TEXT, json.dumps(reply).encode()))
                if hang_up:
                    self.close(
                        CloseCode.NORMAL_CLOSURE, "Disconnected. The session lives until it is released."
                    )
            case None:
                return False
        return True


def _close_soon(transport: asyncio.Transport) -> None:
    """Close once what is buffered has been sent, but do not wait for ever on a peer that never reads."""
    if transport.get_write_buffer_size():
        asyncio.get_running_loop().call_later(_GOODBYE_SECONDS, transport.abort)
    transport.close()
