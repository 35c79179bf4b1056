import asyncio
import base64

import crawlforge
import pytest

from tests.support import sessions
from tests.support.profiles import site_profile
from tests.support.site import Reply
from tests.support.tools import PASSWORD, SIGN_IN, ToolClient
from tests.support.waiting import until

pytestmark = pytest.mark.light

NOT_FOUND = (404, "SESSION_NOT_FOUND", "session_id")


@pytest.mark.full
async def test_signing_in(tools, server, login_url):
    session = await tools.open(login_url)
    tree = (await tools.session("snapshot", session))["snapshot"]["tree"]
    acted = await tools.session("act", session, actions=SIGN_IN)
    page = await tools.session("read", session, formats=["markdown", "html", "text", "json"])
    picture = await tools.session("screenshot", session, format="jpeg", max_inline_chars=1000)
    [listed] = (await tools.session("list"))["sessions"]
    closed = await tools.session("close", session)

    assert '@e1 [textbox] "Email"' in tree
    assert acted["success"], acted
    assert PASSWORD not in str(acted) + server.log()
    assert page["title"] == page["content"]["json"]["title"] == "Dashboard"
    assert all("Welcome, Ada" in page["content"][name] for name in ("markdown", "html", "text"))
    assert base64.b64decode(picture["screenshot"]["data"]).startswith(b"\xff\xd8")
    assert (listed["sessionId"], listed["url"]) == (session, page["url"])
    assert (closed["closed"], closed["detached"]) == (True, False)
    assert await tools.refusal(operation="snapshot", session_id=session) == NOT_FOUND


async def test_signing_in_through_the_sdk(server, login_url):
    async with crawlforge.AsyncCrawlForge(api_key=server.key, base_url=f"{server.url}/api/v1") as client:
        opened = await client.browser_session(
            operation="open", url=login_url, ttl=600, viewport={"width": 900}
        )
        session = {"session_id": opened.data["sessionId"]}
        seen = await client.browser_session(operation="snapshot", max_nodes=50, **session)
        acted = await client.call("browser_session", {"operation": "act", "actions": SIGN_IN, **session})
        page = await client.browser_session(operation="read", formats=["markdown"], **session)
        closed = await client.browser_session(operation="close", **session)
        with pytest.raises(crawlforge.CrawlForgeError) as refused:
            await client.browser_session(operation="read", **session)
        described = await client.describe("browser_session")

    assert "Welcome, Ada" in page.data["content"]["markdown"]
    assert [each.credits_used for each in (opened, seen, acted, page, closed)] == [3, 1, 1, 2, 1]
    assert (refused.value.code, bool(refused.value.request_id)) == ("SESSION_NOT_FOUND", True)
    assert described.credits_cost == 3


async def test_a_failed_action_is_a_result_with_a_fresh_look(tools, login_url):
    session = await tools.open(login_url)
    actions = [{"type": "click", "selector": "@e99"}, {"type": "wait", "duration": 0}]

    stopped = await tools.session("act", session, actions=actions)
    went_on = await tools.session("act", session, actions=actions, continue_on_error=True)

    assert (stopped["success"], stopped["code"]) == (False, "UNKNOWN_REF")
    assert [(each["code"], each["error"]) for each in stopped["actionResults"]] == [
        ("UNKNOWN_REF", stopped["error"])
    ]
    assert "Email" in stopped["snapshot"]["tree"]
    assert [each["success"] for each in went_on["actionResults"]] == [False, True]


async def test_a_refused_page_leaves_no_session_and_an_error_page_leaves_one(tools, http, site):
    site.add(
        "/robots.txt", Reply("User-agent: *\nDisallow: /private", headers={"Content-Type": "text/plain"})
    )
    private = site.add("/private", "<title>Private</title>")

    async def listed():
        return {browser["id"] for browser in (await http.get("/v1/browsers")).json()["data"]}

    others = await listed()  # Releasing all sessions spares what /v1/browsers made for other tests.
    assert await tools.refusal(operation="open", url=private) == (403, "ROBOTS_DISALLOWED", "url")
    assert (await tools.refusal(operation="open", url=private, name="refused"))[0] == 403
    assert await listed() - others == set()
    assert not site.seen("/private")

    missing = await tools.session("open", url=site.url("/missing"))
    allowed = await tools.post("browser_session", operation="open", url=private, respect_robots=False)

    assert (missing["success"], missing["httpStatus"]) == (False, 404)
    assert "robots.txt" in allowed.json()["warnings"][0]
    assert (await tools.session("list"))["count"] == 2


