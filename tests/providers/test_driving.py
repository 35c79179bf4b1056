"""Playwright and the agent tools drive a real Chrome behind each provider's stand-in."""

import asyncio

import pytest
import trustme
from playwright.async_api import Error as PlaywrightError

from tests.support.providers.relay import Relay
from tests.support.providers.stand_in import Fault
from tests.support.sessions import create, problem, reaches, read, release, timeline
from tests.support.tools import SIGN_IN, ToolClient, add_login
from tests.support.viewer import view_socket
from tests.support.waiting import until

CLICK = {"action": "click_mouse", "coordinates": [50, 50], "screenshot": True}


async def test_create_reconnect_and_release(kind, on, gateway, connect, site):
    provider, http = await on(kind)
    session = await create(http)
    [browser] = provider.running
    told = [
        session["tabyard"][name] for name in ("provider", "providerKind", "providerSessionId", "billedBy")
    ]
    assert told == [provider.name, kind, browser.id, "provider"]
    assert session["id"] != browser.id and session["websocketUrl"].startswith(gateway.connect_url)

    page = await connect(session["websocketUrl"])
    await page.goto(site.url())
    await page.evaluate("window.kept = 'x'.repeat(3e6)")
    assert await asyncio.to_thread(provider.relay.ping) == 2  # The client's connection and the timeline's.
    await page.context.browser.close()
    await until(lambda: not provider.relay.connections, "the disconnect to reach the provider")

    page = await connect(session["websocketUrl"])
    kept = await page.evaluate("kept")
    assert (await page.title(), len(kept), await page.evaluate("text => text.length", kept)) == (
        "Home",
        3e6,
        3e6,
    )
    await release(http, session)
    assert not provider.running and not browser.chrome.is_running()
    await until(lambda: not page.context.browser.is_connected(), "the client to be disconnected")
    with pytest.raises(PlaywrightError):
        await connect(session["websocketUrl"])
    assert len(provider.seen("create")) == 1 and gateway.chromes() == []


async def test_our_timeout_ends_a_connected_browser(kind, on, connect):
    provider, http = await on(kind)
    # On a slow machine a session may time out before Playwright is in, so each try is given longer.
    for timeout in (2000, 6000, 30_000):
        session = await create(http, timeout=timeout)
        try:
            browser = (await connect(session["websocketUrl"])).context.browser
            break
        except (PlaywrightError, IndexError):
            await reaches(http, session, "released")
    assert (await reaches(http, session, "released"))["releaseReason"] == "timeout"
    await until(lambda: not provider.running and not browser.is_connected(), "the browser to end")


async def test_tools_computer_and_a_handoff(kind, on, site):
    provider, http = await on(kind)
    tools = ToolClient(http)
    session = {"id": await tools.open(add_login(site))}
    assert "[button]" in (await tools.session("snapshot", session["id"]))["snapshot"]["tree"]
    assert (await tools.session("act", session["id"], actions=SIGN_IN))["success"]
    assert await asyncio.to_thread(provider.relay.ping) == 1  # The tools and the timeline share it.
    assert "Welcome, Ada" in str(await tools.session("read", session["id"]))

    wide = "<button style='position: fixed; inset: 0; width: 100%; height: 100%' onclick=\"fetch('/hit')\">"
    await tools.session("act", session["id"], actions=[{"type": "navigate", "url": site.add("/wide", wide)}])
    clicked = await http.post(f"/v1/sessions/{session['id']}/computer", json=CLICK)
    assert clicked.raise_for_status().json()["base64_image"]
    await until(lambda: site.seen("/hit"), "the click")

    link = (await tools.session("handoff", session["id"], reason="Help"))["handoffUrl"]
    async with view_socket(link) as socket:
        state = await socket.message(lambda state: state.get("handoff"))
        assert await socket.frame()
        await socket.send("done", id=state["handoff"]["id"])
        assert (await tools.session("wait_handoff", session["id"]))["handoffState"] == "done"
    await tools.session("close", session["id"])
    calls = [each["tool"]["operation"] for each in await timeline(http, session, kind="tool")]
    assert (calls[:3], calls[-1]) == (["open", "snapshot", "act"], "close")
    assert not provider.running


async def test_a_dropped_connection_does_not_end_the_session(on, connect, site):
    provider, http = await on("kernel")
    session, tools = await create(http), ToolClient(http)
    page = await connect(session["websocketUrl"])
    await page.goto(site.url())
    await tools.session("snapshot", session["id"])
    await asyncio.to_thread(provider.relay.cut)
    await until(lambda: not page.context.browser.is_connected(), "the client to be disconnected")
    assert await (await connect(session["websocketUrl"])).title() == "Home"
    assert "Home" in (await tools.session("snapshot", session["id"]))["snapshot"]["tree"]
    assert (await read(http, session))["status"] == "live"


async def test_a_refused_or_untrusted_socket_is_an_error_without_its_address(on):
    provider, http = await on("anchor")
    session = await create(http)
    provider.admits = lambda query: False
    answer = await http.post(f"/v1/sessions/{session['id']}/computer", json={"action": "take_screenshot"})
    assert problem(answer)[:2] == (502, "provider_failed")

    provider, http = await on("browser-use")
    session = await create(http)
    provider.faults["version"] = Fault(401, f"No browser at {provider.url}/cdp/{provider.running[0].token}")
    answer = await http.post(f"/v1/sessions/{session['id']}/computer", json={"action": "take_screenshot"})
    assert problem(answer)[:2] == (502, "provider_failed")

    provider, http = await on("steel")
    provider.relay.close()
    provider.relay = Relay(lambda path: provider.running[0], provider.left, trustme.CA())
    session = await create(http)
    answer = await http.post(f"/v1/sessions/{session['id']}/computer", json={"action": "take_screenshot"})
    assert problem(answer)[:2] == (502, "provider_failed")
    assert provider.running[0].chrome is None
