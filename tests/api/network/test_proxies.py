import contextlib
import os

import psutil
import pytest
from playwright.async_api import Error
from websockets.asyncio.server import serve

from tests.api.network.conftest import MANAGED_PASSWORD
from tests.support import browsers, proxies
from tests.support.network import refusing_port
from tests.support.sessions import act, create, problem, read, release
from tests.support.site import Reply, Site
from tests.support.waiting import until

SHELL = {"kind": "shell"}


@pytest.fixture(params=["http", "https", "socks5"])
def proxy_url(request, squid):
    if request.param == "socks5":
        with proxies.socks() as url:
            yield url
    else:
        port = squid.port if request.param == "http" else squid.tls_port
        yield proxies.proxy_url(request.param, port, "awkward")


async def echo(connection):
    async for message in connection:
        await connection.send(message)


async def test_everything_goes_through_the_proxy(
    proxied, unresolving, proxy_url, connect, site, secure_site, authority
):
    trusted = [authority.cert_pem.bytes().decode()]
    # Only the relay knows the proxy's protocol, so full Chrome is tried with one of them.
    kind = "headless" if proxy_url.startswith("http:") else "shell"
    session = await create(proxied, proxyUrl=proxy_url, caCertificates=trusted, tabyard={"kind": kind})
    page = await connect(session["websocketUrl"])
    await page.route("**/*", lambda route: route.continue_())
    await page.goto(secure_site.url())
    assert await page.title() == "Home"
    site.add(
        "/w.js",
        Reply("fetch('/').then((r) => postMessage(r.status))", headers={"Content-Type": "text/javascript"}),
    )
    site.add("/file", Reply("1,2", headers={"Content-Disposition": "attachment; filename=a.csv"}))
    await page.goto(site.add("/page", "<a href=/file>Get</a>"))
    assert (
        await page.evaluate("new Promise((done) => (new Worker('/w.js').onmessage = (e) => done(e.data)))")
        == 200
    )
    async with serve(echo, "127.0.0.1", 0) as sockets:
        talk = """(url) => new Promise((done, fail) => { const s = new WebSocket(url);
            s.onopen = () => s.send("hi"); s.onerror = fail;
            s.onmessage = (e) => { s.close(); done(e.data) } })"""
        assert await page.evaluate(talk, f"ws://b.test:{sockets.sockets[0].getsockname()[1]}") == "hi"
    await page.click("a")
    files = f"/v1/sessions/{session['id']}/files"

    async def downloaded():
        return (await proxied.get(f"{files}/a.csv")).text == "1,2"

    await until(downloaded)
    fetched = await proxied.post(files, files={"file": (None, secure_site.add("/b.txt", "fetched"))})
    assert fetched.json()["size"] == 7

    shown = [(await proxied.get(f"/v1/{face}/{session['id']}")).text for face in ("sessions", "browsers")]
    assert '"username":"awkward"' in shown[1] and '"proxySource":"external"' in shown[0]
    kept = [*map(str.encode, shown), unresolving.log().encode()]
    for process in unresolving.descendants():
        with contextlib.suppress(psutil.Error):
            kept.append(repr((process.cmdline(), process.environ())).encode())
    for path in unresolving.data_dir.rglob("*"):
        with contextlib.suppress(OSError):
            kept.append(path.read_bytes() if path.is_file() else b"")
    for secret in (b"p@ss", b"p%40ss", b"cEBzc"):  # The last is base64.
        assert not any(secret in each for each in kept)


@pytest.mark.parametrize("user", ["plain", "wide"])
async def test_passwords_reach_the_proxy_as_meant(proxied, squid, site, user):
    with proxies.socks(user) as socks:
        for url in (squid.url(user), socks):
            scraped = await proxied.post("/v1/scrape", json={"url": site.url(), "proxyUrl": url})
            assert scraped.json()["metadata"]["title"] == "Home"


async def test_a_failed_proxy_says_why_and_never_falls_back(
    proxied, unresolving, squid, connect, site, secure_site
):
    with refusing_port() as dead, proxies.socks() as socks:
        for url, why in (
            (
                squid.url("plain", "wrong-password"),
                f"127.0.0.1:{squid.port} gave no tunnel to 127.0.0.1:{site.port}: it answered 407",
            ),
            (socks.replace("awkward:", "other:"), "refused the user name and password"),
            (f"http://127.0.0.1:{dead}", "connection refused"),
            (f"https://127.0.0.1:{squid.tls_port}", "certificate is not trusted"),
        ):
            session = await create(proxied, proxyUrl=url, tabyard=SHELL)
            page = await connect(session["websocketUrl"])
            answer = await page.goto(site.url(host="127.0.0.1"))
            body = await answer.json()
            assert (answer.status, body["code"], why in body["message"]) == (502, "proxy_failed", True), body
            with pytest.raises(Error, match="ERR_CONNECTION"):
                await page.goto(secure_site.url(host="127.0.0.1"))
            assert why in unresolving.log()
        quick = await proxied.post(
            "/v1/scrape", json={"url": secure_site.url(), "proxyUrl": f"socks5://127.0.0.1:{dead}"}
        )
    assert problem(quick)[:2] == (502, "proxy_failed")
    assert (site.requests, secure_site.requests, "wrong-password" in unresolving.log()) == ([], [], False)


