"""One suite for a machine's own steward, and for one that is reached through a gateway over TLS."""

import json
import ssl

import httpx2
import pytest
from websockets.exceptions import ConnectionClosed

from tests.support import browsers
from tests.support.cluster import CLUSTER_SECRET, clustered
from tests.support.sessions import act, create, moves, problem, reaches, read, release, timeline
from tests.support.tools import SIGN_IN, ToolClient, add_login
from tests.support.viewer import view_socket
from tests.support.wire import wire

SHELL = {"kind": "shell"}


@pytest.fixture(scope="module")
def secured(postgres, authority, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    authority.cert_pem.write_to_path(folder / "authority.pem")
    authority.issue_cert("node.test").private_key_and_cert_chain_pem.write_to_path(folder / "node.pem")
    with clustered(folder, postgres.new_database(), cluster_ca=folder / "authority.pem") as cluster:
        yield cluster.start("gateway", cluster.member("node", tls_cert=folder / "node.pem"))


@pytest.fixture(params=["local", "remote"])
async def http(request):
    server = (
        request.getfixturevalue("shared_server")
        if request.param == "local"
        else request.getfixturevalue("secured")[0]
    )
    async with server.http() as http:
        yield http
        await browsers.stop_all(http)


async def test_state_outlasts_hibernation_and_forks(http, connect, site):
    context = {"localStorage": {site.origin(): {"half": "\ud800", "\udc00": "key"}}}
    half = json.dumps({"sessionContext": context, "tabyard": SHELL})
    session = (await http.post("/v1/sessions", content=half)).raise_for_status().json()
    page = await connect(session["websocketUrl"])
    await page.goto(site.url())
    assert len(await page.evaluate("'x'.repeat(5e6)")) == 5e6
    await page.evaluate("document.cookie = 'a=1'")
    assert (await act(http, session, "hibernate"))["tabyard"]["egressBytes"] > 0
    for each in (*(await act(http, session, "fork"))["sessions"], session):
        page = await connect(each["websocketUrl"])
        await page.wait_for_url(site.url())
        assert await page.evaluate("[document.cookie, localStorage.half.charCodeAt()]") == ["a=1", 0xD800]
        assert await page.evaluate("localStorage['\\udc00']") == "key"
    assert "\\ud800" in (await http.get(f"/v1/sessions/{session['id']}/context")).text
    await release(http, session)
    assert await moves(http, session) == ["awake", "hibernated", "awake", "ended"]
    assert problem(await http.post(f"/v1/sessions/{session['id']}/resume"))[:2] == (409, "session_ended")


async def test_tools_files_and_the_live_view(http, site):
    tools, session = ToolClient(http), await create(http, tabyard=SHELL)
    await tools.session("act", session["id"], actions=[{"type": "navigate", "url": add_login(site)}])
    await tools.session("snapshot", session["id"])
    assert (await tools.session("act", session["id"], actions=SIGN_IN))["success"]
    assert "Welcome, Ada" in str(await tools.session("read", session["id"]))
    await http.post(f"/v1/sessions/{session['id']}/files", files={"file": ("a.txt", b"text")})
    form = site.add("/form", "<input type=file>")
    steps = [
        {"type": "navigate", "url": form},
        {"type": "upload", "selector": "input", "files": ["/files/a.txt"]},
    ]
    assert (await tools.session("act", session["id"], actions=steps))["success"]
    assert (await act(http, session, "computer", action="take_screenshot"))["base64_image"]
    calls = [each["tool"]["operation"] for each in await timeline(http, session, kind="tool")]
    assert calls == ["act", "snapshot", "act", "read", "act", "take_screenshot"]
    async with view_socket(session["debugUrl"]) as socket:
        assert await socket.frame()
    scraped = (await http.post("/v1/scrape", json={"url": site.url(), "screenshot": True})).json()
    assert (await http.get(scraped["screenshot"]["url"])).content.startswith(b"\x89PNG")


async def test_a_nodes_log_names_the_session_project_and_tool(secured):
    gateway, node = secured
    async with gateway.http() as http:
        session = await ToolClient(http).session("open", name="logged")
        await browsers.stop_all(http)
    subject = {f"session={session['sessionId']}", "project=default", "tool=browser_session"}
    assert any(subject <= set(line.split()) for line in node.log().splitlines() if "session started" in line)


async def test_sleep_changes_rotation_and_deadlines(http):
    browser = await browsers.make(http, name="contract")
    async with wire(browser["cdp_url"]) as client:
        await browsers.sleep(http, browser)
        await client.call("Browser.getVersion")
        assert (await browsers.look(http, browser))["state"] == "awake"
        proxy = {"url": "http://me:%FF@127.0.0.1:1"}
        assert (await browsers.change(http, browser, proxy=proxy))["proxy"]["username"] == "me"
        await http.post(browsers.path(browser, "rotate-url"))
        with pytest.raises(ConnectionClosed):
            await client.call("Browser.getVersion")
    brief = await create(http, timeout=300, tabyard=SHELL)
    assert (await reaches(http, brief, "released"))["releaseReason"] == "timeout"
    assert (await read(http, browser))["status"] == "live"


async def test_a_node_answers_only_gateways(secured, authority):
    _, node = secured
    tls = ssl.create_default_context(cadata=authority.cert_pem.bytes().decode())
    tls.check_hostname = False
    async with httpx2.AsyncClient(base_url=node.url, verify=tls, trust_env=False) as direct:
        by_key = {"steel-api-key": node.key}
        assert problem(await direct.post("/node/release", headers=by_key))[1] == "cluster_secret_refused"
        assert (await direct.get("/v1/sessions", headers=by_key)).status_code == 404
        assert "tabyard_slots 100" in (await direct.get("/metrics", headers=by_key)).text
        assert (await direct.get("/healthz")).json() == {"warm": 0}
    assert CLUSTER_SECRET not in node.log()
