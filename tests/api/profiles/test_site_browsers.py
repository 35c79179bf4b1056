"""Site profiles in real browsers."""

import asyncio

import pytest

from tests.support.profiles import (
    SIGNED_OUT,
    add_login,
    import_state,
    read_profile,
    signed_in,
    site_profile,
    visit,
)
from tests.support.sessions import create, problem, read, release
from tests.support.site import Reply

pytestmark = pytest.mark.light


async def save(http, profile_id, session):
    body = {"revision": (await read_profile(http, profile_id))["revision"], "browser_id": session["id"]}
    return await http.post(f"/v1/profiles/{profile_id}/save", json=body)


@pytest.mark.full
async def test_a_stop_saves_the_sites_own_sign_in_for_any_face(http, site):
    profile = await site_profile(http, add_login(site).origin())
    browser = (await http.post("/v1/browsers", json={"profile_id": profile["id"]})).raise_for_status().json()
    held = await read_profile(http, profile["id"])
    assert (held["state"], held["browser_id"], browser["profile_sync"]) == ("busy", browser["id"], "pending")
    await visit(browser["cdp_url"], site.url("/login?bob", "b.test"))
    await visit(browser["cdp_url"], site.url("/login?ann"), r"localStorage['odd\ud800'] = '\udc00'; 1")
    (await http.delete(f"/v1/browsers/{browser['id']}")).raise_for_status()
    assert (await http.get(f"/v1/browsers/{browser['id']}")).json()["profile_sync"] == "saved"
    saved = await read_profile(http, profile["id"])
    assert [saved[field] for field in ("state", "browser_id", "revision", "cookie_count")] == [
        "ready",
        None,
        2,
        1,
    ]

    address = (await create(http, profileId=profile["id"]))["websocketUrl"]
    assert await visit(address, site.url("/me")) == signed_in("ann")
    assert await visit(address, site.url(), r"localStorage['odd\ud800'] == '\udc00'")
    assert await visit(address, site.url("/me", "b.test")) == SIGNED_OUT


async def test_a_cookie_that_chrome_will_not_take_back_costs_neither_a_resume_nor_the_profile(http, site):
    start = {
        "profileId": (await site_profile(http, add_login(site).origin()))["id"],
        "tabyard": {"kind": "shell"},
    }
    session = await create(http, **start)
    # Over CDP the path is escaped first, which makes it too long.
    await visit(
        session["websocketUrl"], site.url("/login?ann"), f"document.cookie = 'odd=1; path=/{'^' * 1000}'"
    )
    (await http.post(f"/v1/sessions/{session['id']}/hibernate")).raise_for_status()
    assert (await read_profile(http, start["profileId"]))["cookie_count"] == 2

    assert await visit(session["websocketUrl"], site.url("/me")) == signed_in("ann")
    await visit(session["websocketUrl"], site.url(), f"document.cookie = 'odd=1; path=/{'^' * 1000}'")
    await release(http, session)
    assert await visit((await create(http, **start))["websocketUrl"], site.url("/me")) == signed_in("ann")


async def test_of_racing_starts_one_holds_the_profile_and_nothing_else_may_touch_it(http, site):
    profile = await site_profile(http, site.origin())
    path, start = f"/v1/profiles/{profile['id']}", {"profileId": profile["id"]}
    answers = await asyncio.gather(*(http.post("/v1/sessions", json=start) for _ in range(4)))
    (holder,) = [answer.json() for answer in answers if answer.is_success]
    refused = [answer for answer in answers if not answer.is_success]
    refused.append(await http.patch(path, json={"revision": 1, "name": "Other"}))
    refused.append(await import_state(http, profile))
    refused.append(await http.request("DELETE", path, json={"revision": 1}))
    assert {problem(answer)[:2] for answer in refused} == {(409, "profile_busy")}
    assert (await read_profile(http, profile["id"]))["browser_id"] == holder["id"]
    assert problem(await save(http, profile["id"], {"id": "another"})) == (409, "conflict", "browser_id")
    stale = await http.post(f"{path}/save", json={"revision": 7, "browser_id": holder["id"]})
    assert problem(stale) == (409, "stale_revision", "revision")
    assert (await http.post(f"/v1/sessions/{holder['id']}/fork", json={"count": 1})).status_code == 409


