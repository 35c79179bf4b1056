import asyncio
import json
import socket

import pytest
from websockets.asyncio.server import serve

from tabyard.cdp import CdpClosed, over_pipe, over_websocket
from tests.support.waiting import until


async def test_an_answer_that_is_not_cdp_closes_the_connection():
    async def babble(link):
        async for _ in link:
            await link.send("Not JSON")

    async with serve(babble, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        async with over_websocket(f"ws://127.0.0.1:{port}") as connection:
            with pytest.raises(CdpClosed):
                await connection.browser.send("Browser.getVersion")
            assert connection.closed.is_set()


async def test_huge_events_of_a_pages_making_are_not_held_and_do_not_break_the_link():
    ours, theirs = socket.socketpair()
    connection, heard = await over_pipe(ours), []
    _, chrome = await asyncio.open_unix_connection(sock=theirs)

    def emit(method, params, **channel):
        chrome.write(
            json.dumps({"method": method, "params": params, **channel}, separators=(",", ":")).encode()
            + b"\0"
        )

    emit("Target.attachedToTarget", {"sessionId": "A"})
    await until(lambda: not connection.channel("A").closed)
    for event in ("Network.requestWillBeSent", "Network.webSocketFrameReceived", "Page.loadEventFired"):
        connection.channel("A").on(event, lambda _, event=event: heard.append(event))
    emit("Network.requestWillBeSent", {"url": "x" * 20 * 2**20}, sessionId="A")
    for padding in ("", "x"):  # With one of these, the cut falls between a quote and its backslash.
        emit("Network.webSocketFrameReceived", {"data": padding + '"' * 2**20}, sessionId="A")
    emit("Page.loadEventFired", {}, sessionId="A")
    await until(lambda: "Page.loadEventFired" in heard or connection.closed.is_set())
    assert not connection.closed.is_set()
    assert "Network.requestWillBeSent" not in heard
    connection.close()
    chrome.close()
