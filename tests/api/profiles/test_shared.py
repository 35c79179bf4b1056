"""Sessions that share a profile."""

import asyncio
import contextlib
import random
import shutil
import time

import psutil
import pytest

from tests.support.profiles import SIGNED_OUT, add_login, read_profile, signed_in, site_profile, visit
from tests.support.rotating import RotatingSite
from tests.support.sessions import act, create, problem, reaches, read, release
from tests.support.site import Reply
from tests.support.tools import ToolClient
from tests.support.user_data import sign_in_elsewhere
from tests.support.waiting import until
from tests.support.wire import wire

pytestmark = pytest.mark.light
SHARED = {"profileMode": "shared"}
HELD = "[document.cookie.split('; ').sort().join(), Object.entries(localStorage).sort().join(' ')]"
WORK = "fetch('/work').then((answer) => answer.text())"
IN_DATABASE = """new Promise((done) => Object.assign(indexedDB.open("d"), {
    onupgradeneeded: (event) => event.target.result.createObjectStore("s"),
    onsuccess(event) {
        const transaction = event.target.result.transaction("s", "readwrite");
        const request = transaction.objectStore("s").%s;
        transaction.oncomplete = () => done(request.result);
    } }))"""


async def run(session, script):
    async with wire(session.get("websocketUrl") or session["cdp_url"]) as client:
        return await client.evaluate(script)


async def comes_to_hold(session, expected):
    async with wire(session["websocketUrl"]) as client:
        with contextlib.suppress(AssertionError):
            await until(lambda: client.evaluate(f"JSON.stringify({HELD}) == JSON.stringify({expected})"))
        assert await client.evaluate(HELD) == expected


async def versions(http, profile_id):
    return (await http.get(f"/v1/profiles/{profile_id}/versions")).json()["versions"]


@pytest.mark.parametrize("kind", ["site", "browser"])
async def test_each_session_gives_what_it_changed_and_takes_the_rest(http, site, kind):
    home = site.add("/", "<title>Home</title>")
    own = (
        {"profileId": (await site_profile(http, site.origin()))["id"]}
        if kind == "site"
        else {"persistProfile": True}
    )
    first = await create(http, **own, tabyard=SHARED)
    profile_id = first["profileId"]
    await visit(
        first["websocketUrl"],
        home,
        "document.cookie = 'a=1'; document.cookie = 'b=1'; localStorage.x = localStorage.y = 1",
    )
    saved = await http.post(
        f"/v1/profiles/{profile_id}/save", json={"revision": 0, "browser_id": first["id"]}
    )
    assert (saved.json()["state"], saved.json()["cookie_count"]) == ("ready", 2)
    second, stale = [await create(http, profileId=profile_id, tabyard=SHARED) for _ in range(2)]
    for session in (second, stale):
        assert await visit(session["websocketUrl"], home, HELD) == ["a=1,b=1", "x,1 y,1"]
    await act(http, stale, "hibernate")

    await asyncio.gather(
        run(first, "document.cookie = 'a=2'; localStorage.removeItem('x')"),
        run(second, "document.cookie = 'b=; max-age=0'; document.cookie = 'c=2'; localStorage.z = 2"),
    )
    merged = ["a=2,c=2", "y,1 z,2"]
    for session in (first, second):
        await comes_to_hold(session, merged)
    await release(http, second)
    # Its tab is opened again as it resumes, and that request already has the new cookies.
    await act(http, stale, "resume")
    assert sorted(site.seen("/")[-1].headers["Cookie"].split("; ")) == ["a=2", "c=2"]
    assert await visit(stale["websocketUrl"], home, HELD) == merged

    # A sign-out reaches a browser that shows another site, and one restore undoes it for all.
    await visit(stale["websocketUrl"], site.url("/", "b.test"), "1")
    await run(first, "for (const name of 'ac') document.cookie = name + '=; max-age=0'; localStorage.clear()")
    await release(http, first)
    await ToolClient(http).session(
        "act", stale["id"], actions=[{"type": "navigate", "url": home}], respect_robots=False
    )
    assert await run(stale, HELD) == ["", ""]
    assert (await read_profile(http, profile_id))["cookie_count"] == 0
    last = (await versions(http, profile_id))[0]
    assert last["cookie_count"] == 2
    (await http.post(f"/v1/profiles/{profile_id}/versions/{last['number']}/restore")).raise_for_status()
    await comes_to_hold(stale, merged)
    await release(http, stale)
    assert (await read(http, stale))["tabyard"]["profileSync"] == "saved"
    plain = await create(http, profileId=profile_id)
    assert await visit(plain["websocketUrl"], home, HELD) == merged


