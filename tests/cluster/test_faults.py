"""Two gateways and two nodes, which are killed, cut off and drained."""

import asyncio
import contextlib
import signal

import pytest
from websockets.exceptions import ConnectionClosed

from tests.support import browsers
from tests.support.cluster import clustered
from tests.support.postgres import running_postgres
from tests.support.sessions import act, create, moves, problem, reaches, read, release
from tests.support.site import Reply
from tests.support.waiting import PATIENCE, until
from tests.support.wire import refusal, wire

SHELL = {"tabyard": {"kind": "shell"}}


def through(gateway, url):
    return gateway.connect_url + "?" + url.partition("?")[2]


@contextlib.asynccontextmanager
async def severable(port):
    """A way to a loopback port. Clearing the yielded event stops its bytes, as a cut cable does."""
    flowing, pipes = asyncio.Event(), set()
    flowing.set()

    async def carry(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError):
            while data := await reader.read(65536):
                await flowing.wait()
                writer.write(data)

    async def join(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        pipes.update(
            asyncio.create_task(carry(*ends)) for ends in ((reader, far_writer), (far_reader, writer))
        )

    server = await asyncio.start_server(join, "127.0.0.1", 0)
    try:
        yield server.sockets[0].getsockname()[1], flowing
    finally:
        server.close()
        for pipe in pipes:
            pipe.cancel()


async def test_limits_names_and_revocation_hold_across_gateways(postgres, tmp_path):
    with clustered(tmp_path, postgres.new_database(), slots=2, max_sessions=5) as cluster:
        one, two, *nodes = cluster.start("gateway", "gateway", "node", "node")  # On an empty database.
        async with one.http() as first, two.http() as second:
            both = (first, second)
            named = await asyncio.gather(
                *(http.post("/v1/browsers", json={"name": "n", "kind": "shell"}) for http in both)
            )
            assert sorted(answer.status_code for answer in named) == [200, 201]
            once = {"json": {"kind": "shell"}, "headers": {"Idempotency-Key": "k"}}
            assert (
                len(
                    {
                        each.json()["id"]
                        for each in await asyncio.gather(
                            *(http.post("/v1/browsers", **once) for http in both)
                        )
                    }
                )
                == 1
            )
            raced = await asyncio.gather(*(http.post("/v1/sessions", json=SHELL) for http in both * 3))
            assert (
                sorted(problem(answer)[:2] for answer in raced)
                == [(201, None)] * 2 + [(503, "no_capacity")] * 4
            )
            assert [len(node.chromes()) for node in nodes] == [2, 2]
            await first.post("/v1/sessions/release")
            await first.patch("/v1/admin/organisations/default", json={"limits": {"max_sessions": 3}})
            raced = await asyncio.gather(*(http.post("/v1/sessions", json=SHELL) for http in both * 3))
            assert sorted(answer.status_code for answer in raced) == [201] + [429] * 5

            browser = named[0].json()
            await act(first, browser, "hibernate")
            resumed = await asyncio.gather(
                *(http.post(f"/v1/sessions/{browser['id']}/resume") for http in both * 2)
            )
            assert [answer.json()["status"] for answer in resumed] == ["live"] * 4
            await until(lambda: sum(len(node.chromes()) for node in nodes) == 3)

            leaked = (await first.post("/v1/admin/keys", json={"name": "leaked"})).json()
            async with two.http(leaked["key"]) as by_leaked:
                address = (await by_leaked.get(browsers.path(browser))).json()["cdp_url"]
            async with wire(address) as by_link:
                await first.delete(f"/v1/admin/keys/{leaked['id']}?withdraw_links=true")
                assert await refusal(address) == (401, "invalid_link")
                assert (await by_link.goodbye()).reason == "This link was withdrawn."

            key = (await first.post("/v1/admin/keys", json={"name": "brief"})).json()
            async with (
                wire(f"{two.connect_url}?sessionId={browser['id']}&apiKey={key['key']}") as by_key,
                wire(through(two, browser["cdp_url"])) as by_token,
            ):
                await first.delete(f"/v1/admin/keys/{key['id']}")
                assert (await second.get("/v1/me", headers={"steel-api-key": key["key"]})).status_code == 401
                await first.post(browsers.path(browser, "rotate-url"))
                for client in (by_token, by_key):
                    with pytest.raises(ConnectionClosed):
                        async with asyncio.timeout(PATIENCE):
                            while True:
                                await client.call("Browser.getVersion")

            limited = {"steel-api-key": await one.new_key()}
            await first.patch("/v1/admin/organisations/default", json={"limits": {"rate_limit": 3}})
            assert [(await http.get("/v1/me", headers=limited)).status_code for http in both * 2] == [
                200,
                200,
                200,
                429,
            ]
        assert not any("Traceback" in member.log() for member in cluster.members)


async def test_sessions_outlast_a_gateway_a_drain_and_a_killed_node(postgres, tmp_path, connect, site):
    with clustered(tmp_path, postgres.new_database()) as cluster:
        one, two, old = cluster.start("gateway", "gateway", "node")
        async with one.http() as first, two.http() as http:
            plain, sturdy = await create(first, **SHELL), await browsers.make(first)
            urls = [through(two, url) for url in (plain["websocketUrl"], sturdy["cdp_url"])]
            for url in (plain["websocketUrl"], sturdy["cdp_url"]):
                page = await connect(url)
                await page.goto(site.url())
                await page.evaluate("document.cookie = 'who=me'; self.unsent = 'draft'")
            one.stop(signal.SIGKILL)
            assert [await (await connect(url)).evaluate("unsent") for url in urls] == ["draft"] * 2

            (new,) = cluster.start("node")
            old.stop()
            for url in urls:
                page = await connect(url)
                await page.wait_for_url(site.url())
                assert await page.evaluate("document.cookie") == "who=me"
            assert len(new.chromes()) == 2

            cluster.start("node")
            new.stop(signal.SIGKILL)
            assert (await create(http, **SHELL))[
                "status"
            ] == "live"  # Its row is still there, and is passed over.
            assert (await reaches(http, plain, "failed"))["releaseReason"] == "node_lost"
            moved = await moves(http, plain)  # The killed node may not have stored its last.
            assert (moved[:2], moved[-1]) == (["awake", "hibernated"], "ended")
            assert (await browsers.becomes(http, sturdy, "hibernated"))["recovered_at"]
            page = await connect(urls[1])
            await page.wait_for_url(site.url())
            assert await page.evaluate("document.cookie") == "who=me"


async def test_a_node_that_is_cut_off_never_runs_a_second_copy(postgres, tmp_path, connect, site):
    url = postgres.new_database()
    ticking = "<script>const copy = Math.random(); setInterval(() => fetch('/tick?' + copy), 50)</script>"
    site.add("/tick", Reply(status=204))
    async with severable(postgres.port) as (port, cable):
        with clustered(tmp_path, url) as cluster:
            remote = cluster.member("node", database_url=url.replace(str(postgres.port), str(port)))
            gateway, node = await asyncio.to_thread(cluster.start, "gateway", remote)
            try:
                async with gateway.http() as http:
                    browser = await browsers.make(http)
                    page = await connect(browser["cdp_url"])
                    await page.goto(site.add("/ticking", ticking))
                    await act(http, browser, "hibernate")
                    await act(http, browser, "resume")
                    await asyncio.to_thread(cluster.start, "node")
                    await until(lambda: site.seen("/tick"))
                    cable.clear()
                    await browsers.becomes(http, browser, "hibernated")
                    before = len(site.seen("/tick"))
                    await act(http, browser, "resume")
                    await until(lambda: site.seen("/tick")[before:], "the second node's copy")
                    cable.set()
                    await until(
                        lambda: node.log().count("node joined") == 2 and not node.chromes(),
                        "the node to rejoin",
                    )
                    assert len({tick.query for tick in site.seen("/tick")[before:]}) == 1
                    assert (await read(http, browser))["status"] == "live"
            finally:
                cable.set()
                await asyncio.to_thread(node.stop)


async def test_an_outage_of_the_database_or_the_blobs_loses_nothing(tmp_path):
    with running_postgres() as postgres, clustered(tmp_path, postgres.new_database()) as cluster:
        gateway, node = cluster.start("gateway", "node")
        async with gateway.http() as http:
            session = await create(http, **SHELL)
            async with wire(session["websocketUrl"]) as client:
                postgres.stop()
                refused = await http.get("/v1/sessions")
                assert (problem(refused)[:2], refused.json()["retryable"]) == (
                    (503, "store_unavailable"),
                    True,
                )
                await client.call("Browser.getVersion")
                await until(lambda: "browsers frozen" in node.log(), "the node's lease to run out")
                waiting = asyncio.create_task(client.call("Browser.getVersion"))
                await asyncio.to_thread(postgres.start)
                await waiting

            async def is_back():
                return (await http.post(f"/v1/sessions/{session['id']}/hibernate")).is_success

            await until(is_back)
            await act(http, session, "resume")
            blobs = tmp_path / "blobs" / "sessions"
            blobs.rename(tmp_path / "away")
            blobs.touch()  # Nothing can be written under a file.
            assert problem(await http.post(f"/v1/sessions/{session['id']}/hibernate"))[:2] == (
                503,
                "store_unavailable",
            )
            assert (await read(http, session))["status"] == "live"
            await release(http, session)
