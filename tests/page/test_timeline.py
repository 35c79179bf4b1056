"""What pages do, as the timeline notes it."""

import json
import threading
import time

import pytest
from websockets.asyncio.server import serve

from tabyard.core.timeline import TimelineEvent
from tabyard.page.context.visits import visiting
from tabyard.page.logins.secrets import Secrets
from tabyard.page.navigation import Navigation
from tabyard.page.timeline.allowance import Allowance
from tabyard.page.timeline.buffer import TimelineBuffer
from tabyard.page.timeline.collector import Collector
from tabyard.page.view.side import SideChannels
from tabyard.timelines.causes import began
from tests.support.site import Reply
from tests.support.waiting import PATIENCE, until


class Noted:
    def __init__(self, tabs, *, bodies=False):
        self.buffer, self.events = TimelineBuffer(bodies=bodies), []
        self.collector = Collector(tabs, lambda host, port: None, Secrets())
        self.collector.start(self.buffer)

    def all(self, text=""):
        self.events += [TimelineEvent(id="", **each) for each in self.buffer.take()]
        return [each for each in self.events if text in each.text]

    async def one(self, text):
        [event] = await until(lambda: self.all(text), text)
        return event


@pytest.fixture
async def noted(tabs):
    noted = Noted(tabs)
    yield noted
    noted.collector.close()


def script(source):
    return Reply(source, headers={"Content-Type": "text/javascript"})


async def go(tab, url):
    with Navigation(tab).watching() as navigation:
        await navigation.go(url, "load", 30)


async def run(tab, source):
    answer = await tab.channel.send(
        "Runtime.evaluate",
        {"expression": source, "awaitPromise": True, "returnByValue": True, "userGesture": True},
    )
    assert "exceptionDetails" not in answer, answer
    return answer["result"].get("value")


async def test_a_request_whose_end_is_heard_late_still_began_when_it_did(noted, tab, site):
    answer = threading.Event()
    site.add("/slow", lambda _: str(answer.wait(PATIENCE)))
    await go(tab, site.url())
    await run(tab, "void fetch('/slow').then((reply) => reply.text())")
    under_way = time.time()
    answer.set()
    time.sleep(0.3)  # noqa: ASYNC251  The server is busy.
    assert began(await noted.one("/slow")).timestamp() <= under_way + 0.001


async def test_frames_and_workers_count(noted, tab, site):
    def doings(who):
        return f"""
            console.warn('{who} says %d', 1, {{a: 'b'}}, [2]); fetch('/from-{who}');
            setTimeout(() => {{ throw Error('{who} broke') }}); Promise.reject(Error('{who} gave up'));"""

    for who in ("dedicated", "shared", "service"):
        site.add(f"/{who}.js", script(doings(who)))
    site.add("/near", f"<script>{doings('near')}</script>")
    far = site.add("/far", f"<script>{doings('far')}</script>", "b.test")
    workers = """new Worker('/dedicated.js'); new SharedWorker('/shared.js');
        navigator.serviceWorker.register('/service.js')"""
    page = f"<iframe src=/near></iframe><iframe src={far}></iframe><script>{doings('top')}{workers}</script>"
    await go(tab, url := site.add("/top", page, "localhost"))

    sources = {"top": None, "near": "frame", "far": "frame"}
    for who in (*sources, "dedicated", "shared", "service"):
        events = [
            await noted.one(f'{who} says 1 {{a: "b"}} [2]'),
            await noted.one(f"Uncaught Error: {who} broke"),
            await noted.one(f"Uncaught (in promise) Error: {who} gave up"),
            await noted.one(f"/from-{who} answered 404"),
        ]
        assert [each.level for each in events] == ["warning", "error", "error", "error"]
        assert {each.source for each in events} == {sources.get(who, "worker")}, who
        assert str(site.port) in events[1].stack
    for path in ("/top", "/far", "/dedicated.js", "/shared.js", "/service.js"):
        assert (await noted.one(f"{path} answered 200")).request.method == "GET"
    arrived = await noted.one(f"Went to {url}")
    assert (arrived.type, arrived.actor, arrived.tab_id) == ("goto", "cdp", tab.id)
    assert (await noted.one(f"A frame loaded {far}")).source == "frame"


