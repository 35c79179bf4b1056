"""/v1/browsers makes, finds, changes and stops browsers, with the statuses and codes that it promises."""

import asyncio
import shutil
import uuid

import pytest

from tests.support.browsers import becomes, change, listed, look, make, path, sleep
from tests.support.sessions import create, problem, read, release
from tests.support.waiting import until
from tests.support.wire import refusal, wire

WEEK = 7 * 24 * 3600


def idle(browser):
    return [browser[f"{name}_seconds"] for name in ("sleep_after", "connection_idle", "delete_after_idle")]


async def test_every_field_may_be_left_out(http, connect, site):
    answer = await http.post("/v1/browsers")
    browser = answer.json()
    assert (answer.status_code, answer.headers["location"]) == (201, path(browser))
    assert (browser["kind"], browser["region"], browser["state"]) == ("headless", "local", "awake")
    assert (idle(browser), browser["metadata"], browser["warnings"]) == ([60, 300, WEEK], {}, [])
    empty = ("name", "proxy", "egress", "profile_id", "profile_sync", "recovered_at", "end_reason")
    assert [browser[field] for field in empty] == [None] * len(empty)
    assert browser["usage"].keys() == {"awake_seconds", "proxy_bytes", "egress_bytes"}
    assert browser["created_at"] <= browser["last_active_at"]
    page = await connect(browser["cdp_url"])
    await page.goto(site.url())
    assert await page.title() == "Home"
    assert (await http.get(browser["live_url"])).status_code == 200
    assert (await read(http, browser))["tabyard"]["onCrash"] == "recover"


async def test_options_shape_the_browser(http):
    browser = await make(
        http,
        dimensions={"width": 900, "height": 600},
        locale="de-DE",
        timezone="Asia/Tokyo",
        user_agent="Agent/42",
        on_crash="end",
        sleep_after_seconds=30,
        delete_after_idle_seconds=None,
        proxy=None,
    )
    assert idle(browser) == [30, 300, None]
    assert (await read(http, browser))["tabyard"]["onCrash"] == "end"
    async with wire(browser["cdp_url"]) as client:
        zone = "Intl.DateTimeFormat().resolvedOptions().timeZone"
        seen = await client.evaluate(f"[innerWidth, navigator.language, {zone}, navigator.userAgent]")
    assert seen == [900, "de-DE", "Asia/Tokyo", "Agent/42"]


async def test_a_profile_signs_the_browser_in(http, connect, site):
    first = await create(http, persistProfile=True, dimensions={"width": 700, "height": 500})
    page = await connect(first["websocketUrl"])
    await page.goto(site.url())
    await page.evaluate("document.cookie = 'who=me; max-age=999'")
    await release(http, first)

    async def saved():
        return (await http.get(f"/v1/profiles/{first['profileId']}")).json()["status"] == "READY"

    await until(saved)
    browser = await make(http, kind="headless", profile_id=first["profileId"])
    page = await connect(browser["cdp_url"])
    await page.goto(site.url())
    assert await page.evaluate("[document.cookie, innerWidth]") == ["who=me", 700]
    assert browser["profile_id"] == first["profileId"]


async def test_a_name_answers_the_same_browser_until_it_is_stopped(http, shared_server):
    body = {"name": "agent-42", "kind": "shell"}
    answers = await asyncio.gather(*(http.post("/v1/browsers", json=body) for _ in range(5)))
    assert sorted(answer.status_code for answer in answers) == [200, 200, 200, 200, 201]
    [browser_id] = await listed(http)
    assert {answer.json()["id"] for answer in answers} == {browser_id}

    assert (await http.post("/v1/browsers/agent-42/sleep")).json()["state"] == "asleep"
    again = await http.post("/v1/browsers", json={"name": "agent-42"})
    assert (again.status_code, again.json()["id"], again.json()["state"]) == (200, browser_id, "awake")
    other_kind = await http.post("/v1/browsers", json={"name": "agent-42", "kind": "chromium"})
    assert problem(other_kind) == (409, "name_taken", "name")
    async with shared_server.http() as stranger:
        for reference in ("agent-42", browser_id):
            assert (await stranger.get(f"/v1/browsers/{reference}")).status_code == 404

    stopped = (await http.delete("/v1/browsers/agent-42")).json()
    assert (stopped["state"], stopped["end_reason"], stopped["cdp_url"]) == (
        "stopped",
        "user_requested",
        None,
    )
    assert (await http.delete(path(stopped))).json() == stopped
    assert await refusal(again.json()["cdp_url"]) == (401, "invalid_link")
    for action in ("sleep", "rotate-url"):
        assert problem(await http.post(path(stopped, action)))[:2] == (409, "session_ended")
    assert (await http.get("/v1/browsers/agent-42")).status_code == 404
    assert (await make(http, name="agent-42"))["id"] != browser_id


