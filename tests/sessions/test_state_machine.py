"""A random run of lifecycle calls, alone and racing, against a model of what each should leave."""

import asyncio
import contextlib
import random

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from tests.support.browsers import becomes, look, make
from tests.support.profiles import visit
from tests.support.server import running
from tests.support.waiting import until
from tests.support.wire import wire

LEADS_TO = {
    "sleep": {"awake": "asleep"},
    "hibernate": {"awake": "hibernated", "asleep": "hibernated"},
    "resume": {"asleep": "awake", "hibernated": "awake"},
    "connect": {"asleep": "awake", "hibernated": "awake"},
    "rotate-url": {},
}
READ = "[+localStorage.n, +sessionStorage.n, document.cookie]"
WRITE = "localStorage.n = sessionStorage.n = {0}; document.cookie = 'n={0}'"


@pytest.fixture(scope="module")
def lone(tmp_path_factory):
    with running(tmp_path_factory.mktemp("lone"), warm=0, slots=1) as server:
        yield server


class Run:
    def __init__(self, server, http, browser):
        self.server, self.http, self.browser = server, http, browser
        self.state, self.written = "awake", 0
        self.address = f"{server.connect_url}?sessionId={browser['id']}&apiKey={server.key}"

    async def call(self, step):
        if step == "connect":
            # A hibernation that follows may end the connection.
            with contextlib.suppress(ConnectionClosed, InvalidStatus):
                async with wire(self.address) as client:
                    await client.call("Browser.getVersion")
            return
        face = "sessions" if step in ("hibernate", "resume") else "browsers"
        (await self.http.post(f"/v1/{face}/{self.browser['id']}/{step}")).raise_for_status()

    async def race(self, steps):
        await asyncio.gather(*map(self.call, steps))
        possible = set()
        for order in (steps, steps[::-1]):
            state = self.state
            for step in order:
                state = LEADS_TO[step].get(state, state)
            possible.add(state)
        self.state = (await look(self.http, self.browser))["state"]
        # A connection is two steps, and its command wakes a browser that slept in between.
        assert self.state in possible | ({"awake", "asleep"} if set(steps) == {"connect", "sleep"} else set())

    async def use(self):
        async with wire(self.address) as client:
            assert await client.evaluate(READ) == [self.written, self.written, f"n={self.written}"]
            self.written += 1
            await client.evaluate(WRITE.format(self.written))
        self.state = "awake"

    async def crash_asleep(self):
        await self.race(["sleep"])
        if self.state == "asleep":
            self.server.chromes()[0].kill()
            self.state = (await becomes(self.http, self.browser, "hibernated"))["state"]


async def test_no_order_of_calls_loses_state_or_leaks_a_browser(lone, site):
    """One run with a real browser. test_interleavings.py tries many more orders on the fake host."""
    choices = random.Random(0)
    async with lone.http() as http:
        run = Run(lone, http, await make(http))
        await visit(run.address, site.url(), WRITE.format(0))
        for _ in range(25):
            roll = choices.random()
            if roll < 0.3:
                await run.use()
            elif roll < 0.4:
                await run.crash_asleep()
            else:
                await run.race(choices.choices(list(LEADS_TO), k=choices.choice((1, 2))))
            await until(
                lambda: len(lone.chromes()) == (run.state != "hibernated"), "browsers to match states"
            )
        await run.use()
        path = f"/v1/sessions/{run.browser['id']}"
        await asyncio.gather(*(http.post(f"{path}/{step}") for step in ("hibernate", "release", "resume")))
        assert (await look(http, run.browser))["state"] == "stopped"
    await until(
        lambda: not lone.descendants() and not list((lone.data_dir / "blobs").rglob("*.*")), "leftovers"
    )
    assert "Traceback" not in lone.log()