async def test_a_request_has_its_outcome_and_no_secret(noted, tab, site):
    site.add("/old", Reply(status=302, headers={"Location": "/new"}))
    site.add("/new", Reply("x" * 5000, headers={"Set-Cookie": "id=cookie-secret"}))
    site.add("/unread", Reply("body-secret", 500, {"Cache-Control": "no-store"}))
    await go(tab, site.url())
    async with serve(lambda socket: socket.wait_closed(), "127.0.0.1", 0, close_timeout=0) as sockets:
        await run(
            tab,
            f"""fetch('/old').then((answer) => answer.text()).then(() => fetch('/unread', {{
                method: 'POST', body: 'body-secret', headers: {{Authorization: 'secret', 'X-Key': 'secret'}}
            }}));
            fetch('{site.url(host="b.test")}').catch(() => {{}});
            new WebSocket('ws://a.test:{sockets.sockets[0].getsockname()[1]}/feed');
            new WebSocket('ws://a.test:{site.port}/no-socket')""",
        )
        assert (await noted.one("/feed answered 101")).request.type == "WebSocket"
    assert (await noted.one("/old answered 302")).request.response_headers["location"] == "/new"
    found = await noted.one("/new answered 200")
    assert found.request.size > 5000 and found.duration_ms > 0
    assert (await noted.one(f"POST {site.url('/unread')} answered 500")).level == "error"
    assert (
        "MissingAllowOriginHeader" in (await noted.one(f"{site.url(host='b.test')} failed")).request.failure
    )
    assert (await noted.one("blocked by CORS policy")).type == "browser"
    assert "404" in (await noted.one("/no-socket failed")).request.failure
    assert "secret" not in json.dumps([each.model_dump(mode="json") for each in noted.all()])


async def test_bodies_are_kept_when_asked_for(tabs, tab, site):
    site.add("/charge", Reply('{"why": "declined"}', 402, {"Content-Type": "application/json"}))
    await go(tab, site.url())
    noted = Noted(tabs, bodies=True)
    await run(tab, "fetch('/charge', {method: 'POST', body: 'amount=5'}).then((answer) => answer.text())")
    request = (await noted.one("/charge")).request
    noted.collector.close()
    assert (request.request_body, request.response_body) == ("amount=5", '{"why": "declined"}')


async def test_tabs_dialogs_downloads_and_a_crash(noted, tabs, tab, site, tmp_path):
    site.add("/report", Reply("a,b", headers={"Content-Disposition": "attachment; filename=report.csv"}))
    await tabs.connection.browser.send(
        "Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(tmp_path)}
    )
    async with tabs.scratch() as hidden, visiting(hidden) as visitor:
        await visitor.visit(site.origin("c.test"))
    await go(tab, site.add("/start", "<a href=/next>Next</a>"))
    await run(tab, "document.links[0].click()")
    followed = await noted.one(f"Went to {site.url('/next')}")
    assert (followed.type, followed.actor) == ("link", None)

    answer = {"accept": True, "promptText": "Ada"}
    tab.channel.on(
        "Page.javascriptDialogOpening", lambda _: tab.channel.post("Page.handleJavaScriptDialog", answer)
    )
    await run(tab, "history.pushState(0, '', '/step'); prompt('Name?'); location = '/report'")
    assert (await noted.one("/step")).type == "same_document"
    assert (await noted.one('The prompt dialog "Name?" was accepted')).dialog.value == "Ada"
    assert (await noted.one("Downloaded report.csv (3 bytes)")).tab_id == tab.id

    await run(tab, "window.popup = open('/start?popup'); 0")
    popup = await noted.one(f"Went to {site.url('/start?popup')}")
    assert (popup.type, popup.actor, (await noted.one("A page opened a tab")).tab_id) == (
        "script",
        None,
        popup.tab_id,
    )
    await run(tab, "popup.close()")
    assert (await noted.one("Closed the tab")).tab_id == popup.tab_id
    tab.channel.post("Page.crash")
    assert (await noted.one("A tab crashed")).level == "error"
    assert {each.tab_id for each in noted.all()} == {tab.id, popup.tab_id}