async def test_a_capture_past_a_limit_keeps_the_last_good_state(http, site):
    profile_id = (await site_profile(http, add_login(site).origin()))["id"]
    session = await create(http, profileId=profile_id)
    address = session["websocketUrl"]
    await visit(address, site.url("/login?ann"), "for (let n = 0; n < 512; n++) localStorage[n] = n")
    refused = await save(http, profile_id, session)
    assert problem(refused)[:2] == (409, "save_failed")
    assert "512" in refused.json()["message"]
    await visit(address, site.url(), "localStorage.removeItem(0)")
    retried = (await save(http, profile_id, session)).json()
    assert (retried["state"], retried["error"], retried["local_storage_count"]) == ("busy", None, 512)

    await visit(address, site.url("/login?bob"), "(localStorage[1] = 'x'.repeat(300_000)).length")
    await release(http, session)
    assert (await read(http, session))["tabyard"]["profileSync"] == "failed"
    failed = await read_profile(http, profile_id)
    assert (failed["state"], failed["status"], failed["revision"]) == (
        "save_failed",
        "READY",
        retried["revision"],
    )
    assert "256 KiB" in failed["error"]
    address = (await create(http, profileId=profile_id))["websocketUrl"]
    assert await visit(address, site.url("/me")) == signed_in("ann")


async def test_sleep_and_hibernation_save_and_go_on_holding(http, site):
    profile = await site_profile(
        http, add_login(site).origin(), allowed_origins=[site.origin(), site.origin("b.test")]
    )
    browser = (await http.post("/v1/browsers", json={"profile_id": profile["id"]})).json()
    rests = {
        "a.test": f"/v1/browsers/{browser['id']}/sleep",
        "b.test": f"/v1/sessions/{browser['id']}/hibernate",
    }
    for count, (host, rest) in enumerate(rests.items(), 1):
        await visit(browser["cdp_url"], site.url("/login?ann", host))
        (await http.post(rest)).raise_for_status()
        saved = await read_profile(http, profile["id"])
        assert (saved["state"], saved["cookie_count"], saved["origin_count"]) == ("busy", count, count)
    assert (await http.post("/v1/sessions", json={"profileId": profile["id"]})).status_code == 409
    assert (await save(http, profile["id"], browser)).json()["cookie_count"] == 2
    await http.delete(f"/v1/browsers/{browser['id']}")
    assert (await read_profile(http, profile["id"]))["state"] == "ready"


@pytest.mark.full
async def test_a_stuck_tab_does_not_cost_the_sign_in(http, site):
    profile_id = (await site_profile(http, add_login(site).origin()))["id"]
    session = await create(http, profileId=profile_id)
    await visit(session["websocketUrl"], site.url("/login?ann"), "setTimeout(() => { for (;;); })")
    await release(http, session)
    saved = await read_profile(http, profile_id)
    assert (saved["state"], saved["cookie_count"], saved["local_storage_count"]) == ("ready", 1, 1)


async def test_a_start_that_fails_lets_go(http):
    profile = await site_profile(http)
    context = {"cookies": [{"name": "bad", "value": ";", "domain": "a.test"}]}
    answer = await http.post("/v1/sessions", json={"profileId": profile["id"], "sessionContext": context})
    assert answer.status_code == 400
    assert await read_profile(http, profile["id"]) == profile


@pytest.mark.full
async def test_the_state_that_playwright_writes_is_imported(http, connect, secure_site, authority):
    site, trust = add_login(secure_site), {"caCertificates": [authority.cert_pem.bytes().decode()]}
    site.pages["/chips"] = Reply(
        headers={"Set-Cookie": "__Host-chip=1; Secure; Path=/; SameSite=None; Partitioned"}
    )
    page = await connect((await create(http, **trust))["websocketUrl"])
    for url in (site.url("/login?bob", "b.test"), site.url("/chips"), site.url("/login?ann")):
        await page.goto(url)
    await page.evaluate("""new Promise((done) => Object.assign(indexedDB.open("db"), {
        onupgradeneeded: (event) => event.target.result.createObjectStore("s").put("v", "k"),
        onsuccess: done }))""")
    written = await page.context.storage_state(indexed_db=True, opfs=True, credentials=True)
    assert any(cookie.get("partitionKey") for cookie in written["cookies"])

    profile = await site_profile(http, site.origin())
    imported = (await import_state(http, profile, **written)).json()
    assert imported["warnings"] == [
        "Cookies outside allowed_origins were left out: 1.",
        "Origins outside allowed_origins were left out: 1.",
        "IndexedDB databases were left out: 1.",
    ]
    for _ in ("as imported", "as captured"):
        session = await create(http, profileId=profile["id"], **trust)
        page = await connect(session["websocketUrl"])
        own = [cookie for cookie in written["cookies"] if cookie["domain"] == "a.test"]
        assert sorted(await page.context.cookies(), key=str) == sorted(own, key=str)
        await page.goto(site.url("/me"))
        assert await page.evaluate("localStorage.who") == "ann"
        await release(http, session)
