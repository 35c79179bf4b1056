import asyncio
import ssl

import pytest
from websockets.asyncio.server import serve

from tests.support import browsers
from tests.support.sessions import create, problem, release, timeline
from tests.support.site import Reply

OPEN_SOCKET = """(url) => new Promise((opened) => { const socket = new WebSocket(url); socket.onopen = opened;
    self.closing = new Promise((done) => (socket.onclose = () => done(true))); self.socket = socket })"""


async def statuses(page, site, *hosts):
    return [(await page.goto(site.url(host=host))).status for host in hosts]


async def hosts_of(http, session):
    answer = (await http.get(f"/v1/sessions/{session['id']}/network")).raise_for_status().json()
    return {each["host"]: each for each in answer["hosts"]}


@pytest.fixture
async def sockets():
    async with serve(lambda connection: connection.wait_closed(), "127.0.0.1", 0) as server:
        yield lambda host: f"ws://{host}:{server.sockets[0].getsockname()[1]}"


async def test_rules_hold_and_the_log_says_why(server, http, connect, site):
    rules = {"allow": ["a.test", "*.a.test", "127.0.0.2"], "deny": [f"WWW.a.test:{site.port}"]}
    session = await create(http, tabyard={"egress": rules, "kind": "shell"})
    page = await connect(session["websocketUrl"])
    assert await statuses(page, site, "a.test", "x.a.test", "www.a.test", "b.test", "127.0.0.2") == [
        200,
        200,
        403,
        403,
        403,
    ]
    upload = await http.post(
        f"/v1/sessions/{session['id']}/files", files={"file": (None, site.url(host="c.test"))}
    )
    assert problem(upload)[:2] == (403, "host_blocked")
    for _ in ("while it runs", "and afterwards"):
        hosts = await hosts_of(http, session)
        assert {host: (each["refusedBy"], each["rule"]) for host, each in hosts.items()} == {
            "a.test": (None, None),
            "x.a.test": (None, None),
            "www.a.test": ("session", f"www.a.test:{site.port}"),
            "b.test": ("session", None),
            "c.test": ("session", None),
            "127.0.0.2": ("server", None),
        }
        assert hosts["a.test"]["bytesReceived"] > 100 and "allow rules" in hosts["b.test"]["reason"]
        await release(http, session)
    assert not any(b"x.a.test" in path.read_bytes() for path in server.data_dir.glob("tabyard.db*"))


async def test_a_change_ends_only_the_connections_that_it_forbids(http, connect, site, sockets):
    browser = await browsers.make(http, name="ruled")
    assert problem(await http.post("/v1/browsers", json={"name": "ruled", "egress": {"deny": ["*"]}})) == (
        409,
        "name_taken",
        "egress",
    )
    page = await connect(browser["cdp_url"])
    await page.goto(site.url())
    await page.evaluate(OPEN_SOCKET, sockets("c.test"))
    await page.evaluate("self.kept = socket")
    await page.evaluate(OPEN_SOCKET, sockets("b.test"))
    changed = await http.patch("/v1/sandboxes/ruled", json={"egress": {"deny": ["b.test"]}})
    assert changed.json()["egress"] == {"allow": [], "deny": ["b.test"]}
    assert (await page.evaluate("closing"), await page.evaluate("kept.readyState")) == (True, 1)
    await browsers.sleep(http, browser)
    assert (await browsers.change(http, browser, egress={"deny": ["127.0.0.0/8"]}))["state"] == "asleep"
    assert await statuses(page, site, "a.test") == [403]
    await browsers.change(http, browser, egress=None)
    assert await statuses(page, site, "b.test") == [200]
    await http.delete(browsers.path(browser))


async def test_a_session_narrows_its_projects_rules_and_cannot_widen_them(server, connect, site, sockets):
    async with server.http(await server.new_key("ruled")) as http:
        session = await create(http, tabyard={"egress": {"allow": ["a.test", "b.test"]}, "kind": "shell"})
        page = await connect(session["websocketUrl"])
        await page.goto(site.url())
        await page.evaluate(OPEN_SOCKET, sockets("b.test"))
        assert (await http.patch("/v1/admin/projects/ruled", json={"egress": None})).status_code == 403
        rules = ("projects", "rules", "-p", "ruled", "--allow", "a.test", "--allow", "c.test")
        assert "c.test" in (await asyncio.to_thread(server.cli, *rules)).stdout
        assert await page.evaluate("closing")
        assert await statuses(page, site, "a.test", "b.test", "c.test") == [200, 403, 403]
        hosts = await hosts_of(http, session)
        assert hosts["c.test"]["refusedBy"] == "session"
        closed = site.url(host="b.test")
        assert (
            problem(await http.post("/v1/sessions", json={"proxyUrl": site.origin("b.test")}))[1]
            == "invalid_proxy"
        )
        for answer in (
            await http.post("/v1/scrape", json={"url": closed}),
            await http.post("/v1/files", files={"file": (None, closed)}),
        ):
            assert (problem(answer)[:2], "project's" in answer.text) == ((403, "host_blocked"), True)
        await release(http, session)