async def test_bad_requests_are_refused_by_name_and_make_nothing(http):
    names = ("profiles", "", "two words", "a/b", "..", "ünï", "line\n", "x" * 65, str(uuid.uuid4()))
    refusals = [
        *(({"name": name}, (400, "invalid_name", "name")) for name in names),
        ({"proxy": {"url": "ftp://me:secret@proxy.test:3128"}}, (400, "invalid_proxy", "proxy.url")),
        ({"egress": {"deny": ["a.test/path"]}}, (400, "invalid_request", "egress.deny[0]")),
        ({"region": "mars"}, (400, "invalid_request", "region")),
        ({"kind": "firefox"}, (400, "invalid_request", "kind")),
        ({"sleep_after_seconds": 0}, (400, "invalid_request", "sleep_after_seconds")),
        ({"connection_idle_seconds": True}, (400, "invalid_request", "connection_idle_seconds")),
        ({"delete_after_idle_seconds": 10**12}, (400, "invalid_request", "delete_after_idle_seconds")),
        ({"timeout": 1000}, (400, "unknown_field", "timeout")),
    ]
    for body, expected in refusals:
        answer = await http.post("/v1/browsers", json=body)
        assert (problem(answer), "secret" in answer.text) == (expected, False), body
    assert (await http.post("/v1/browsers", json={"profile_id": str(uuid.uuid4())})).status_code == 404
    assert await listed(http) == []


async def test_lists_filter_and_page(http):
    awake, asleep, stopped = [
        (await make(http, name=name, metadata={"team": team}))["id"]
        for name, team in (("a", "red"), ("b", "red"), ("c", "blue"))
    ]
    await http.post("/v1/browsers/b/sleep")
    await http.delete("/v1/browsers/c")
    assert await listed(http) == await listed(http, **{"metadata[team]": "red"}) == [asleep, awake]
    assert await listed(http, **{"metadata[team]": "blue"}) == await listed(http, state="failed") == []
    assert await listed(http, name="a") == await listed(http, state="awake") == [awake]
    assert (await listed(http, state="asleep"), await listed(http, state="stopped")) == ([asleep], [stopped])

    first = (await http.get("/v1/browsers?limit=1")).json()
    last = (await http.get(f"/v1/browsers?limit=1&cursor={first['next_cursor']}")).json()
    assert ([first["data"][0]["id"], last["data"][0]["id"]], last["next_cursor"]) == ([asleep, awake], None)
    for query in ("state=live", "limit=0", "cursor=nonsense"):
        assert problem(await http.get(f"/v1/browsers?{query}")) == (
            400,
            "invalid_request",
            query.split("=")[0],
        )
    assert (await http.get("/v1/browsers/profiles")).status_code == 200


async def test_patch_changes_what_is_sent_and_null_resets_it(http):
    browser = await make(http, sleep_after_seconds=90, metadata={"a": "1", "b": "2"})
    await sleep(http, browser)
    await asyncio.gather(
        change(http, browser, connection_idle_seconds=20),
        change(http, browser, delete_after_idle_seconds=500),
    )
    changed = await change(http, browser)
    assert (idle(changed), changed["metadata"]) == ([90, 20, 500], {"a": "1", "b": "2"})
    changed = await change(http, browser, metadata={"c": "3"}, sleep_after_seconds=None, proxy=None)
    assert (idle(changed), changed["metadata"]) == ([60, 20, 500], {"c": "3"})
    await change(http, browser, connection_idle_seconds=None, delete_after_idle_seconds=None, metadata=None)

    proxied = await http.patch(path(browser), json={"proxy": {}, "sleep_after_seconds": 5})
    assert problem(proxied) == (400, "invalid_request", "proxy.url")
    assert problem(await http.patch(path(browser), json={"name": "new"})) == (400, "unknown_field", "name")
    changed = await look(http, browser)
    assert (idle(changed), changed["metadata"], changed["state"]) == ([60, 300, None], {}, "asleep")


