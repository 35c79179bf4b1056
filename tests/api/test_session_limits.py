"""A session that passes a limit is told which, and the others go on."""

import asyncio
import contextlib

import psutil
import pytest
from playwright.async_api import Error as PlaywrightError
from websockets.asyncio.server import serve

from tabyard.core.descriptors import ASSURED_CONNECTIONS, may_connect, most_connections
from tests.support.server import LIGHT, running
from tests.support.sessions import create, problem, reaches, release, timeline
from tests.support.tools import ToolClient
from tests.support.waiting import until

OPEN_SOCKETS = """async (url) => {
    const opens = () => new Promise((done) =>
        Object.assign(new WebSocket(url), { onopen: () => done(true), onerror: () => done(false) }));
    let opened = 0;
    while (opened < 240 && await opens()) opened++;
    return opened }"""


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    with running(tmp_path_factory.mktemp("strict"), session_tabs=2, session_memory_mb=400, **LIGHT) as server:
        yield server


@contextlib.contextmanager
def descriptors_limited(server, most):
    process = psutil.Process(server.process.pid)
    before = process.rlimit(psutil.RLIMIT_NOFILE)
    process.rlimit(psutil.RLIMIT_NOFILE, (most, before[1]))
    try:
        yield
    finally:
        process.rlimit(psutil.RLIMIT_NOFILE, before)


async def limits_met(http, session):
    return [each["type"] for each in await timeline(http, session, kind="limit")]


async def test_an_agent_is_told_of_a_refused_tab_and_of_what_ended_its_browser(strict, site):
    page = """<button id=tabs onclick="window.open('/'); window.open('/')">Tabs</button>
        <button id=hoard onclick="kept = new Uint8Array(500 * 2 ** 20).fill(1); for (;;);">Hoard</button>"""
    async with strict.http() as http:
        tools = ToolClient(http)
        session_id = await tools.open(site.add("/greedy", page))

        def click(selector):
            actions = [{"type": "click", "selector": selector}]
            return tools.post("browser_session", operation="act", session_id=session_id, actions=actions)

        answer = (await click("#tabs")).text
        assert "limit of 2 tabs (--session-tabs)" in answer
        assert "memory limit of 400 MB" in (await click("#hoard")).text
        ended = await reaches(http, {"id": session_id}, "failed")
        assert "memory limit of 400 MB" in (await click("#tabs")).text
        assert await limits_met(http, ended) == ["tabs", "memory"]


async def test_a_page_with_many_connections_leaves_descriptors_to_the_others(strict, connect, site):
    async with (
        strict.http() as http,
        serve(lambda connection: connection.wait_closed(), "127.0.0.1", 0) as sockets,
    ):
        greedy = await create(http)
        page = await connect(greedy["websocketUrl"])
        await page.goto(site.url())
        with descriptors_limited(strict, 512):
            opened = await page.evaluate(OPEN_SOCKETS, f"ws://b.test:{sockets.sockets[0].getsockname()[1]}")
            assert 30 < opened < 128
            other = await create(http)
            assert (await (await connect(other["websocketUrl"])).goto(site.url())).ok
            assert (await http.get("/healthz")).status_code == 200
        assert await limits_met(http, greedy) == ["connections"]
        assert await limits_met(http, other) == []
        [refused] = await timeline(http, greedy, kind="request", level="error", text="ws:")
        assert "file descriptors" in refused["request"]["refusal"]

        await page.context.new_page()
        with pytest.raises(PlaywrightError, match="limit of 2 tabs"):
            await page.context.new_page()

        with descriptors_limited(strict, psutil.Process(strict.process.pid).num_fds() + 40):

            async def is_unhealthy():
                return problem(await http.get("/healthz")) == (503, "no_capacity", None)

            await until(is_unhealthy)
            refusal = await http.post("/v1/sessions", json={})
            assert (refusal.status_code, "file descriptors" in refusal.text) == (503, True)
        await asyncio.gather(release(http, greedy), release(http, other))


def test_no_number_of_greedy_browsers_takes_the_last_descriptors():
    free, taken = 1024, []
    for _ in range(20):
        held = 0
        while may_connect(held, free):
            held, free = held + 1, free - 2
        taken.append(held)
    assert taken[0] == most_connections(1024) == 208
    assert min(taken[:12]) == ASSURED_CONNECTIONS
    assert free >= 32
