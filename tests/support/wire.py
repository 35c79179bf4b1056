"""A bare CDP client, for tests about the socket itself."""

import contextlib
import itertools
import json

import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, InvalidStatus


class Wire:
    def __init__(self, socket):
        self.socket = socket
        self.ids = itertools.count(1)
        self.page = None

    async def post(self, method, params=None, session=None):
        command = {"id": next(self.ids), "method": method, "params": params or {}}
        await self.socket.send(json.dumps(command | ({"sessionId": session} if session else {})))
        return command["id"]

    async def answer(self, call_id):
        while (message := json.loads(await self.socket.recv())).get("id") != call_id:
            pass
        return message

    async def call(self, method, params=None, session=None):
        return (await self.answer(await self.post(method, params, session)))["result"]

    async def attach(self):
        targets = (await self.call("Target.getTargets"))["targetInfos"]
        tab = next(target for target in targets if target["type"] == "page")
        attached = await self.call("Target.attachToTarget", {"targetId": tab["targetId"], "flatten": True})
        self.page = attached["sessionId"]
        return tab["targetId"]

    async def start(self, expression):
        if self.page is None:
            await self.attach()
        params = {"expression": expression, "returnByValue": True, "awaitPromise": True}
        return await self.post("Runtime.evaluate", params, self.page)

    async def evaluate(self, expression):
        return (await self.answer(await self.start(expression)))["result"]["result"].get("value")

    async def goodbye(self):
        """The close frame that the server sends."""
        with pytest.raises(ConnectionClosed) as closed:
            await self.answer(-1)
        return closed.value.rcvd


@contextlib.asynccontextmanager
async def wire(url, **options):
    async with connect(url, max_size=None, proxy=None, open_timeout=60, **options) as socket:
        yield Wire(socket)


async def refusal(url, **options):
    """The status and error code with which a WebSocket handshake is refused."""
    with pytest.raises(InvalidStatus) as refused:
        async with wire(url, **options):
            pass
    return refused.value.response.status_code, json.loads(refused.value.response.body)["code"]
