import asyncio
import json

import httpx2
import psutil
import pytest

from tabyard.core.settings import MB
from tests.support.sessions import act, create, reaches, read, release
from tests.support.waiting import until
from tests.support.wire import refusal, wire

pytestmark = pytest.mark.light


@pytest.mark.full
async def test_every_documented_address_reaches_the_same_tab(server, http, connect, site):
    session = await create(http)
    await (await connect(session["websocketUrl"])).goto(site.url())
    by_key = f"?sessionId={session['id']}&apiKey={server.key}"
    for url in (
        f"{session['websocketUrl']}&apiKey={server.key}",
        server.connect_url + by_key,
        server.connect_url.removesuffix("/connect") + by_key,
        server.url + by_key,
        session["websocketUrl"].replace("ws://", "http://"),
    ):
        assert await (await connect(url)).title() == "Home"


async def test_a_key_alone_starts_a_session(server, http):
    async with wire(f"{server.connect_url}?apiKey={server.key}") as client:
        assert await client.evaluate("6 * 7") == 42
        session = {"id": client.socket.response.headers["Tabyard-Session-Id"]}
    assert (await read(http, session))["status"] == "live"


async def test_connecting_takes_the_right_authority(server, http):
    session, other = await create(http), await create(http, tabyard={"kind": "shell"})
    named = f"{server.connect_url}?sessionId={session['id']}"
    assert (await refusal(named))[0] == 401
    assert (await refusal(f"{named}&apiKey={await server.new_key(scopes=['read', 'write'])}"))[0] == 403
    assert await refusal(f"{named}&apiKey={await server.new_key('elsewhere')}") == (404, "not_found")
    viewer_tokens = [session[name].rpartition("/")[2] for name in ("debugUrl", "interactiveDebugUrl")]
    for token in (other["websocketUrl"].rpartition("=")[2], *viewer_tokens, "", "%C3%A9"):
        assert await refusal(f"{named}&token={token}") == (401, "invalid_link")


async def test_addresses_die_with_their_session(server, http):
    session = await create(http)
    async with server.http(None) as anyone, wire(session["websocketUrl"]) as client:
        assert (await anyone.get(session["debugUrl"] + "?interactive=true")).status_code == 200
        await release(http, session)
        goodbye = await client.goodbye()
        assert (goodbye.code, goodbye.reason) == (1001, "The session ended: user_requested.")
        assert (await anyone.get(session["debugUrl"])).status_code == 401
    assert await refusal(session["websocketUrl"]) == (401, "invalid_link")
    by_key = f"{server.connect_url}?sessionId={session['id']}&apiKey={server.key}"
    assert await refusal(by_key) == (409, "session_ended")


async def test_revoking_a_key_cuts_its_connections(server, http):
    session = await create(http)
    key = (await http.post("/v1/admin/keys", json={"name": "brief"})).json()
    async with wire(f"{server.connect_url}?sessionId={session['id']}&apiKey={key['key']}") as client:
        await http.delete(f"/v1/admin/keys/{key['id']}")
        assert (await client.goodbye()).reason == "The key was revoked."


async def test_a_key_that_is_revoked_while_its_session_resumes_does_not_get_in(server, http, connect, site):
    session = await create(http)
    await (await connect(session["websocketUrl"])).goto(site.url())
    await act(http, session, "hibernate")
    key = (await http.post("/v1/admin/keys", json={"name": "brief"})).json()

    def revoke_as_the_tab_reloads(_):
        httpx2.delete(f"{server.url}/v1/admin/keys/{key['id']}", headers=http.headers, trust_env=False)
        return "Home"

    site.add("/", revoke_as_the_tab_reloads)
    url = f"{server.connect_url}?sessionId={session['id']}&apiKey={key['key']}"
    assert await refusal(url) == (401, "unauthorized")


@pytest.mark.full
async def test_browser_close_disconnects_only_its_sender(http):
    url = (await create(http))["websocketUrl"]
    async with wire(url) as leaving, wire(url) as staying:
        await leaving.evaluate("kept = 'yes'")
        assert await leaving.call("Browser.close") == {}
        assert (await leaving.goodbye()).code == 1000
        assert await staying.evaluate("kept") == "yes"
        assert await staying.evaluate('"Browser.close"') == "Browser.close"