async def test_a_session_from_steels_face_works_here_and_release_all_skips_named_browsers(http):
    session, named = await create(http, tabyard={"kind": "shell"}), await make(http, name="kept")
    shown = await change(http, session, metadata={"a": "1"})
    assert (idle(shown), shown["metadata"]) == ([None] * 3, {"a": "1"})
    assert shown["cdp_url"] == session["websocketUrl"]
    refused = await http.patch(path(session), json={"sleep_after_seconds": 5})
    assert problem(refused) == (400, "invalid_request", "sleep_after_seconds")
    assert (await sleep(http, session))["state"] == "asleep"
    assert (await read(http, session))["status"] == "live"
    await http.post("/v1/sessions/release")
    assert [(await look(http, each))["state"] for each in (session, named)] == ["stopped", "awake"]


async def test_scopes(http, without_url, shared_server, project):
    browser = await make(without_url, name="hidden")
    answers = [
        browser,
        await look(without_url, browser),
        await change(without_url, browser),
        await sleep(without_url, browser),
        (await without_url.post(path(browser, "rotate-url"))).json(),
        (await without_url.post("/v1/browsers", json={"name": "hidden"})).json(),
        *(await without_url.get("/v1/browsers")).json()["data"],
    ]
    assert {(answer["cdp_url"], answer["live_url"]) for answer in answers} == {(None, None)}
    assert (await look(http, browser))["cdp_url"]
    async with shared_server.http(await shared_server.new_key(project, ("read",))) as reader:
        assert await listed(reader) == [browser["id"]]
        writes = [
            await reader.post("/v1/browsers"),
            await reader.patch(path(browser), json={}),
            await reader.delete(path(browser)),
            await reader.post(path(browser, "sleep")),
            await reader.post(path(browser, "rotate-url")),
        ]
    assert {problem(answer)[:2] for answer in writes} == {(403, "forbidden")}


async def test_location_has_the_public_prefix(http):
    answer = await http.post("/v1/browsers", json={"kind": "shell"}, headers={"X-Forwarded-Prefix": "/yard"})
    assert answer.headers["location"] == "/yard" + path(answer.json())


@pytest.mark.parametrize("asleep", [False, True])
async def test_rotate_url_ends_the_old_addresses_and_their_connections(http, shared_server, key, asleep):
    old = await make(http)
    by_key = f"{shared_server.connect_url}?sessionId={old['id']}&apiKey={key}"
    async with wire(old["cdp_url"]) as leaked, wire(by_key) as trusted:
        await leaked.evaluate("self.mark = 'before'")
        if asleep:
            await sleep(http, old)
        new = (await http.post(path(old, "rotate-url"))).raise_for_status().json()
        assert leaked.socket.close_code or leaked.socket.protocol.close_rcvd
        assert (await leaked.goodbye()).code == 1008
        assert await trusted.evaluate("mark") == "before"
    assert await refusal(old["cdp_url"]) == (401, "invalid_link")
    assert problem(await http.get(old["live_url"]))[:2] == (401, "invalid_link")
    assert (await http.get(new["live_url"])).status_code == 200
    async with wire(new["cdp_url"]) as client:
        assert await client.evaluate("mark") == "before"


async def test_a_crash_recovers_or_fails_as_asked(http):
    recovering, ending = await make(http), await make(http, on_crash="end")
    for browser in (recovering, ending):
        async with wire(browser["cdp_url"]) as client:
            await client.post("Browser.crash")
            await client.goodbye()
    assert (await becomes(http, recovering, "hibernated"))["recovered_at"]
    assert (await becomes(http, ending, "failed"))["end_reason"] == "browser_crashed"
    assert await listed(http, state="failed") == [ending["id"]]


async def test_a_browser_that_cannot_start_leaves_nothing(start_server, tmp_path):
    server = start_server(warm=0, chrome_shell=shutil.which("false"))
    async with server.http() as http:
        failed = await http.post("/v1/browsers", json={"name": "a", "kind": "shell"})
        assert (*problem(failed)[:2], failed.json()["retryable"]) == (503, "session_failed", True)
        assert await listed(http) == await listed(http, state="failed") == []
    server.stop()
    server.settings["chrome_shell"] = tmp_path / "missing"
    async with server.start().http() as http:
        missing = await http.post("/v1/browsers", json={"name": "a", "kind": "shell"})
        assert problem(missing) == (503, "not_served_here", "kind")