async def test_ten_browsers_work_in_turn_with_a_rotating_token(request, server, http, site):
    """Pass --rotations 200 --timeout 900 for the whole trial."""
    rotations, rotating, chance = (
        request.config.getoption("--rotations") or 30,
        RotatingSite(site),
        random.Random(20),
    )
    profile_id = (await site_profile(http, site.origin()))["id"]
    processes = {}

    async def start(url):
        before = set(server.chromes())
        session = await create(
            http, profileId=profile_id, timeout=900_000, tabyard=SHARED | {"onCrash": "recover"}
        )
        processes[session["id"]] = set(server.chromes()) - before
        await visit(session["websocketUrl"], url, "1")
        return session

    async def has_token(client):
        return rotating.token in [
            each["value"] for each in (await client.call("Storage.getCookies"))["cookies"]
        ]

    sessions = [await start(rotating.login)] + [await start(rotating.home) for _ in range(9)]
    await visit(sessions[0]["websocketUrl"], rotating.home)  # Or it would sign in again as it resumes.
    for turn in range(rotations):
        async with wire(sessions[turn % 10]["websocketUrl"]) as client:
            await until(lambda client=client: has_token(client), "the token to arrive")
            await until(lambda client=client: client.evaluate("document.title == 'Home'"), "its page")
            assert await client.evaluate(WORK) == "signed in"
        assert (rotating.rotations, rotating.refused) == (turn + 1, 0)
        # Any but the one that has just worked: a token that dies with its only holder is lost anywhere.
        victim = sessions[(turn + chance.randrange(1, 10)) % 10]
        if turn % 15 == 7 and (chromes := processes.pop(victim["id"], None)):
            for process in chromes:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            await reaches(http, victim, "hibernated")
            before = set(server.chromes())
            await act(http, victim, "resume")
            processes[victim["id"]] = set(server.chromes()) - before
    assert any([(await read(http, session))["recoveredAt"] for session in sessions])
    await asyncio.gather(*(release(http, session) for session in sessions))
    later = await create(http, profileId=profile_id)
    assert await visit(later["websocketUrl"], rotating.work, "document.body.innerText") == "signed in"


@pytest.mark.full
async def test_a_sleepers_page_runs_only_once_it_has_the_new_token_and_agents_need_not_wait(http, site):
    rotating, tools = RotatingSite(site), ToolClient(http)
    shared = {"profile_id": (await site_profile(http, site.origin()))["id"], "profile_mode": "shared"}
    agents = [
        await tools.open(url, respect_robots=False, **shared) for url in (rotating.login, rotating.home)
    ]
    for turn in range(4):
        await tools.session(
            "act",
            agents[turn % 2],
            actions=[{"type": "navigate", "url": rotating.work}],
            respect_robots=False,
        )
    assert (rotating.rotations, rotating.refused) == (4, 0)

    sleeper = (await http.post("/v1/browsers", json=shared)).json()
    assert sleeper["profile_mode"] == "shared"
    # Its timer finds that time has jumped, as a page's does that renews a token.
    renewing = f"""let last = Date.now();
        setInterval(() => {{ if (Date.now() - last > 1500) window.said ??= {WORK}; last = Date.now() }}, 5)"""
    await visit(sleeper["cdp_url"], rotating.home, renewing)
    (await http.post(f"/v1/browsers/{sleeper['id']}/sleep")).raise_for_status()
    awake_from = asyncio.get_running_loop().time() + 1.6
    await tools.session(
        "act", agents[0], actions=[{"type": "navigate", "url": rotating.work}], respect_robots=False
    )
    await until(lambda: asyncio.get_running_loop().time() > awake_from, "the sleep to be long enough")
    assert await until(lambda: run(sleeper, "window.said")) == "signed in"
    assert rotating.refused == 0


