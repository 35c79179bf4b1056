"""Runs chromedriver beside a browser, confined as that is, and passes WebDriver commands to it."""

import asyncio
import contextlib
import json
import re
import socket
from collections.abc import Callable, Mapping

import h11

from tabyard.browser.chrome import Chrome
from tabyard.browser.processes import ProcessTree
from tabyard.browser.programs import find_tool
from tabyard.cdp import Json
from tabyard.core.errors import BROWSER_ERROR, NOT_AVAILABLE, TOO_LARGE
from tabyard.core.settings import MB
from tabyard.core.spec import Message
from tabyard.core.tasks import Tasks

_START_SECONDS = 20
_COMMAND_SECONDS = 600  # Twice WebDriver's own limit for loading a page.
_MAX_ANSWER_BYTES = 100 * MB
_MAX_CONNECTIONS = 32
_ANNOUNCEMENT = re.compile(rb"successfully on port (\d+)")
# chromedriver would outlive a killed server, so a shell ends it when descriptor 3 closes.
_TETHERED = ("/bin/sh", "-c", '"$@" 3>&- 5>&- & read -r _ <&3; kill $!', "sh")


class WebDriverAnswer(Message):
    status: int
    body: str


class WebDriver:
    """A browser has one WebDriver session at a time. `on_attached` hears whether it has one."""

    def __init__(self, chrome: Chrome, on_attached: Callable[[bool], None]) -> None:
        self._chrome = chrome
        self._on_attached = on_attached
        self._session_id: str | None = None
        self._port = 0
        self._connection: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        self._one_at_a_time = asyncio.Lock()
        self._resources = contextlib.AsyncExitStack()
        self._tasks = Tasks()
        self._forwarded = 0

    @property
    def bidi_path(self) -> str | None:
        return self._session_id and f"/session/{self._session_id}"

    async def begin(self, capabilities: Json) -> WebDriverAnswer:
        async with self._one_at_a_time:
            await self._forget_if_dead()
            if not self._port:
                await self._start()
            await self._end()
            attach = {"goog:chromeOptions": {"debuggerAddress": f"127.0.0.1:{self._chrome.devtools_port}"}}
            answer = await self._request(
                "POST", "/session", json.dumps({"capabilities": {"alwaysMatch": capabilities | attach}})
            )
            if answer.status == 200:
                self._session_id = json.loads(answer.body)["value"]["sessionId"]
                self._on_attached(True)
            return answer

    async def send(self, method: str, path: str, body: str) -> WebDriverAnswer | None:
        """`path` is what follows the session's ID. None if there is no WebDriver session."""
        async with self._one_at_a_time:
            if self._session_id is None:
                return None
            if (method, path) == ("DELETE", ""):
                return await self._end()
            return await self._request(method, f"/session/{self._session_id}{path}", body)

    async def dial(self) -> socket.socket:
        link = await self._sandbox.devtools_socket()
        with contextlib.ExitStack() as on_failure:
            on_failure.enter_context(link)
            link.setblocking(False)
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await asyncio.get_running_loop().sock_connect(link, ("127.0.0.1", self._port))
            on_failure.pop_all()
        return link

    async def close(self) -> None:
        self._hang_up()
        await self._tasks.cancel()
        await self._resources.aclose()

    async def serve_redirected(self, listener: socket.socket, dns: socket.socket) -> None:
        """Whatever chromedriver dials from its own network namespace, it reaches this browser's DevTools."""
        dns.close()
        server = await asyncio.start_server(
            lambda *ends: self._tasks.spawn(self._forward(*ends)) and None, sock=listener
        )
        self._resources.callback(server.close)

    async def _end(self) -> WebDriverAnswer | None:
        if self._session_id is None:
            return None
        ended, self._session_id = self._session_id, None
        self._on_attached(False)
        return await self._request("DELETE", f"/session/{ended}", "")

    async def _forget_if_dead(self) -> None:
        """Its WebDriver session went with it, and the next one starts another chromedriver."""
        if not self._port:
            return
        try:
            (await self.dial()).close()
        except OSError:
            self._port, ended, self._session_id = 0, self._session_id, None
            if ended:
                self._on_attached(False)
            await self.close()

    async def _start(self) -> None:
        if not (found := find_tool("chromedriver")):
            raise NOT_AVAILABLE("Selenium needs chromedriver, which this server lacks. See `tabyard doctor`.")
        program = found.resolve()
        self._sandbox = self._chrome.sandbox.beside(program, self)
        self._resources.push_async_callback(self._sandbox.close)
        tether, their_tether, output, their_output = *socket.socketpair(), *socket.socketpair()
        self._resources.enter_context(tether)

        def spawn(command: list[str], more: Mapping[int, socket.socket]) -> ProcessTree:
            processes = self._chrome.spawn(
                command, {1: their_output, 2: their_output, 3: their_tether, **more}
            )
            self._resources.push_async_callback(processes.destroy)
            return processes

        reader, writer = await asyncio.open_connection(sock=output)
        self._resources.callback(writer.close)
        with contextlib.suppress(OSError, TimeoutError):
            async with asyncio.timeout(_START_SECONDS):
                with their_tether, their_output:
                    await self._sandbox.start(
                        [*_TETHERED, str(program), "--port=0", "--log-level=SEVERE"], spawn
                    )
                while not self._port and (line := await reader.readline()):
                    self._port = int(port[1]) if (port := _ANNOUNCEMENT.search(line)) else 0
        if not self._port:
            await self.close()
            raise BROWSER_ERROR("chromedriver did not start. See `tabyard doctor`.")
        self._sandbox.hide_port(self._port)
        self._tasks.spawn(_discard(reader))

    async def _request(self, method: str, path: str, body: str) -> WebDriverAnswer:
        content, http = body.encode(), h11.Connection(h11.CLIENT)
        headers = [("Host", f"127.0.0.1:{self._port}"), ("Content-Length", str(len(content)))]
        status, parts = 0, bytearray()
        try:
            async with asyncio.timeout(_COMMAND_SECONDS):
                reader, writer = self._connection = self._connection or await asyncio.open_connection(
                    sock=await self.dial()
                )
                writer.write(http.send(h11.Request(method=method, target=path, headers=headers)) + content)
                while not isinstance(event := http.next_event(), h11.EndOfMessage):
                    if isinstance(event, h11.Response):
                        status = event.status_code
                    elif isinstance(event, h11.Data):
                        parts += event.data
                    elif len(parts) > _MAX_ANSWER_BYTES:
                        raise TOO_LARGE(f"The command's answer is over {_MAX_ANSWER_BYTES // MB} MB.")
                    else:
                        http.receive_data(await reader.read(MB))
        except BaseException as error:
            self._hang_up()
            if isinstance(error, OSError | h11.ProtocolError):
                await self._forget_if_dead()
                raise BROWSER_ERROR(
                    "chromedriver did not answer. The command may have been carried out."
                ) from None
            raise
        if http.their_state is h11.MUST_CLOSE:
            self._hang_up()
        return WebDriverAnswer(status=status, body=parts.decode(errors="replace"))

    def _hang_up(self) -> None:
        if self._connection:
            self._connection[1].close()
            self._connection = None

    async def _forward(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._forwarded += 1
        try:
            if self._forwarded <= _MAX_CONNECTIONS:
                far_reader, far_writer = await asyncio.open_connection(
                    sock=await self._chrome.dial_devtools()
                )
                await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))
        finally:
            self._forwarded -= 1
            writer.close()


async def _discard(output: asyncio.StreamReader) -> None:
    while await output.read(MB):
        pass


async def _copy(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
    with contextlib.closing(target), contextlib.suppress(OSError):
        while data := await source.read(MB):
            target.write(data)
            await target.drain()
