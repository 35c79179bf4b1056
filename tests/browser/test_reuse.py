"""Page reads that follow each other in one Chrome, on the real host with no server around it."""

import asyncio
import contextlib
import itertools
from types import SimpleNamespace

import pytest

from tabyard.browser.reuse import ReuseKey
from tabyard.core.errors import TabyardError
from tabyard.core.spec import BrowserSpec, Kind, ManagedProxy, Rules
from tabyard.core.traffic import Route
from tabyard.egress.network import Network
from tabyard.hosts.commands.capture import Capture
from tabyard.hosts.protocol import StartRequest
from tabyard.page.content.models import Format
from tabyard.server.wiring import open_local_host
from tabyard.sessions.requests import carries_login
from tests.support.chromes import evaluate, settings_for, started_with, still_running, visit
from tests.support.site import Reply
from tests.support.waiting import until

SHELL = BrowserSpec(kind=Kind.SHELL)
LEAVE_TRACES = """(async () => {
  document.cookie = localStorage.trace = 'trace=yes';
  await caches.open('trace');
  await new Promise((done) => { indexedDB.open('trace').onsuccess = done });
  await (await fetch('/cached')).text();
  addEventListener('unload', () => fetch('/goodbye', {keepalive: true}));
  setTimeout(() => { for (;;); }, 100);
})()"""
FIND_TRACES = """(async () => {
  await (await fetch('/cached')).text();
  return [document.cookie, localStorage.length, await caches.keys(), await indexedDB.databases(),
    Intl.DateTimeFormat().resolvedOptions().timeZone];
})()"""


class Calls:
    def __init__(self, host):
        self.host = host
        self._numbers = itertools.count()

    @contextlib.asynccontextmanager
    async def start(self, spec=SHELL, project="shop"):
        name = f"call {next(self._numbers)}"
        request = StartRequest(
            session_id=name, project_id=project, spec=spec, may_be_saved=False, reuses_browser=True
        )
        await self.host.start(request)
        chrome = self.host._browsers[name].browser.chrome

        def read(url):
            return self.host.perform(name, Capture(url=url, load_seconds=40, formats=(Format.HTML,)))

        try:
            yield SimpleNamespace(name=name, chrome=chrome, read=read)
        finally:
            await self.host.stop(name, "It is over.")
        await until(
            lambda: chrome.destroyed or any(each.chrome is chrome for each in self.host._reused._idle),
            "the browser to be kept or destroyed",
        )


@contextlib.asynccontextmanager
async def open_calls(folder, **changes):
    async def store_download(_project, _session, name, chunks):
        [chunk async for chunk in chunks]
        return f"/files/{name}"

    async def browser_lost(*_):
        pass

    settings = settings_for(folder, **{"warm": 0, "spare_idle_seconds": 3600} | changes)
    async with open_local_host(settings, Network(settings), None) as host:
        host.callbacks = SimpleNamespace(store_download=store_download, browser_lost=browser_lost)
        yield Calls(host)


@pytest.mark.parametrize("kind", [Kind.SHELL, Kind.HEADLESS])
async def test_a_call_finds_nothing_of_the_last_and_has_its_own_traffic(tmp_path, site, kind):
    site.add("/cached", Reply("kept", headers={"Cache-Control": "max-age=3600"}))
    url = site.url(host="127.0.0.1")
    async with open_calls(tmp_path, pages_per_browser=2) as calls:
        async with calls.start(BrowserSpec(kind=kind, timezone="Asia/Tokyo")) as first:
            with pytest.raises(TabyardError, match="blocked"):
                await first.read(site.url(host="127.0.0.2"))
            await first.read(site.url())
            placeholder = first.chrome.relay._placeholders.address_for("a.test")
            await first.read(url)
            await evaluate(first.chrome, LEAVE_TRACES)
        goodbyes = len(site.seen("/goodbye"))
        async with calls.start(BrowserSpec(kind=kind)) as second:
            assert second.chrome is first.chrome
            assert second.chrome.relay.failure("127.0.0.2", site.port) is None
            assert second.chrome.relay._placeholders.name_for(placeholder) is None
            assert await visit(second.chrome, site.url()) == "Home"  # It asks for the name again.
            assert await visit(second.chrome, url) == "Home"
            assert await evaluate(second.chrome, FIND_TRACES) == ["", 0, [], [], "UTC"]
            assert len(second.chrome.tabs.all()) == 1
        assert (len(site.seen("/cached")), len(site.seen("/goodbye"))) == (2, goodbyes)
        assert second.chrome.destroyed
        traffic = await calls.host.take_traffic()
        assert {each.host for each in traffic[first.name].hosts} >= {"127.0.0.1", "127.0.0.2"}
        [own] = [
            each for each in traffic[second.name].hosts if each.port == site.port and each.host != "a.test"
        ]
        assert (own.host, own.connections > 0, own.bytes_received > 0) == ("127.0.0.1", True, True)


