"""A person at the live view, and a bare client of its socket."""

import asyncio
import contextlib
import json

import websockets

from tests.support.waiting import PATIENCE, until

PIXEL = """([x, y]) => {
  const screen = document.getElementById("screen"), copy = new OffscreenCanvas(1, 1).getContext("2d");
  if (screen.hidden) return null;
  copy.drawImage(screen, x * screen.width, y * screen.height, 1, 1, 0, 0, 1, 1);
  return [...copy.getImageData(0, 0, 1, 1).data].slice(0, 3).map((part) => +(part > 127)).join("");
}"""
COLOURS = {"red": "100", "lime": "010", "blue": "001", "white": "111"}


class Person:
    def __init__(self, page):
        self.page = page

    async def open(self, url):
        await self.page.goto(url)
        await self.page.locator("#screen").wait_for()
        return self

    async def spot(self, target, from_right=None):
        """Where the middle of a remote element is in this page, or a point near its right edge."""
        box = await target.bounding_box()
        if from_right:
            box |= {"x": box["x"] + box["width"] - from_right, "width": 0}
        size = await target.page.evaluate("[visualViewport.width, visualViewport.height]")
        screen = await self.page.locator("#screen").bounding_box()
        x, y = (box["x"] + box["width"] / 2) / size[0], (box["y"] + box["height"] / 2) / size[1]
        return screen["x"] + x * screen["width"], screen["y"] + y * screen["height"]

    async def click(self, target, from_right=None):
        await self.page.mouse.click(*await self.spot(target, from_right))

    async def tap(self, target):
        await self.page.touchscreen.tap(*await self.spot(target))

    async def press(self, name):
        await self.page.get_by_role("button", name=name, exact=True).click()

    async def sees(self, colour):
        async def painted():
            return await self.page.evaluate(PIXEL, [0.9, 0.9]) == COLOURS[colour]

        await until(painted, f"a {colour} page")

    async def reads(self, text):
        await self.page.get_by_text(text).first.wait_for()


class ViewSocket:
    def __init__(self, socket):
        self.socket = socket

    async def send(self, kind, **fields):
        await self.socket.send(json.dumps({"type": kind, **fields}))

    async def message(self, wanted):
        async with asyncio.timeout(PATIENCE):
            while True:
                data = await self.socket.recv()
                if isinstance(data, str) and wanted(message := json.loads(data)):
                    return message

    async def error(self):
        return await self.message(lambda message: message["type"] == "error")

    async def frame(self):
        async with asyncio.timeout(PATIENCE):
            while not isinstance(data := await self.socket.recv(), bytes):
                pass
        return data

    async def goodbye(self):
        async with asyncio.timeout(PATIENCE):
            with contextlib.suppress(websockets.ConnectionClosed):
                while True:
                    await self.socket.recv()
        return self.socket.close_code, self.socket.close_reason


@contextlib.asynccontextmanager
async def view_socket(url):
    async with websockets.connect(url.replace("http", "ws", 1), proxy=None, max_size=None) as socket:
        yield ViewSocket(socket)
