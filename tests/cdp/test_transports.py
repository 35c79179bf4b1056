import pytest
from websockets.asyncio.server import serve

from tabyard.cdp import CdpClosed, over_websocket


async def test_an_answer_that_is_not_cdp_closes_the_connection():
    async def babble(socket):
        async for _ in socket:
            await socket.send("Not JSON")

    async with serve(babble, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        async with over_websocket(f"ws://127.0.0.1:{port}") as connection:
            with pytest.raises(CdpClosed):
                await connection.browser.send("Browser.getVersion")
            assert connection.closed.is_set()
