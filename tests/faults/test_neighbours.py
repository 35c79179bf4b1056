"""One session's trouble is its own."""

import asyncio
import contextlib
import os
import signal
from urllib.parse import urlsplit

from tabyard.core.settings import MB
from tests.support.sessions import act, create, read, release
from tests.support.waiting import until
from tests.support.wire import wire

SHELL = {"tabyard": {"kind": "shell"}}


@contextlib.asynccontextmanager
async def stalled(server, request, rest=""):
    """A client that sends this much, and then neither writes nor reads."""
    address = urlsplit(server.url)
    _, writer = await asyncio.open_connection(address.hostname, address.port, limit=1)
    writer.write(f"{request} HTTP/1.1\r\nHost: a\r\nX-API-Key: {server.key}\r\n{rest}".encode())
    with contextlib.closing(writer):
        yield


async def test_others_answer_beside_stalled_clients_a_spinning_tab_and_a_frozen_chrome(start_server):
    server = start_server(warm=0)
    async with server.http() as http, contextlib.AsyncExitStack() as troubles:
        frozen = await create(http, **SHELL)
        server.chromes()[0].send_signal(signal.SIGSTOP)
        waiting = asyncio.create_task(http.get(f"/v1/sessions/{frozen['id']}/context"))

        spinning, flooded = await create(http, **SHELL), await create(http, **SHELL)
        await (await troubles.enter_async_context(wire(spinning["websocketUrl"]))).start("for (;;);")
        deaf = await troubles.enter_async_context(wire(flooded["websocketUrl"], close_timeout=0))
        await deaf.attach()
        deaf.socket.transport.pause_reading()
        for _ in range(10):
            await deaf.start(f"'x'.repeat({4 * MB})")

        folder = f"/v1/sessions/{flooded['id']}/files"
        (await http.post(folder, files={"file": ("large", os.urandom(16 * MB))})).raise_for_status()
        form = "Content-Type: multipart/form-data; boundary=b\r\nContent-Length: 9999\r\n\r\n--b\r\n"
        part = 'Content-Disposition: form-data; name="file"; filename="a"\r\n\r\nhalf'
        for _ in range(20):  # More than there are database connections or worker threads.
            await troubles.enter_async_context(stalled(server, f"GET {folder}/large", "\r\n"))
            await troubles.enter_async_context(stalled(server, f"POST {folder}", form + part))
            await troubles.enter_async_context(stalled(server, "POST /v1/sessions"))

        neighbour = await create(http, **SHELL)
        await act(http, neighbour, "hibernate")
        async with wire(neighbour["websocketUrl"]) as client:
            assert await client.evaluate("6 * 7") == 42

        for session in (spinning, flooded):
            assert (await act(http, session, "hibernate"))["status"] == "hibernated"
        for session in (frozen, spinning, flooded, neighbour):
            await release(http, session)
            assert (await read(http, session))["status"] == "released"
        assert (await waiting).json()["code"] == "session_ended"
        await until(lambda: not server.chromes(), "the browsers to go")
