"""The network as a real browser meets it, under both kinds of isolation."""

import asyncio
import hashlib
import random
import socket

import pytest
from playwright.async_api import Error as BrowserError
from websockets.asyncio.server import serve

from tabyard.browser.programs import find_program
from tabyard.core.settings import Settings
from tabyard.core.spec import Kind
from tests.support.network import Listener, refusing_port
from tests.support.server import running
from tests.support.site import Reply
from tests.support.waiting import PATIENCE, until

OPEN_SOCKET = """url => new Promise(done => {
    const socket = new WebSocket(url);
    socket.onopen = () => socket.send("echo");
    socket.onmessage = event => done(event.data);
    socket.onerror = () => done("failed");
})"""
# A browser that is free to send does so at once, and goes on gathering for much longer.
GATHER = """async ([host, port]) => {
    window.peer = new RTCPeerConnection({iceServers: [{urls: `stun:${host}:${port}`}]});
    peer.createDataChannel("data");
    const gathered = new Promise(done => {
        peer.onicecandidate = event => event.candidate || done();
        setTimeout(done, 2000);
    });
    await peer.setLocalDescription();
    await gathered;
}"""


@pytest.fixture(scope="module", params=["namespace", "process"])
def confined(request, tmp_path_factory):
    resolve = "*.test=127.0.0.1 inside.test=127.0.0.2"
    with running(
        tmp_path_factory.mktemp("server"), isolation=request.param, resolve=resolve, warm=0
    ) as server:
        yield server


@pytest.fixture(scope="module")
async def context(confined, playwright):
    async with confined.steel() as steel:
        session = await steel.sessions.create()
    browser = await playwright.chromium.connect_over_cdp(session.websocket_url)
    yield browser.contexts[0]
    await browser.close()


@pytest.fixture
async def page(context):
    async with await context.new_page() as page:
        yield page


@pytest.fixture
def closed():
    """A forbidden address that notices even a connection that says nothing."""
    with Listener("127.0.0.2") as listener:
        yield listener


@pytest.fixture
def stun():
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.setblocking(False)
        yield listener


@pytest.mark.parametrize("host", ["a.test", "127.0.0.1", "localhost", "app.localhost"])
async def test_an_allowed_address_loads_under_any_name(page, site, host):
    await page.goto(site.url(host=host))
    assert await page.title() == "Home"
    assert site.seen("/")[0].headers["Host"] == f"{host}:{site.port}"


@pytest.mark.parametrize("host", ["127.0.0.2", "inside.test", "0x7f000002", "[::ffff:127.0.0.2]"])
async def test_a_blocked_page_says_why_and_names_the_flag(page, forbidden, host):
    response = await page.goto(forbidden.url(host=host))
    assert response.status == 403
    text = await page.inner_text("body")
    assert "127.0.0.2 is a loopback address" in text
    assert "--allow-private 127.0.0.2/32" in text
    assert not forbidden.requests


async def test_a_redirect_to_a_forbidden_address_is_blocked(page, site, forbidden):
    url = site.add("/hop", Reply("", 302, {"Location": forbidden.url(host="inside.test")}))
    assert (await page.goto(url)).status == 403
    assert not forbidden.requests


async def test_subresources_and_workers_cannot_reach_a_forbidden_address(page, site, closed):
    target = f"http://inside.test:{closed.port}"
    site.add(
        "/worker.js",
        Reply(
            f"fetch('{target}/worker', {{mode: 'no-cors'}}).finally(() => postMessage('done'))",
            headers={"Content-Type": "text/javascript"},
        ),
    )
    markup = f"<img src={target}/i><script src={target}/s></script><iframe src={target}/f></iframe>"
    await page.goto(site.add("/page", markup))
    await page.evaluate("new Promise(done => new Worker('/worker.js').onmessage = () => done())")
    assert await page.frames[1].title() == "Blocked by Tabyard"
    assert not closed.was_dialled()


async def test_websockets_work_except_to_a_forbidden_address(page, site, closed):
    async def echo(connection):
        await connection.send(await connection.recv())

    await page.goto(site.url())
    async with serve(echo, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        assert await page.evaluate(OPEN_SOCKET, f"ws://b.test:{port}") == "echo"
    assert await page.evaluate(OPEN_SOCKET, f"ws://inside.test:{closed.port}") == "failed"
    assert not closed.was_dialled()


async def test_blocked_https_is_a_network_error_and_the_log_says_why(page, confined, closed):
    with pytest.raises(BrowserError, match="net::ERR_"):
        await page.goto(f"https://inside.test:{closed.port}/")
    await until(lambda: f"inside.test:{closed.port} is blocked" in confined.log(), "the log line")
    assert not closed.was_dialled()


async def test_a_closed_port_is_refused_on_an_allowed_address(page, mining_pool):
    assert (await page.goto(f"http://a.test:{mining_pool.port}/")).status == 403
    assert "mining pools" in await page.inner_text("body")
    assert not mining_pool.was_dialled()


async def test_an_unreachable_site_is_a_network_error(page):
    with refusing_port() as port, pytest.raises(BrowserError, match="net::ERR_"):
        await page.goto(f"http://a.test:{port}/")


async def test_a_large_body_arrives_whole(page, site):
    data = random.Random(1).randbytes(20_000_000)
    site.add("/large", Reply(data))
    await page.goto(site.url(host="localhost"))
    digest = await page.evaluate("""async () => {
        const body = await (await fetch("/large")).arrayBuffer();
        return [...new Uint8Array(await crypto.subtle.digest("SHA-256", body))];
    }""")
    assert bytes(digest) == hashlib.sha256(data).digest()


async def test_webrtc_sends_no_udp_past_the_relay(page, site, stun):
    await page.goto(site.url())
    await page.evaluate(GATHER, stun.getsockname())
    with pytest.raises(BlockingIOError):
        stun.recv(1)


async def test_an_unconfined_browser_does_send_that_udp(playwright, site, stun):
    program = find_program(Kind.HEADLESS, Settings())
    only_our_site = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    async with await playwright.chromium.launch(executable_path=program, args=only_our_site) as browser:
        page = await browser.new_page()
        await page.goto(site.url(host="127.0.0.1"))
        await page.evaluate(GATHER, stun.getsockname())
        assert await asyncio.wait_for(asyncio.get_running_loop().sock_recv(stun, 1), PATIENCE)
