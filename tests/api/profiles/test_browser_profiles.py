"""Browser profiles, as Steel's clients use them."""

import asyncio

import pytest

from tests.support.profiles import add_login, import_state, read_profile, signed_in, visit
from tests.support.sessions import create, problem, release

OPEN_DATABASE = """new Promise((done) => Object.assign(indexedDB.open("db"), {
    onupgradeneeded: (event) => event.target.result.createObjectStore("s").put(new Map([[1, "kept"]]), "k"),
    onsuccess: (event) => event.target.result.transaction("s").objectStore("s").get("k").onsuccess =
        (read) => done(read.target.result.get(1)) }))"""


async def test_a_sign_in_just_before_release_starts_many_sessions_and_the_last_save_wins(http, steel, site):
    add_login(site)
    size = {"width": 900, "height": 700}
    first = await steel.sessions.create(persist_profile=True, dimensions=size, user_agent="Agent/1")
    assert (await steel.profiles.get(first.profile_id)).status == "UPLOADING"
    early = await http.post("/v1/sessions", json={"profileId": first.profile_id})
    assert problem(early)[:2] == (409, "profile_not_ready")
    assert await visit(first.websocket_url, site.url("/login?ann"), OPEN_DATABASE) == "kept"
    await steel.sessions.release(first.id)
    profile = await steel.profiles.get(first.profile_id)
    assert (profile.status, profile.source_session_id) == ("READY", first.id)
    assert (profile.kind, profile.state) == ("browser", "ready")

    starts = (create(http, profileId=profile.id, persistProfile=persist) for persist in (True, True, False))
    sessions = await asyncio.gather(*starts)
    for session, who in zip(sessions, ("bob", "cat", "dan"), strict=True):
        assert (session["dimensions"], session["userAgent"]) == (size, "Agent/1")
        assert await visit(session["websocketUrl"], site.url("/me")) == signed_in("ann")
        await visit(session["websocketUrl"], site.url(f"/login?{who}"))
        await release(http, session)

    browser = (await http.post("/v1/browsers", json={"profile_id": profile.id})).json()
    assert await visit(browser["cdp_url"], site.url("/me")) == signed_in("cat")
    assert await visit(browser["cdp_url"], site.url(), "indexedDB.databases().then((all) => all.length)") == 1
    await http.delete(f"/v1/browsers/{browser['id']}")


@pytest.mark.light
async def test_hibernation_saves_and_deletion_leaves_no_data(server, http, site):
    session = await create(http, persistProfile=True)
    profile_id = session["profileId"]
    await visit(session["websocketUrl"], add_login(site).url("/login?ann"))
    (await http.post(f"/v1/sessions/{session['id']}/hibernate")).raise_for_status()
    other = await create(http, profileId=profile_id, persistProfile=True)
    assert await visit(other["websocketUrl"], site.url("/me")) == signed_in("ann")
    await release(http, other)
    assert (await import_state(http, await read_profile(http, profile_id))).status_code == 400

    def blobs():
        return list((server.data_dir / "blobs").rglob(f"{profile_id}*"))

    assert blobs()
    async with server.http(await server.new_key(scopes=("read",))) as reader:
        assert (await reader.delete(f"/v1/profiles/{profile_id}")).status_code == 403
    async with server.http(await server.new_key()) as writer:
        assert (await writer.delete(f"/v1/profiles/{profile_id}")).is_success
    # A session that outlives its profile neither fails nor brings it back.
    assert await visit(session["websocketUrl"], site.url("/me")) == signed_in("ann")
    await release(http, session)
    assert (await http.get(f"/v1/profiles/{profile_id}")).status_code == 404
    assert not blobs()


@pytest.mark.light
async def test_a_start_that_fails_makes_no_profile(http):
    before = (await http.get("/v1/profiles")).json()["count"]
    context = {"cookies": [{"name": "bad", "value": ";", "domain": "a.test"}]}
    answer = await http.post("/v1/sessions", json={"persistProfile": True, "sessionContext": context})
    assert answer.status_code == 400
    assert (await http.get("/v1/profiles")).json()["count"] == before