async def test_a_flood_is_counted_and_its_errors_are_kept(noted, tab, site, monkeypatch):
    listening = noted.collector._listening
    monkeypatch.setattr(listening.requests, "_routine", Allowance(0, 5))
    monkeypatch.setattr(listening._console, "routine", Allowance(0, 100))
    await go(tab, site.add("/quiet", "<link rel=icon href=data:,>"))
    await run(
        tab,
        """(async () => {
            for (let n = 0; n < 1000; n++) console.log('line', n);
            for (let n = 0; n < 24; n++) await (await fetch('/?' + n)).text();
            await (await fetch('/missing')).text();
            console.error('huge ' + 'x'.repeat(2e6));
            setTimeout(() => { throw Error('the last word') });
        })()""",
    )
    await noted.one("the last word")
    await noted.one("/missing answered 404")
    assert len((await noted.one("huge xxx")).text) <= 2000
    assert (len(noted.all("line")), len(noted.all("answered 200"))) == (100, 5)
    assert sum(each.count for each in noted.all("were dropped")) == 900 + 20


async def test_a_worker_that_floods_is_not_heard_for_a_while(noted, tab, site, monkeypatch):
    monkeypatch.setattr(noted.collector._listening._console, "heard", Allowance(1000, 50))
    monkeypatch.setattr("tabyard.page.timeline.console._PAUSE_SECONDS", 0.2)
    loud = """for (let n = 0; n < 600; n++) console.log('line', n);
        setTimeout(() => { throw Error('meanwhile') }, 50)"""
    site.add("/loud.js", script(loud))
    await go(tab, site.add("/loud", "<script>new Worker('/loud.js')</script>"))
    await noted.one("meanwhile")
    assert noted.all("A page logged too fast")
    assert [each.text for each in noted.all("line")] == [f"line {n}" for n in range(600)]


async def test_neither_a_page_nor_a_client_is_disturbed(noted, tabs, tab, site):
    await go(tab, site.url())
    client = await SideChannels(tabs).of(tab)
    await client.send("Network.enable")
    offline = {"offline": True, "latency": 0, "downloadThroughput": -1, "uploadThroughput": -1}
    await client.send("Network.emulateNetworkConditions", offline)
    with Navigation(tab).watching():
        pass
    probe = """const seen = [], get = () => seen.push(1);
        console.log(Object.defineProperty(Error(), 'stack', {get}), Object.defineProperty({}, 'a', {get}));
        console.log(Object.defineProperty(document.body, 'id', {get}), new Proxy({}, {ownKeys: get}));
        [seen.length, navigator.onLine]"""
    assert await run(tab, probe) == [0, False]


async def test_a_click_ends_the_pause(noted, tab, site, monkeypatch):
    monkeypatch.setattr(noted.collector._listening._console, "heard", Allowance(0, 10))
    monkeypatch.setattr("tabyard.page.timeline.console._PAUSE_SECONDS", 600)
    await go(tab, site.add("/pay", "<button style='position: fixed; inset: 0' onclick=pay()>Pay</button>"))
    await run(tab, "for (let n = 0; n < 50; n++) console.log(n)")
    await noted.one("A page logged too fast")
    for kind in ("mousePressed", "mouseReleased"):
        press = {"type": kind, "x": 10, "y": 10, "button": "left", "clickCount": 1}
        await tab.channel.send("Input.dispatchMouseEvent", press)
    await noted.one("pay is not defined")
    assert (await noted.one("Pay")).kind == "input"