async def test_cookies_keep_their_scope_and_indexeddb_is_that_of_the_last_session_that_wrote(http, site):
    home = site.add("/", "<title>Home</title>")
    maker = await create(http, persistProfile=True)
    await visit(maker["websocketUrl"], home, IN_DATABASE % "put('first', 1)")
    await release(http, maker)
    early, late, reader = [await create(http, profileId=maker["profileId"], tabyard=SHARED) for _ in range(3)]
    await visit(early["websocketUrl"], home, "document.cookie = 'a=1';" + IN_DATABASE % "put('early', 1)")
    await visit(late["websocketUrl"], home, IN_DATABASE % "put('late', 1)")
    assert await visit(reader["websocketUrl"], home, IN_DATABASE % "get(1)") == "first"
    partition = {"topLevelSite": "https://b.test", "hasCrossSiteAncestor": True}
    odd = [
        {"name": "__Host-x", "domain": "c.test", "httpOnly": True, "sameSite": "Strict"},
        {"name": "wide", "domain": ".c.test", "path": "/in", "expires": int(time.time()) + 9000},
        {"name": "apart", "domain": "c.test", "sameSite": "None", "partitionKey": partition},
    ]
    async with wire(early["websocketUrl"]) as giver, wire(late["websocketUrl"]) as taker:

        async def jar(client):
            found = (await client.call("Storage.getCookies"))["cookies"]
            return {
                each["name"]: {name: each[name] for name in each if "source" not in name} for each in found
            }

        async def agree(count):
            return len(given := await jar(giver)) == count and given == await jar(taker)

        for more, count in (({}, 4), ({"expires": 1}, 1)):
            cookies = [{"value": "1", "path": "/", "secure": True} | each | more for each in odd]
            await giver.call("Storage.setCookies", {"cookies": cookies})
            await until(lambda count=count: agree(count), "cookies of every scope to be shared")
    said = [(await act(http, session, "release"))["message"] for session in (early, late, reader)]
    assert ["IndexedDB cannot be merged" in message for message in said] == [False, True, False]
    assert "IndexedDB cannot be merged" in (await read_profile(http, maker["profileId"]))["warnings"][0]
    plain = await create(http, profileId=maker["profileId"])
    assert await visit(plain["websocketUrl"], home, IN_DATABASE % "get(1)") == "late"
    assert await run(plain, "document.cookie") == "a=1"


async def test_sharing_is_refused_by_name_where_it_cannot_hold_and_a_fork_shares_too(http, site):
    profile = await site_profile(http, add_login(site).origin())
    path, own = f"/v1/profiles/{profile['id']}", {"profileId": profile["id"]}
    for route, body, param in (
        ("sessions", {"tabyard": SHARED}, "tabyard.profileMode"),
        ("sessions", own | {"tabyard": {"profileMode": "both"}}, "tabyard.profileMode"),
        ("sessions", own | {"persistProfile": False, "tabyard": SHARED}, "persistProfile"),
        ("browsers", {"profile_mode": "shared"}, "profile_mode"),
    ):
        assert problem(await http.post(f"/v1/{route}", json=body)) == (400, "invalid_request", param)
    named = {"name": "holder", "profile_id": profile["id"]}
    (await http.post("/v1/browsers", json=named)).raise_for_status()
    assert problem(await http.post("/v1/browsers", json=named | {"profile_mode": "shared"}))[:2] == (
        409,
        "name_taken",
    )
    assert problem(await http.post("/v1/sessions", json=own | {"tabyard": SHARED}))[:2] == (
        409,
        "profile_busy",
    )
    await http.delete("/v1/browsers/holder")

    sharer = await create(http, **own, tabyard=SHARED)
    assert problem(await http.post("/v1/sessions", json=own))[:2] == (409, "profile_busy")
    revision = (await read_profile(http, profile["id"]))["revision"]
    assert problem(await http.delete(path, params={"revision": revision}))[:2] == (409, "profile_busy")
    (fork,) = (await act(http, sharer, "fork"))["sessions"]
    assert (await http.get(f"{path}/sessions")).json()["sessions"] == [
        {"id": each["id"], "name": None, "profile_mode": "shared"} for each in (sharer, fork)
    ]
    assert await visit(sharer["websocketUrl"], site.url("/me")) == SIGNED_OUT
    await visit(
        fork["websocketUrl"], site.url("/login?ann"), "for (let n = 0; n < 600; n++) localStorage[n] = n"
    )
    assert "at most 512" in (await act(http, fork, "release"))["message"]

    async def has_cookie():
        return (await visit(sharer["websocketUrl"], site.url("/me")))[0] == signed_in("ann")[0]

    await until(has_cookie, "the cookie, which fits")


