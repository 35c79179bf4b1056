"""However a session ends, it says why, and nothing of its browser is left or passed on."""

import asyncio
import contextlib
import json
import signal
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import psutil
import pytest

from tests.support.server import running
from tests.support.sessions import create, reaches, read, release
from tests.support.site import Reply
from tests.support.waiting import until
from tests.support.wire import wire

SHELL = {"kind": "shell"}


@pytest.fixture(scope="module", params=["namespace", "process"])
def lone(request, tmp_path_factory):
    """A server with no parked browsers and a temporary folder of its own, so that leftovers show."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = tmp_path_factory.mktemp("lone")
        with running(folder, env={"TMPDIR": scratch}, warm=0, isolation=request.param) as server:
            server.scratch = Path(scratch)
            yield server


def alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


async def nothing_is_left(server, processes):
    assert len(processes) > 2
    await until(lambda: not any(map(alive, processes)), "the processes to go")
    await until(lambda: not list(server.scratch.iterdir()), "the folders to go")


async def test_release(lone, connect, site):
    async with lone.http() as http:
        session = await create(http)
        page = await connect(session["websocketUrl"])
        await page.goto(site.add("/clingy", "<script>onbeforeunload = () => true</script>"))
        await page.mouse.click(5, 5)
        processes = lone.descendants()
        assert list(lone.scratch.iterdir())
        await asyncio.gather(release(http, session), release(http, session))
        await nothing_is_left(lone, processes)


async def test_timeout(lone):
    async with lone.http() as http:
        session = await create(http, timeout=1500, tabyard=SHELL)
        processes = lone.descendants()
        ended = await reaches(http, session, "released")
        assert (ended["releaseReason"], ended["duration"] >= 1490) == ("timeout", True)
        await nothing_is_left(lone, processes)


async def test_a_killed_chrome_fails_its_clients_at_once(lone):
    async with lone.http() as http:
        session = await create(http)
        async with wire(session["websocketUrl"]) as client:
            await client.start("new Promise(() => {})")
            processes = lone.descendants()
            lone.chromes()[0].kill()
            assert (await client.goodbye()).code in (1001, 1011)
        ended = await reaches(http, session, "failed")
        assert ended["releaseReason"] == "browser_crashed"
        assert "signal 9" in ended["tabyard"]["releaseDetail"]
        await nothing_is_left(lone, processes)


async def test_a_killed_server(lone):
    async with lone.http() as http:
        session = await create(http)
    processes = lone.descendants()
    lone.stop(signal.SIGKILL)
    await until(lambda: not any(map(alive, processes)), "the browser to go with its server")
    lone.start()
    await nothing_is_left(lone, processes)
    async with lone.http() as http:
        ended = await read(http, session)
    assert (ended["status"], ended["releaseReason"]) == ("failed", "node_lost")


async def test_a_caller_that_hangs_up_leaves_no_browser(lone):
    _, writer = await asyncio.open_connection("127.0.0.1", lone.settings["port"])
    body = json.dumps({"tabyard": {"metadata": {"caller": "gone"}}})
    head = (
        f"POST /v1/sessions HTTP/1.1\r\nHost: x\r\nsteel-api-key: {lone.key}\r\nContent-Length: {len(body)}"
    )
    writer.write(f"{head}\r\n\r\n{body}".encode())
    await until(lambda: list(lone.scratch.iterdir()), "the launch to begin")
    writer.close()
    await until(lambda: not list(lone.scratch.iterdir()) and not lone.descendants(), "the launch to unwind")
    async with lone.http() as http:
        assert (await http.get("/v1/sessions?metadata[caller]=gone")).json()["sessions"] == []


async def test_sessions_share_no_cookie_storage_or_cache(lone, connect, site):
    site.add(
        "/cached.js", Reply("", headers={"Cache-Control": "max-age=3600", "Content-Type": "text/javascript"})
    )
    url = site.add("/app", '<script src="/cached.js"></script>')
    state = "(async () => [document.cookie, localStorage.length, (await indexedDB.databases()).length])()"

    async def visit(session):
        page = await connect(session["websocketUrl"])
        await page.goto(url)
        return page

    async with lone.http() as http:
        first, concurrent = await create(http), await create(http)
        page = await visit(first)
        await page.evaluate("""new Promise(done => {
            document.cookie = 'who=first; max-age=999'; localStorage.who = 'first';
            indexedDB.open('mine').onsuccess = () => done() })""")
        await page.goto(url)
        assert (await page.evaluate(state), len(site.seen("/cached.js"))) == (["who=first", 1, 1], 1)
        assert await (await visit(concurrent)).evaluate(state) == ["", 0, 0]
        await release(http, first)
        assert await (await visit(await create(http))).evaluate(state) == ["", 0, 0]
        assert len(site.seen("/cached.js")) == 3
        await http.post("/v1/sessions/release")


async def test_a_deadline_that_passes_while_the_server_is_down_is_kept(start_server):
    server = start_server(warm=0)
    async with server.http() as http:
        session = await create(http, timeout=3000, tabyard=SHELL)
    server.stop(signal.SIGKILL)
    deadline = datetime.fromisoformat(session["tabyard"]["expiresAt"])
    await until(lambda: datetime.now(UTC) > deadline)
    async with server.start().http() as http:
        ended = await read(http, session)
    assert (ended["releaseReason"], ended["duration"] <= 3100) == ("timeout", True)


async def test_commands_keep_a_session_from_inactivity_but_its_pages_do_not(http):
    session = await create(http, inactivityTimeout=3000, tabyard=SHELL)
    async with wire(session["websocketUrl"]) as client:

        async def outlived_its_limit():
            await client.evaluate("0")
            return (await read(http, session))["duration"] > 4000

        await until(outlived_its_limit)
        await client.call("Runtime.enable", session=client.page)
        await client.evaluate("setInterval(() => console.log('busy'), 50)")
        assert (await client.goodbye()).reason == "The session ended: inactivity_timeout."


async def test_a_session_past_its_memory_limit_ends_alone(start_server):
    async with start_server(session_memory_mb=600, warm=0).http() as http:
        greedy, modest = await create(http), await create(http, tabyard=SHELL)
        async with wire(greedy["websocketUrl"]) as client:
            await client.start("self.hoard = Array.from({length: 14}, () => new Uint8Array(5e7).fill(1)); 0")
            ended = await reaches(http, greedy, "failed")
        assert "memory limit of 600 MB" in ended["tabyard"]["releaseDetail"]
        async with wire(modest["websocketUrl"]) as client:
            assert await client.evaluate("1 + 1") == 2