async def test_a_stuck_page_holds_only_its_own_browser_and_a_crash_or_a_download_retires_it(tmp_path, site):
    site.add("/spinning", "<script>for (;;);</script>")
    site.add("/file", Reply("a,b", headers={"Content-Disposition": "attachment; filename=a.csv"}))
    async with open_calls(tmp_path) as calls:
        async with calls.start() as stuck:
            reading = asyncio.create_task(stuck.read(site.url("/spinning")))
            await until(lambda: site.seen("/spinning"), "the page to be asked for")
            async with calls.start() as other:
                assert (await other.read(site.url())).reading.metadata.title == "Home"
            assert not reading.done()
            renderers = started_with(stuck.chrome, "--type=renderer")
            assert renderers
        with pytest.raises(TabyardError):
            await reading
        await until(lambda: not still_running(renderers), "the spinning page to end")
        async with calls.start() as crashing:
            assert crashing.chrome is stuck.chrome
            crashing.chrome.kill()
        async with calls.start() as downloading:
            assert downloading.chrome is other.chrome
            assert "a,b" in (await downloading.read(site.url("/file"))).reading.content.html
        assert crashing.chrome.destroyed and downloading.chrome.destroyed


async def test_quick_actions_and_scrapes_reuse_a_browser_unless_they_carry_a_login(start_server, site):
    server = start_server(spare_idle_seconds=3600)
    async with server.http() as http:

        async def starts_no_browser(path):
            before = set(server.chromes())
            (await http.post(path, json={"url": site.url()})).raise_for_status()
            return set() < set(server.chromes()) <= before

        signed_in = site.url().replace("//", "//me:secret@")
        (await http.post("/v1/scrape", json={"url": signed_in})).raise_for_status()
        await until(lambda: not server.chromes(), "the browser that carried a login to go")
        await until(lambda: starts_no_browser("/v1/screenshot"), "a quick action to reuse a browser")
        await until(lambda: starts_no_browser("/api/v1/tools/scrape"), "a scrape to reuse a browser")


async def test_an_idle_browser_is_retired_and_serves_no_other_project(tmp_path):
    async with open_calls(tmp_path) as calls:
        async with calls.start() as ours:
            pass
        async with calls.start(project="bank") as theirs:
            assert theirs.chrome is not ours.chrome
        calls.host._settings.spare_idle_seconds = 0.01
        await until(lambda: ours.chrome.destroyed and theirs.chrome.destroyed, "both to be retired")


def test_only_the_same_network_settings_and_no_login_share():
    def key(spec=SHELL, **route):
        return ReuseKey.of("shop", spec, Route(**route))

    german = key(proxy=ManagedProxy(country="DE", session="1"))
    assert german == key(
        BrowserSpec(kind=Kind.SHELL, locale="de"), proxy=ManagedProxy(country="DE", session="2")
    )
    others = [key(), key(BrowserSpec()), key(rules={"project": Rules(deny=("a.test",))})]
    others += [german, key(proxy=ManagedProxy(country="FR", session="1"))]
    assert all(one != another for one, another in itertools.combinations(others, 2))
    assert not carries_login(SHELL, "https://a.test/@me?to=me@b.test")
    assert carries_login(SHELL, "https://me:secret@a.test/")
    assert carries_login(BrowserSpec(credential_ids=("login",)), "https://a.test/")
