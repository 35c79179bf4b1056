"""A real browser's work either finishes before its session changes, or says how far it got."""

import asyncio

import pytest

from tests.support.sessions import read, release
from tests.support.shop import AT_FIRST_CLICK, CLICK, add_shop, open_shop, results, wait
from tests.support.tools import ToolClient, refusal
from tests.support.waiting import until

MOVES = {
    "sleep": "/v1/browsers/{}/sleep",
    "hibernate": "/v1/sessions/{}/hibernate",
    "fork": "/v1/sessions/{}/fork",
}


async def between_clicks(shop, seconds):
    call = asyncio.create_task(shop.act(CLICK, wait(seconds), CLICK))
    await until(shop.clicks)
    return call


async def test_a_move_waits_for_a_brief_call_and_cuts_off_a_long_one(http, site):
    async def move(name, shop):
        (await http.post(MOVES[name].format(shop.id), json={})).raise_for_status()

    async def brief(name):
        shop = await open_shop(http, site, f"brief-{name}")
        call = await between_clicks(shop, 2)
        await move(name, shop)
        assert (results(await call), shop.clicks()) == (["done"] * 3, 2)

    async def long(name):
        shop = await open_shop(http, site, f"long-{name}")
        call = await between_clicks(shop, 30)
        await move(name, shop)
        assert (results(await call), shop.clicks()) == (["done", "INTERRUPTED"], 1)
        assert (await shop.act({"type": "wait", "selector": "button"}, CLICK))["success"]
        assert shop.clicks() == 2

    await asyncio.gather(*map(brief, MOVES), long("sleep"), long("hibernate"))


async def test_a_release_interrupts_at_once_and_says_what_ran(http, site):
    shop = await open_shop(http, site, "released")
    call = await between_clicks(shop, 30)
    await release(http, {"id": shop.id})
    answer = await call
    assert results(answer) in AT_FIRST_CLICK and shop.clicks() == 1
    assert "Of 3 actions" in answer["error"] and "after waiting" not in answer["error"]


@pytest.mark.parametrize("cut", ["release", "handoff"])
async def test_no_queued_action_runs_afterwards(http, site, cut):
    shop, tools = await open_shop(http, site, cut), ToolClient(http)
    running = await between_clicks(shop, 30)
    queued = asyncio.create_task(
        tools.post("browser_session", operation="act", session_id=shop.id, actions=[CLICK])
    )
    if cut == "release":
        await release(http, {"id": shop.id})
    else:
        await tools.session("handoff", shop.id, reason="Help")
    assert refusal(await queued)[1] == {"release": "SESSION_NOT_FOUND", "handoff": "HANDOFF_PENDING"}[cut]
    assert results(await running) in AT_FIRST_CLICK and shop.clicks() == 1


async def test_a_stopping_server_answers_every_call_with_what_happened(start_server, site):
    server = start_server()
    async with server.http() as http:
        brief, long = await asyncio.gather(open_shop(http, site, "brief"), open_shop(http, site, "long"))
        chained, slow = add_shop(site, "chained"), add_shop(site, "slow")
        chain = {"url": chained.url, "actions": [CLICK, wait(30), CLICK], "maxRetries": 2}
        others = asyncio.gather(
            ToolClient(http).call("scrape_with_actions", **chain),
            http.post("/v1/scrape", json={"url": slow.url, "delay": 20_000}),
        )
        await until(lambda: chained.clicks() and site.seen("/slow"))
        calls = [await between_clicks(long, 30), await between_clicks(brief, 3)]
        await asyncio.to_thread(server.stop)

        assert [results(await call) for call in calls] == [["done", "INTERRUPTED"], ["done"] * 3]
        chain, scrape = await others
        assert (results(chain), chain["success"]) == (["done", "INTERRUPTED"], False)
        assert (scrape.status_code, scrape.json()["code"]) == (503, "interrupted")
        assert [each.clicks() for each in (long, brief, chained)] == [1, 2, 1]
        assert "Traceback" not in server.log()

        await asyncio.to_thread(server.start)
        assert (await read(http, {"id": long.id}))["status"] == "hibernated"