@pytest.mark.parametrize("kind", ["headless", "shell"])
async def test_blocking_covers_frames_and_tabs_beside_a_clients_interception(http, connect, site, kind):
    parts = """<link rel=stylesheet href=/s.css><img src=/i.png>
        <audio src=/m.mp3 preload></audio><script src=/k.js></script>"""
    tracked = f"<script src=/Track/1.js?id=2></script><script src={site.url('/h.js', 'x.c.test')}></script>"
    frame = site.add("/frame", parts + tracked, "b.test")
    url = site.add("/page", f"{parts}{tracked}<iframe src={frame}></iframe><script src=/mine.js></script>")
    detailed = {"blockImages": True, "blockHosts": ["c.test"], "blockUrlPatterns": ["/track/*.js?id"]}
    for asked, expected in (
        (True, {"/Track/1.js", "/h.js"}),
        ({"blockMedia": True, "blockStylesheets": True}, {"/Track/1.js", "/h.js", "/i.png"}),
        (detailed, {"/s.css", "/m.mp3"}),
    ):
        site.requests.clear()
        session = await create(http, optimizeBandwidth=asked, tabyard={"kind": kind})
        context = (await connect(session["websocketUrl"])).context
        await context.route("**/mine.js", lambda route: route.fulfill(body="document.title = 'mine'"))
        page = await context.new_page()
        await page.goto(url, wait_until="networkidle")
        assert await page.title() == "mine"
        assert {request.path for request in site.requests} - {"/favicon.ico"} == {
            "/page",
            "/frame",
            "/k.js",
            *expected,
        }
    assert session["optimizeBandwidth"] == detailed


async def test_blocking_sees_websockets_of_pages_frames_and_workers(http, connect, site, authority):
    reached, tls = [], ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("a.test", "c.test").configure_cert(tls)

    def note(_connection, request):
        reached.append(request.path)

    async with (
        serve(lambda each: each.wait_closed(), "127.0.0.1", 0, process_request=note) as plain,
        serve(lambda each: each.wait_closed(), "127.0.0.1", 0, process_request=note, ssl=tls) as secure,
    ):
        roots = [
            f"{scheme}://c.test:{server.sockets[0].getsockname()[1]}"
            for scheme, server in (("ws", plain), ("wss", secure))
        ]
        urls = [root + path for root in roots for path in ("/track/1", "/chat", "/ad?count=1")]
        attempt = f"""(async () => {{ const opened = [];
            for (const url of {urls}) opened.push(await new Promise((done) => Object.assign(
                new WebSocket(url), {{ onopen: () => done(true), onerror: () => done(false) }})));
            return opened }})()"""
        script = {"Content-Type": "text/javascript"}
        site.add("/worker.js", Reply(f"{attempt}.then(postMessage)", headers=script))
        site.add(
            "/shared.js",
            Reply(f"onconnect = (e) => {attempt}.then((x) => e.ports[0].postMessage(x))", headers=script),
        )
        session = await create(
            http,
            blockAds=True,
            optimizeBandwidth={"blockUrlPatterns": ["/track/"]},
            caCertificates=[authority.cert_pem.bytes().decode()],
            tabyard={"kind": "shell"},
        )
        page = await connect(session["websocketUrl"])
        await page.goto(site.add("/page", f"<iframe src={site.url(host='b.test')}></iframe>"))
        for frame, source in (
            (page, attempt),
            (page.frames[1], attempt),
            (page, "new Promise((done) => (new Worker('/worker.js').onmessage = (e) => done(e.data)))"),
            (
                page,
                "new Promise((ok) => (new SharedWorker('/shared.js').port.onmessage = (e) => ok(e.data)))",
            ),
        ):
            assert await frame.evaluate(source) == [False, True, False] * 2, source
        assert set(reached) == {"/chat"}
        assert (await hosts_of(http, session))["c.test"]["refusedBy"] in ("blockAds", "optimizeBandwidth")
        events = await timeline(http, session, kind="request")
        assert {each["request"]["url"] for each in events if "refusal" in each["request"]} == {
            url for url in urls if "/chat" not in url
        }
        await release(http, session)


async def test_block_ads_reads_easylist(http, connect, site):
    site.add("/ad", Reply("document.title = 'advert'", headers={"Content-Type": "text/javascript"}))
    url = site.add(
        "/news",
        f"<title>News</title><script src={site.url('/ad?count=1', 'b.test')}></script><img src=/photo.png>",
    )
    session = await create(http, blockAds=True)
    page = await connect(session["websocketUrl"])
    await page.goto(url)
    assert (await page.title(), len(site.seen("/photo.png"))) == ("News", 1)
    blocked = (await hosts_of(http, session))["b.test"]
    assert (blocked["refusedBy"], blocked["rule"]) == ("blockAds", "/ad?count=")


async def test_the_operator_names_another_list_and_a_missing_one_is_explained(
    start_server, tmp_path, connect, site
):
    async with start_server(ad_list=tmp_path / "ads.txt", warm=0).http() as http:
        refused = await http.post("/v1/sessions", json={"blockAds": True})
        assert (problem(refused), "--ad-list" in refused.text) == ((400, "not_available", "blockAds"), True)
        (tmp_path / "ads.txt").write_bytes(b"\xef\xbb\xbf||b.test^$third-party\r\n")
        page = await connect((await create(http, blockAds=True, tabyard={"kind": "shell"}))["websocketUrl"])
        picture = f"<img src={site.url('/i.png', 'b.test')}>"
        await page.goto(site.add("/third", picture))
        assert not site.seen("/i.png")
        await page.goto(site.add("/first", picture, "b.test"))
        assert site.seen("/i.png")
