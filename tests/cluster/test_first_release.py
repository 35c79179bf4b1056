"""A cluster in mid-upgrade: a gateway and a node of release 0.1.0, and one of each of this release."""

import asyncio
import json
import sys
from types import SimpleNamespace

import pytest
from sqlalchemy import update
from websockets.exceptions import ConnectionClosed

from tabyard.store.database import Database
from tabyard.store.tables.cluster import nodes
from tests.support import browsers, credentials
from tests.support.cluster import CLUSTER_SECRET, clustered
from tests.support.sessions import act, create, problem, read, release
from tests.support.tools import SIGN_IN, ToolClient, add_login
from tests.support.viewer import view_socket
from tests.support.waiting import until
from tests.support.wire import wire

SHELL = {"kind": "shell"}
SERVE = (sys.executable, "-c", "from tabyard.cli.main import main; main()", "serve")


@pytest.fixture(scope="module")
async def mixed(postgres, first_release_variables, tmp_path_factory):
    url = postgres.new_database()
    with clustered(tmp_path_factory.mktemp("cluster"), url) as cluster:

        def old(role):
            return cluster.member(role, command=SERVE, env=first_release_variables)

        old_gateway, old_node = cluster.start(old("gateway"), old("node"))
        async with old_gateway.http() as http:
            # It is used before the migration, so that both processes hold prepared statements across it.
            browser = await browsers.make(http)
            async with wire(browser["cdp_url"]) as client:
                new_gateway, new_node = await asyncio.to_thread(cluster.start, "gateway", "node")
                await client.call("Browser.getVersion")
            await release(http, browser)

        async with Database.open(url) as database:

            async def offer(*chosen):
                """Only these nodes are given sessions."""
                for node in (old_node, new_node):
                    change = update(nodes).values(kinds="headless shell" if node in chosen else "")
                    assert await database.rows(change.where(nodes.c.url == node.url).returning(nodes.c.id))

            yield SimpleNamespace(
                old=old,
                offer=offer,
                gateways={"old": old_gateway, "new": new_gateway},
                nodes={"old": old_node, "new": new_node},
            )
        for member in (old_gateway, old_node, new_gateway, new_node):
            assert "Traceback" not in member.log(), member.log()


@pytest.fixture(params=[("new", "old"), ("old", "new")], ids=["old node", "old gateway"])
async def pair(request, mixed):
    gateway, node = request.param
    await mixed.offer(mixed.nodes[node])
    async with mixed.gateways[gateway].http() as http:
        yield http, mixed.nodes[node], mixed.nodes[gateway]
        await http.post("/v1/sessions/release")
        await browsers.stop_all(http)


async def test_tools_files_credentials_and_the_live_view(pair, site):
    http, *_ = pair
    login = await credentials.store(http, site.origin())
    tools, session = ToolClient(http), await create(http, tabyard=SHELL | {"credentialIds": [login]})

    async def do(*actions):
        return await tools.session("act", session["id"], actions=actions)

    await do({"type": "navigate", "url": add_login(site)})
    assert "Email" in (await tools.session("snapshot", session["id"]))["snapshot"]["tree"]
    assert (await do(*SIGN_IN))["success"]
    assert "Welcome, Ada" in str(await tools.session("read", session["id"]))
    assert not (await do({"type": "click", "selector": "#none", "timeout": 0}))["success"]

    shot = {"name": "browser_session", "arguments": {"operation": "screenshot", "session_id": session["id"]}}
    over_mcp = await http.post(
        "/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": shot}
    )
    assert over_mcp.json()["result"]["content"][-1]["type"] == "image", over_mcp.text

    changed = await http.patch(f"/v1/credentials/{login}", json={"value": {"password": "changed-since"}})
    assert changed.is_success, changed.text
    form = {"type": "navigate", "url": site.add("/form", credentials.FORM + "<input type=file>")}
    await http.post(f"/v1/sessions/{session['id']}/files", files={"file": ("a.txt", b"text")})
    upload = {"type": "upload", "selector": "[type=file]", "files": ["/files/a.txt"]}
    assert (await do(form, upload, credentials.typing(login), {"type": "click", "selector": "#go"}))[
        "success"
    ]
    await until(lambda: {"pass": "changed-since"} in credentials.posted(site))
    (await http.delete(f"/v1/credentials/{login}")).raise_for_status()

    assert (await act(http, session, "computer", action="click_mouse", coordinates=[5, 5], screenshot=True))[
        "base64_image"
    ]
    async with view_socket(session["debugUrl"]) as socket:
        assert await socket.frame()
    assert (await tools.session("handoff", session["id"], reason="Help"))["handoffUrl"]
    assert (await tools.refusal(operation="act", session_id=session["id"], actions=[form]))[
        1
    ] == "HANDOFF_PENDING"

    scraped = (await http.post("/v1/scrape", json={"url": form["url"], "screenshot": True})).json()
    assert scraped["metadata"]["title"] == "Sign in"
    assert (await http.get(scraped["screenshot"]["url"])).content.startswith(b"\x89PNG")