async def test_racing_opens_stop_at_the_keys_cap(tools, http, server, site):
    answers = await asyncio.gather(
        *(tools.post("browser_session", operation="open", url=site.url()) for _ in range(5))
    )
    assert sorted(answer.status_code for answer in answers) == [200, 200, 200, 409, 409]
    assert await tools.refusal(operation="open", url=site.url()) == (409, "SESSION_LIMIT", None)

    first = (await tools.session("list"))["sessions"][0]["sessionId"]
    await sessions.release(http, {"id": first})
    named = await tools.open(None, name="at-the-cap")
    assert await tools.open(None, name="at-the-cap") == named
    await http.delete(f"/v1/browsers/{named}")


@pytest.mark.full
async def test_a_playwright_session_is_shared_and_only_detached_from(tools, http, server, connect, login_url):
    made = await sessions.create(http)
    page = await connect(made["websocketUrl"])
    await page.goto(login_url)

    await tools.session("snapshot", made["id"])
    await tools.session("act", made["id"], actions=SIGN_IN[:1])
    async with server.http(await server.new_key("neighbour")) as other:
        assert await ToolClient(other).refusal(operation="close", session_id=made["id"]) == NOT_FOUND
        assert (await ToolClient(other).session("list"))["count"] == 0
    closed = await tools.session("close", made["id"])

    assert closed["detached"]
    assert await page.input_value("[name=email]") == "ada@example.com"
    assert (await tools.session("list"))["count"] == 0


@pytest.mark.full
async def test_a_named_browser_keeps_its_login_after_close(tools, http, login_url):
    session = await tools.open(login_url, name="keeps-login")
    await tools.session("snapshot", session)
    await tools.session("act", session, actions=SIGN_IN)
    await tools.session("close", session)

    again = await tools.session("open", name="keeps-login")
    await http.delete("/v1/browsers/keeps-login")

    assert (again["sessionId"], again["title"]) == (session, "Dashboard")


async def test_lifetimes_and_javascript_follow_the_settings(start_server, site):
    server = start_server(tool_min_ttl_seconds=1, tool_min_activity_ttl_seconds=1, allow_javascript=True)
    async with server.http() as http:
        tools = ToolClient(http)
        named = await tools.open(site.url(), name="outlives")
        script = {"type": "executeJavaScript", "script": "return 6 * 7"}
        acted = await tools.session("act", named, actions=[script])
        await tools.open(None, name="outlives", ttl=1)
        idle = {"id": await tools.open(site.url(), activity_ttl=1)}
        hibernated = {"id": await tools.open(site.url(), ttl=7)}
        await sessions.act(http, hibernated, "hibernate")

        async def none_listed():
            return (await tools.session("list"))["count"] == 0

        assert acted["actionResults"][0]["jsResult"] == 42
        assert (await sessions.reaches(http, idle, "released"))["releaseReason"] == "inactivity_timeout"
        assert (await sessions.reaches(http, hibernated, "released"))["releaseReason"] == "timeout"
        await until(none_listed)
        assert (await sessions.read(http, {"id": named}))["status"] == "live"


async def test_javascript_is_refused_before_any_action_runs(tools, site):
    session = await tools.open(site.url())
    actions = [{"type": "navigate", "url": site.url("/next")}, {"type": "executeJavaScript", "script": "1"}]

    refused = await tools.refusal(operation="act", session_id=session, actions=actions)

    assert refused == (403, "JS_EXECUTION_REFUSED_REMOTE", "actions[1].type")
    assert not site.seen("/next")


async def test_a_profile_carries_a_login_to_the_next_session(tools, http, site, login_url):
    profile = await site_profile(http, site.origin())
    first = await tools.open(login_url, profile_id=profile["id"])
    await tools.session("snapshot", first)
    await tools.session("act", first, actions=SIGN_IN)
    await tools.session("close", first)

    second = await tools.session("open", url=site.url("/home"), profile_id=profile["id"])

    assert (second["success"], second["title"]) == (True, "Dashboard")