async def test_a_proxy_that_browsers_may_not_reach_is_refused(http):
    for body, expected in (
        ({"proxyUrl": "http://me:hunter2@127.0.0.2:3128"}, (400, "invalid_proxy", "proxyUrl")),
        ({"proxyUrl": "http://me:hunter2@127.0.0.1:25"}, (400, "invalid_proxy", "proxyUrl")),
        ({"useProxy": {"server": "hunter2"}}, (400, "invalid_proxy", "useProxy.server")),
        ({"useProxy": True}, (400, "not_available", "useProxy")),
        ({"useProxy": {"type": "fixed"}}, (400, "not_available", "useProxy.type")),
        (
            {"useProxy": True, "proxyUrl": "http://me:hunter2@127.0.0.1:1"},
            (400, "invalid_request", "useProxy"),
        ),
    ):
        answer = await http.post("/v1/sessions", json=body)
        assert (problem(answer), "hunter2" in answer.text) == (expected, False)


async def test_a_live_change_ends_old_connections_and_keeps_the_page(proxied, squid, connect, site):
    def through(user):
        return {"url": squid.url(user), "ports": "all"}

    def users():
        return {user for user, _, _ in squid.tunnels(site.port)}

    browser = await browsers.make(proxied, proxy=through("plain"))
    page = await connect(browser["cdp_url"])
    await page.goto(site.url())
    await page.evaluate("self.unsent = 'draft'")
    status = "fetch('/', {cache: 'no-store'}).then((answer) => answer.status)"
    changed = await browsers.change(proxied, browser, proxy=through("awkward"))
    assert changed["proxy"] == {
        "url": f"http://127.0.0.1:{squid.port}",
        "username": "awkward",
        "ports": "all",
        "managed": False,
    }
    await until(lambda: users() == {"plain"}, "the old tunnel to close")
    assert await page.evaluate(status) == 200
    await browsers.change(proxied, browser, proxy={"url": squid.url()})  # It carries only ports 80 and 443.
    await until(lambda: users() == {"plain", "awkward"})
    assert await page.evaluate(status) == 403
    assert (await browsers.change(proxied, browser, proxy=None))["proxy"] is None
    assert (await page.evaluate(status), await page.evaluate("unsent")) == (403, "draft")
    await proxied.delete(browsers.path(browser))


async def test_hibernation_and_forks_keep_the_route_and_the_count(proxied, squid, connect, site):
    site.add("/big", Reply(os.urandom(3_000_000), headers={"Content-Type": "application/octet-stream"}))
    session = await create(proxied, proxyUrl=squid.url(), tabyard=SHELL | {"egress": {"deny": ["b.test"]}})
    transfer = """fetch('/big', {method: 'POST', body: new Uint8Array(1e6)})
        .then((answer) => answer.arrayBuffer()).then((body) => body.byteLength)"""
    for _ in range(2):
        page = await connect(session["websocketUrl"])
        await page.goto(site.url())
        assert await page.evaluate(transfer) == 3_000_000
        assert (await page.goto(site.url(host="b.test"))).status == 403
        await act(proxied, session, "hibernate")
    counted = (await read(proxied, session))["proxyBytesUsed"]
    usage = (await browsers.look(proxied, session))["usage"]
    assert usage["proxy_bytes"] == usage["egress_bytes"] == counted > 8_000_000
    await until(
        lambda: abs(sum(size for *_, size in squid.tunnels(site.port)) / counted - 1) < 0.02, "Squid to agree"
    )

    (fork,) = (await act(proxied, session, "fork"))["sessions"]
    page = await connect(fork["websocketUrl"])
    assert [(await page.goto(site.url(host=host))).status for host in ("a.test", "b.test")] == [200, 403]
    await release(proxied, session)


async def test_the_managed_proxy_waits_to_be_switched_on(proxied, unresolving, squid, connect, site):
    refused = await proxied.post("/v1/sessions", json={"useProxy": True})
    assert (problem(refused), "organisation" in refused.text) == ((400, "not_available", "useProxy"), True)
    async with unresolving.http(await unresolving.new_key(scopes=("admin",))) as admin:
        assert (
            await admin.patch("/v1/admin/organisations/default", json={"managed_proxy": True})
        ).status_code == 403
    assert unresolving.cli("organisations", "set", "default", "--managed-proxy").returncode == 0
    async with unresolving.steel() as steel:
        session = await steel.sessions.create(use_proxy={"geolocation": {"country": "DE"}})
        await (await connect(session.websocket_url)).goto(site.url())
        await steel.sessions.release(session.id)
        assert (await steel.scrape(url=site.url(), use_proxy=True)).metadata.title == "Home"
        ended = await steel.sessions.retrieve(session.id)
    assert (ended.proxy_source, ended.proxy_bytes_used > 0) == ("steel", True)
    await until(lambda: {user for user, _, _ in squid.tunnels(site.port)} == {"managed-de", "managed-us"})
    failed = await proxied.post(
        "/v1/scrape", json={"url": site.url(), "useProxy": {"geolocation": {"country": "FR"}}}
    )
    assert (problem(failed)[1], str(squid.port) in failed.text) == ("proxy_failed", False)
    assert MANAGED_PASSWORD not in unresolving.log()


async def test_the_servers_own_fetches_and_closed_addresses_follow_the_proxy(proxied, squid, site):
    site.add("/robots.txt", "User-agent: *\nDisallow: /private")
    browser = await browsers.make(proxied, proxy={"url": squid.url(), "ports": "all"})
    with Site(address="127.0.0.2") as forbidden:
        for url, code in (
            (site.url("/private"), "robots_disallowed"),
            (forbidden.url(host="127.0.0.2"), "address_blocked"),
        ):
            call = {
                "operation": "act",
                "session_id": browser["id"],
                "actions": [{"type": "navigate", "url": url}],
            }
            assert code in (await proxied.post("/api/v1/tools/browser_session", json=call)).text.lower()
    assert (len(site.seen("/robots.txt")), forbidden.requests) == (1, [])
    await proxied.delete(browsers.path(browser))
