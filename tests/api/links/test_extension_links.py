"""An extension's CDP link to its own browser, which a client must ask for and no page can have."""

import json

import pytest

from tabyard.client import AsyncTabyard
from tests.support.archives import zipped
from tests.support.sessions import create, release, timeline
from tests.support.waiting import until
from tests.support.wire import Wire, wire

HOST = "devtools.tabyard.internal"
ADDRESS = f"ws://{HOST}/a-secret-of-some-length"
DIAL = """
globalThis.dial = (url) => new Promise((answer) => {
  const socket = (globalThis.socket = new WebSocket(url));
  socket.onopen = () => socket.send(JSON.stringify({ id: 1, method: 'Browser.getVersion' }));
  socket.onmessage = () => answer('open');
  socket.onerror = () => answer('refused');
  globalThis.ended = new Promise((end) => (socket.onclose = (event) => end(event.reason)));
});
globalThis.tabs = () => new Promise((answer) => {
  socket.onmessage = ({ data }) =>
    answer(JSON.parse(data).result.targetInfos.filter((each) => each.type == 'page').map((each) => each.url));
  socket.send(JSON.stringify({ id: 2, method: 'Target.getTargets' }));
});
"""
MANIFEST = {
    "manifest_version": 3,
    "name": "Dial",
    "version": "1",
    "background": {"service_worker": "worker.js"},
    "content_scripts": [{"matches": ["<all_urls>"], "js": ["worker.js", "content.js"]}],
}
FILES = {
    "manifest.json": json.dumps(MANIFEST),
    "worker.js": DIAL,
    "content.js": f"if (location.search) dial({ADDRESS!r}).then((outcome) => (document.title = outcome))",
}
# In two halves, so that the client does not name the address by sending this.
DIAL_UNNAMED = f"dial({ADDRESS[:9]!r} + {ADDRESS[9:]!r})"


async def session_with_extension(http):
    made = await http.post("/v1/extensions", files={"file": ("dial.zip", zipped(FILES))})
    return await create(http, extensionIds=[made.json()["id"]])


async def in_worker(client):
    """The same connection, evaluating in the extension's worker."""

    async def find():
        targets = (await client.call("Target.getTargets"))["targetInfos"]
        return next((each["targetId"] for each in targets if each["url"].endswith("/worker.js")), None)

    worker = Wire(client.socket)
    worker.ids = client.ids
    attached = await client.call("Target.attachToTarget", {"targetId": await until(find), "flatten": True})
    worker.page = attached["sessionId"]

    async def has_started():
        return await worker.evaluate("typeof tabs") == "function"

    await until(has_started)
    return worker


@pytest.mark.parametrize("isolation", [None, "process"])
async def test_only_an_extension_gets_in_and_only_while_the_client_stays(start_server, site, isolation):
    site.pages["/"] = f"<script>{DIAL}</script>"
    async with start_server(isolation=isolation).http() as http:
        session = await session_with_extension(http)
        async with wire(session["websocketUrl"]) as onlooker:
            watched = await in_worker(onlooker)
            assert await watched.evaluate(DIAL_UNNAMED) == "refused"
            assert await watched.evaluate(f"dial('ws://{HOST}/short')") == "refused"

            async with wire(session["websocketUrl"]) as client:
                worker = await in_worker(client)
                assert await worker.evaluate(f"dial({ADDRESS!r})") == "open"
                assert await worker.evaluate("tabs()") == ["about:blank"]

                await client.attach()
                await client.call("Page.navigate", {"url": site.url("/?content-script")}, client.page)
                assert await until(lambda: client.evaluate("document.title")) == "refused"
                assert await client.evaluate(f"dial({ADDRESS!r})") == "refused"
                assert await worker.evaluate("tabs()") == [site.url("/?content-script")]

            assert await watched.evaluate("ended") == "The client that named this address has left."
            assert await watched.evaluate(DIAL_UNNAMED) == "refused"

        hosts = (await http.get(f"/v1/sessions/{session['id']}/network")).json()["hosts"]
        (host,) = [each for each in hosts if each["host"] == HOST]
        assert host["refused"] == 5
        assert "No connected CDP client has named this address" in host["reason"]


async def test_an_address_opens_no_other_session_and_outlasts_a_sleep(http):
    first, second = await session_with_extension(http), await session_with_extension(http)
    async with wire(first["websocketUrl"]) as client, wire(second["websocketUrl"]) as other:
        worker = await in_worker(client)
        assert await worker.evaluate(f"dial({ADDRESS!r})") == "open"
        assert await (await in_worker(other)).evaluate(DIAL_UNNAMED) == "refused"

        (await http.post(f"/v1/browsers/{first['id']}/sleep")).raise_for_status()
        assert await worker.evaluate("tabs()") == ["about:blank"]

    await release(http, first)
    (opening,) = await timeline(http, first, kind="request")
    assert HOST in opening["text"]
    assert "a-secret" not in json.dumps(opening)


async def test_the_bridge_gives_an_extension_an_address_that_it_can_reach(server, tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    async with (
        AsyncTabyard(server.key, base_url=server.url) as tabyard,
        tabyard.bridge() as bridge,
        wire(bridge.cdp_url) as client,
    ):
        await client.call("Extensions.loadUnpacked", {"path": str(tmp_path)})
        worker = await in_worker(client)

        assert await worker.evaluate(f"dial({bridge.cdp_url!r})") == "open"
        assert await worker.evaluate("tabs()") == ["about:blank"]
        assert await client.evaluate(repr(bridge.cdp_url)) == bridge.cdp_url