async def test_changes_sleep_and_rotation(pair, site):
    http, *_ = pair
    browser, tools = await browsers.make(http, name="mixed"), ToolClient(http)
    assert (await http.post("/v1/browsers", json=SHELL | {"name": "mixed"})).json()["id"] == browser["id"]

    async def opens(host):
        steps = [{"type": "navigate", "url": site.url(host=host)}]
        return (await tools.session("act", browser["id"], actions=steps))["success"]

    await browsers.change(http, browser, egress={"deny": ["b.test"]})
    project = "/v1/admin/projects/default"
    (await http.patch(project, json={"egress": {"deny": ["c.test"]}})).raise_for_status()
    assert [await opens(host) for host in ("a.test", "b.test", "c.test")] == [True, False, False]
    (await http.patch(project, json={"egress": None})).raise_for_status()
    assert await opens("c.test")

    async with wire(browser["cdp_url"]) as client:
        assert (await browsers.sleep(http, browser))["state"] == "asleep"
        await client.call("Browser.getVersion")
        assert (await browsers.look(http, browser))["state"] == "awake"
        proxy = {"url": "http://me:%FF@127.0.0.1:1"}
        assert (await browsers.change(http, browser, proxy=proxy))["proxy"]["username"] == "me"
        await http.post(browsers.path(browser, "rotate-url"))
        with pytest.raises(ConnectionClosed):
            await client.call("Browser.getVersion")


async def test_a_session_resumes_and_forks_on_the_other_release(pair, mixed, site, connect):
    http, node, other = pair
    context = {"localStorage": {site.origin(): {"half": "\ud800"}}}
    session = (
        await http.post("/v1/sessions", content=json.dumps({"sessionContext": context, "tabyard": SHELL}))
    ).json()
    page = await connect(session["websocketUrl"])
    await page.goto(site.url())
    await page.evaluate("document.cookie = 'a=1'")
    [fork] = (await act(http, session, "fork"))["sessions"]
    assert "\\ud800" in (await http.get(f"/v1/sessions/{fork['id']}/context")).text
    await release(http, fork)

    for now, before in ((other, node), (node, other)):
        await act(http, session, "hibernate")
        await mixed.offer(now)
        page = await connect(session["websocketUrl"])
        await page.wait_for_url(site.url())
        assert await page.evaluate("[document.cookie, localStorage.half.charCodeAt()]") == ["a=1", 0xD800]
        await until(lambda: (len(now.chromes()), before.chromes()) == (1, []))  # noqa: B023

    await release(http, session)
    assert (await read(http, session))["status"] == "released"
    assert problem(await http.post(f"/v1/sessions/{session['id']}/resume"))[:2] == (409, "session_ended")
    unknown = await http.post("/v1/sessions", json={"tabyard": SHELL | {"credentialIds": [session["id"]]}})
    assert problem(unknown)[0] in (400, 404)


async def test_a_new_gateway_prefers_the_new_node(mixed):
    await mixed.offer(*mixed.nodes.values())
    async with mixed.gateways["new"].http() as http:
        for _ in range(3):
            await create(http, tabyard=SHELL)
        await until(lambda: [len(node.chromes()) for node in mixed.nodes.values()] == [0, 3])
        await http.post("/v1/sessions/release")


async def test_an_unknown_call_is_told_from_an_unknown_session(mixed):
    """Gateways tell them apart by this field."""
    async with mixed.nodes["old"].http(None) as http:
        for path in ("/node/made_up", "/node/run/refresh_rules"):
            answer = await http.post(path, headers={"Authorization": f"Bearer {CLUSTER_SECRET}"})
            assert answer.status_code == 404 and "retry_after" not in answer.json()


def test_the_first_release_does_not_start_on_the_upgraded_database(mixed):
    with pytest.raises(RuntimeError, match="newer"):
        mixed.old("gateway").start()
