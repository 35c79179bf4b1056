"""One fixed CDP address with a name in it always leads to the same browser."""

import asyncio

from tests.support.browsers import listed, make, sleep
from tests.support.wire import refusal, wire


async def test_a_fixed_address_keeps_its_login(http, shared_server, key, playwright, site):
    query = f"?name=agent-42&apiKey={key}"

    async def turn(address, script):
        client = await playwright.chromium.connect_over_cdp(address + query)
        try:
            page = client.contexts[0].pages[0]
            await page.goto(site.url())
            return await page.evaluate(script)
        finally:
            await client.close()

    await turn(shared_server.connect_url, "document.cookie = 'who=me'")
    browser = (await http.get("/v1/browsers/agent-42")).json()
    await sleep(http, browser)
    assert await turn(shared_server.url, "document.cookie") == "who=me"
    (await http.post(f"/v1/sessions/{browser['id']}/hibernate")).raise_for_status()
    assert await turn(shared_server.connect_url, "document.cookie") == "who=me"
    assert await listed(http) == [browser["id"]]


async def test_racing_connects_and_discovery_make_one_browser(http, shared_server, key):
    query = f"?name=raced&apiKey={key}"

    async def session_id():
        async with wire(shared_server.connect_url + query) as client:
            return client.socket.response.headers["tabyard-session-id"]

    version, *ids = await asyncio.gather(http.get(f"/json/version{query}"), session_id(), session_id())
    assert ids == await listed(http, name="raced") * 2
    assert version.json()["webSocketDebuggerUrl"] == shared_server.connect_url + query
    assert "Chrome" in version.json()["Browser"]


async def test_a_name_needs_a_key_that_may_connect_and_takes_any_kind(http, shared_server, key, project):
    browser, url = await make(http, name="small"), shared_server.connect_url
    async with wire(f"{url}?name=small&apiKey={key}") as client:
        assert client.socket.response.headers["tabyard-session-id"] == browser["id"]
    without_url = await shared_server.new_key(project, ("read", "write"))
    assert await refusal(f"{url}?name=new") == (401, "unauthorized")
    assert await refusal(f"{url}?name=new&apiKey={without_url}") == (403, "forbidden")
    for name in ("profiles", ""):
        assert await refusal(f"{url}?name={name}&apiKey={key}") == (400, "invalid_name")
    assert await refusal(f"{url}?name=new&sessionId={browser['id']}&apiKey={key}") == (400, "invalid_request")
    assert await refusal(browser["cdp_url"] + "&name=new") == (400, "invalid_request")
    assert await listed(http) == [browser["id"]]
