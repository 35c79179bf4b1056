"""Sleepers do not count as awake, and give way when the machine is full."""

import httpx2
import pytest

from tabyard.api.app import create_app
from tabyard.core.settings import MB, Settings
from tabyard.server.wiring import open_services
from tests.support.browsers import listed, look, make, sleep
from tests.support.sessions import problem, release
from tests.support.wire import refusal, wire


async def states(http, *browsers):
    return [(await look(http, browser))["state"] for browser in browsers]


async def test_a_wake_is_held_to_max_sessions(start_server):
    async with start_server(warm=0, max_sessions=1).http() as http:
        sleeper = await make(http, name="sleeper")
        async with wire(sleeper["cdp_url"]) as client:
            await client.evaluate("self.mark = 7")
            await sleep(http, sleeper)
            other = await make(http)
            await client.start("1")
            assert (await client.goodbye()).code == 1013
        by_name = await http.post("/v1/browsers", json={"name": "sleeper"})
        assert problem(by_name)[:2] == await refusal(sleeper["cdp_url"]) == (429, "too_many_sessions")
        assert await states(http, sleeper) == ["asleep"]
        await release(http, other)
        async with wire(sleeper["cdp_url"]) as client:
            assert await client.evaluate("mark") == 7


async def test_the_longest_sleeper_gives_up_its_slot_and_comes_back_signed_in(start_server, connect, site):
    async with start_server(warm=0, slots=2).http() as http:
        recent, longest = await make(http), await make(http, name="longest")
        full = await http.post("/v1/browsers", json={"kind": "shell"})
        assert (*problem(full)[:2], full.json()["retryable"]) == (503, "no_capacity", True)
        assert full.headers["retry-after"]
        page = await connect(longest["cdp_url"])
        await page.goto(site.url())
        await page.evaluate("document.cookie = 'who=me'")
        await sleep(http, longest)
        async with wire(recent["cdp_url"]) as client:
            await client.evaluate("0")
        await sleep(http, recent)

        new = await make(http)
        assert await states(http, longest, recent, new) == ["hibernated", "asleep", "awake"]
        assert await listed(http, state="hibernated") == [longest["id"]]
        back = await http.post("/v1/browsers", json={"name": "longest"})
        assert (back.status_code, back.json()["cdp_url"]) == (200, longest["cdp_url"])
        assert await states(http, longest, recent, new) == ["awake", "hibernated", "awake"]
        page = await connect(longest["cdp_url"])
        await page.wait_for_url(site.url())
        assert await page.evaluate("document.cookie") == "who=me"


@pytest.mark.slow
async def test_the_longest_sleeper_is_hibernated_when_memory_is_short(tmp_path, monkeypatch):
    free_mb = 100_000
    monkeypatch.setattr("tabyard.hosts.local.free_memory", lambda: free_mb * MB)
    async with open_services(Settings(data_dir=tmp_path, warm=0, api_key=None)) as services:
        headers = {"steel-api-key": await services.accounts.bootstrap()}
        transport = httpx2.ASGITransport(create_app(services))
        async with httpx2.AsyncClient(transport=transport, base_url="http://yard", headers=headers) as http:
            longest = await sleep(http, await make(http))
            recent = await sleep(http, await make(http))
            free_mb = 1
            await make(http)
            assert await states(http, longest, recent) == ["hibernated", "asleep"]
            await make(http)
            assert await states(http, longest, recent) == ["hibernated", "hibernated"]
            assert problem(await http.post("/v1/browsers", json={"kind": "shell"}))[:2] == (
                503,
                "no_capacity",
            )