@pytest.mark.full
async def test_large_and_fragmented_messages_pass_both_ways(http):
    async with wire((await create(http))["websocketUrl"]) as client:
        assert await client.evaluate(f"'{'x' * 40 * MB}'.length") == 40 * MB
        call = await client.start(f"'y'.repeat({200 * MB})")
        pong = await client.socket.ping()
        assert len((await client.answer(call))["result"]["result"]["value"]) == 200 * MB
        await pong
        command = json.dumps({"id": 900, "method": "Browser.getVersion"})
        await client.socket.send([command[:9], command[9:20], command[20:]])
        assert "product" in (await client.answer(900))["result"]


@pytest.mark.full
async def test_a_command_past_chromes_limit_is_refused_from_its_header(http):
    async with wire((await create(http))["websocketUrl"]) as client:
        client.socket.transport.write(b"\x81\xff" + (101 * MB).to_bytes(8) + b"mask")
        goodbye = await client.goodbye()
    assert (goodbye.code, "100 MB" in goodbye.reason) == (1009, True)


@pytest.mark.full
async def test_a_client_that_stops_reading_costs_the_server_nothing(server, http):
    url = (await create(http))["websocketUrl"]
    memory = psutil.Process(server.process.pid).memory_info
    async with wire(url) as stalled, wire(url) as other:
        await stalled.attach()
        before = memory().rss
        stalled.socket.transport.pause_reading()
        calls = [await stalled.start(f"sent = {n}; 'z'.repeat({20 * MB})") for n in range(1, 5)]
        await until(lambda: other.evaluate("self.sent == 4"), "the other client to be answered")
        assert memory().rss - before < 15 * MB
        stalled.socket.transport.resume_reading()
        for call in calls:
            assert len((await stalled.answer(call))["result"]["result"]["value"]) == 20 * MB


async def test_pings_keep_a_link_open_but_are_not_activity(start_server):
    async with start_server(ping_seconds=0.1).http() as http:
        session = await create(http, inactivityTimeout=4000)
        async with wire(session["websocketUrl"], ping_interval=0.1) as client:
            frames, parse = [], client.socket.process_event
            client.socket.process_event = lambda frame: (frames.append(frame.opcode.name), parse(frame))
            assert (await client.goodbye()).reason == "The session ended: inactivity_timeout."
        assert {"PING", "PONG"} <= set(frames)
        assert (await reaches(http, session, "released"))["releaseReason"] == "inactivity_timeout"


async def test_links_can_be_opened_again_and_again(http):
    url = (await create(http, tabyard={"kind": "shell"}))["websocketUrl"]

    async def visit():
        async with wire(url) as client:
            return await client.evaluate("self.visits = (self.visits ?? 0) + 1")

    counts = [count for _ in range(5) for count in await asyncio.gather(*(visit() for _ in range(8)))]
    assert sorted(counts) == list(range(1, 41))


@pytest.mark.full
async def test_dialogs_wait_for_a_client_and_are_dismissed_without_one(http, connect, site):
    session = await create(http)
    page = await connect(session["websocketUrl"])
    page.once("dialog", lambda dialog: dialog.accept("typed"))
    await page.goto(site.url())
    assert await page.evaluate("prompt('Name?')") == "typed"
    await page.context.browser.close()

    async with wire(session["websocketUrl"]) as client:
        await client.attach()
        await client.call("Page.enable", session=client.page)
        await client.start("fetch('/answers?' + confirm('Now?') + '-' + confirm('And alone?'))")
        while "javascriptDialogOpening" not in await client.socket.recv():
            pass
    assert (await until(lambda: site.seen("/answers")))[0].query == "false-false"
    assert await (await connect(session["websocketUrl"])).title() == "Home"


@pytest.mark.parametrize("kind", ["headless", "shell"])
@pytest.mark.full
async def test_a_spinning_tab_can_be_listed_and_closed(http, connect, site, kind):
    session = await create(http, tabyard={"kind": kind})
    async with wire(session["websocketUrl"]) as client:
        spinning = site.add("/spin", "<script>navigator.sendBeacon('/spinning'); for (;;);</script>")
        tab = (await client.call("Target.createTarget", {"url": spinning}))["targetId"]
        await until(lambda: site.seen("/spinning"))
        pages = (await http.get(f"/v1/sessions/{session['id']}/live-details")).json()["pages"]
        assert tab in [page["id"] for page in pages]
        await client.call("Target.closeTarget", {"targetId": tab})

        async def closed():
            return tab not in str(await client.call("Target.getTargets"))

        await until(closed)
    assert await (await connect(session["websocketUrl"])).evaluate("1 + 1") == 2
