"""Work in flight between gateways and nodes is done once, or its caller hears how far it got."""

import asyncio
import contextlib
import functools
from types import SimpleNamespace

import pytest

from tabyard.client import ApiError, Tabyard
from tests.support.cluster import clustered
from tests.support.sessions import read
from tests.support.shop import AT_FIRST_CLICK, CLICK, open_shop, results, wait
from tests.support.tools import ToolClient
from tests.support.waiting import until

SHELL = {"kind": "shell"}


@pytest.fixture(scope="module")
async def world(postgres, tmp_path_factory):
    """A node behind a relay, which drops the answer to the next request that holds one of `lose`."""
    lose, pipes = [], set()

    async def join(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", node.settings["port"])
        doomed = False

        async def carry(source, target):
            nonlocal doomed
            with contextlib.closing(target), contextlib.suppress(OSError):
                while (data := await source.read(65536)) and not (doomed and source is far_reader):
                    if source is reader and lose and lose[0] in data:
                        doomed = lose.pop(0)
                    target.write(data)

        pipes.update(
            asyncio.create_task(carry(*ends)) for ends in ((reader, far_writer), (far_reader, writer))
        )

    relay = await asyncio.start_server(join, "127.0.0.1", 0)
    with clustered(tmp_path_factory.mktemp("cluster"), postgres.new_database()) as cluster:
        node = cluster.member("node", node_url=f"http://127.0.0.1:{relay.sockets[0].getsockname()[1]}")
        gateway, second, _ = cluster.start("gateway", "gateway", node)
        yield SimpleNamespace(cluster=cluster, gateway=gateway, second=second, node=node, lose=lose)
        relay.close()
        for pipe in pipes:
            pipe.cancel()


@pytest.fixture
async def http(world):
    async with world.gateway.http() as http:
        yield http
        await http.post("/v1/sessions/release")


@pytest.fixture
def shop(http, site):
    return functools.partial(open_shop, http, site)


async def test_a_lost_answer_repeats_no_click_and_no_create(world, http, shop):
    page = await shop("lost")
    tool = Tabyard(base_url=world.gateway.url, api_key=world.gateway.key).tools.browser_session
    world.lose.append(b'"Act"')
    with pytest.raises(ApiError) as refused:
        await asyncio.to_thread(tool, operation="act", session_id=page.id, actions=[CLICK])
    assert (refused.value.code.lower(), page.clicks()) == ("outcome_unknown", 1)

    world.lose.append(b'"Look"')
    assert "Pay" in str(await asyncio.to_thread(tool, operation="snapshot", session_id=page.id))

    async with world.gateway.steel() as steel:
        world.lose.append(b'"UseComputer"')
        with pytest.raises(Exception, match="outcome_unknown"):
            await steel.sessions.computer(page.id, action="click_mouse", coordinates=[20, 18])
        assert page.clicks() == 2

        world.lose.append(b"/node/run/create")
        made = await steel.sessions.create(extra_body={"tabyard": SHELL})
    live = (await http.get("/v1/sessions", params={"status": "live"})).json()["sessions"]
    assert ({each["id"] for each in live}, world.lose) == ({page.id, made.id}, [])


async def test_a_handoff_through_one_gateway_stops_actions_sent_through_another(world, shop):
    page = await shop("handed")
    running = asyncio.create_task(page.act(CLICK, wait(30), CLICK))
    await until(page.clicks)
    call = {"operation": "act", "session_id": page.id, "actions": [CLICK]}
    async with world.gateway.http() as http, world.second.http() as second:
        queued = asyncio.create_task(ToolClient(http).refusal(**call))
        await ToolClient(second).session("handoff", page.id, reason="Help")
        assert (await queued)[1] == "HANDOFF_PENDING"
    assert results(await running) in AT_FIRST_CLICK
    assert page.clicks() == 1


async def begin_brief_and_long(pages, through):
    """Two calls that are between their clicks: one ends within the bound on a stop, and one does not."""
    calls = [
        asyncio.create_task(page.act(CLICK, wait(seconds), CLICK, through=through))
        for page, seconds in zip(pages, (3, 30), strict=True)
    ]
    await until(lambda: all(page.clicks() for page in pages))

    async def check():
        brief, long = await asyncio.gather(*calls)
        assert (brief["success"], long["success"]) == (True, False)
        assert "Of 3 actions, 1 had run" in str(long)
        assert [page.clicks() for page in pages] == [2, 1]

    return check


async def test_a_stopping_gateway_finishes_a_call_or_says_what_ran(world, shop):
    async with world.second.http() as second:
        pages = await asyncio.gather(shop("brief"), shop("long"))
        check = await begin_brief_and_long(pages, second)
        await asyncio.gather(asyncio.to_thread(world.second.stop), check())
    assert (await pages[1].act(CLICK))["success"]
    assert "Traceback" not in world.second.log()


async def test_a_stopping_node_finishes_a_call_or_says_what_ran_and_later_calls_follow(world, http, shop):
    idle, *pages = await asyncio.gather(shop("idle"), shop("brief"), shop("long"))
    [spare] = await asyncio.to_thread(world.cluster.start, "node")
    check = await begin_brief_and_long(pages, http)
    stopping = asyncio.gather(asyncio.to_thread(world.node.stop), check())
    async with world.node.http() as direct:

        async def is_draining():
            return (await direct.get("/healthz")).status_code == 503

        await until(is_draining)
    # One session is being hibernated, and the other is still waiting for its call.
    followed = await asyncio.gather(idle.act(CLICK), pages[1].act({"type": "wait", "selector": "button"}))
    await stopping
    assert [each["success"] for each in followed] == [True, True]
    assert (idle.clicks(), len(spare.chromes())) == (1, 2)
    assert (await read(http, {"id": pages[0].id}))["status"] == "hibernated"
    assert "Traceback" not in world.node.log()