@pytest.mark.parametrize("mode", ["default", "shared"])
async def test_a_sign_on_origin_that_was_left_out_is_named_and_can_be_added(http, site, mode):
    sign_on = site.origin("id.test")
    site.pages["/sso"] = Reply(
        status=302, headers={"Location": site.url("/login?ann"), "Set-Cookie": "sso=1; HttpOnly"}
    )
    profile = await site_profile(http, add_login(site).origin())
    path = f"/v1/profiles/{profile['id']}"
    session = await create(http, profileId=profile["id"], tabyard={"profileMode": mode})
    storing = site.origin("keys.test")  # It sets no cookie.
    await visit(session["websocketUrl"], f"{storing}/me", "localStorage.token = 1")
    await visit(session["websocketUrl"], f"{sign_on}/sso")
    saved = (await http.post(f"{path}/save", json={"revision": 1, "browser_id": session["id"]})).json()
    assert (saved["cookie_count"], saved["left_out_origins"]) == (1, [sign_on, storing])
    assert sign_on in saved["warnings"][0]
    assert sign_on in (await read(http, session))["tabyard"]["warnings"][0]

    (await http.post(f"{path}/origins", json={"origins": [sign_on, storing]})).raise_for_status()
    assert (await act(http, session, "release"))["message"].endswith("has ended.")
    whole = await read_profile(http, profile["id"])
    assert (whole["cookie_count"], whole["left_out_origins"], whole["warnings"]) == (2, [], [])
    later = await create(http, profileId=profile["id"])
    assert await visit(later["websocketUrl"], f"{storing}/me", "localStorage.token") == "1"


async def test_an_upload_is_shared_without_losing_what_only_its_files_hold(http, playwright, site, tmp_path):
    folder = await sign_in_elsewhere(playwright, tmp_path / "chrome", site, "ann")
    shutil.make_archive(tmp_path / "profile", "zip", folder)
    archive = (tmp_path / "profile.zip").read_bytes()
    profile_id = (await http.post("/v1/profiles", files={"userDataDir": archive})).json()["id"]
    sharer = await create(http, profileId=profile_id, tabyard=SHARED)
    replacing = await http.patch(f"/v1/profiles/{profile_id}", files={"userDataDir": archive})
    assert problem(replacing)[:2] == (409, "profile_busy")
    site.pages["/out"] = Reply(
        "<script>localStorage.left = 1</script>", headers={"Set-Cookie": "sid=; Max-Age=0"}
    )
    await visit(sharer["websocketUrl"], site.url("/out"))
    await visit(sharer["websocketUrl"], site.url("/me"))  # Or it would sign out again as it resumes.
    await act(http, sharer, "hibernate")

    plain = await create(http, profileId=profile_id)
    assert await visit(plain["websocketUrl"], site.url("/me"), "[...seen, localStorage.left]") == [
        "",
        "ann",
        "1",
    ]
    signed_in_last = next(each for each in await versions(http, profile_id) if each["cookie_count"])
    (
        await http.post(f"/v1/profiles/{profile_id}/versions/{signed_in_last['number']}/restore")
    ).raise_for_status()
    assert await visit(sharer["websocketUrl"], site.url("/me")) == signed_in("ann")
