"""Profiles through failed saves, damaged data and a killed server."""

import contextlib
import signal
import sqlite3

import pytest

from tests.support.profiles import (
    add_login,
    cookie,
    import_state,
    read_profile,
    signed_in,
    site_profile,
    visit,
)
from tests.support.server import LIGHT, running
from tests.support.sessions import act, create, problem, release

SECRET = "c00kie5ecretVa1ue"
FILL_DATABASE = """new Promise((done) => Object.assign(indexedDB.open("big"), {
    onupgradeneeded(event) {
        const store = event.target.result.createObjectStore("s");
        for (let n = 0; n < 50; n++) store.put(crypto.getRandomValues(new Uint8Array(60_000)), n);
    },
    onsuccess: () => done(1) }))"""


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    with running(
        tmp_path_factory.mktemp("server"), max_profile_mb=2, max_web_storage_mb=1, **LIGHT
    ) as server:
        yield server


async def sign_in(http, site, who=SECRET, script="1", **options):
    session = await create(http, **options)
    await visit(session["websocketUrl"], site.url(f"/login?{who}"), script)
    await release(http, session)
    return await read_profile(http, session["profileId"])


async def test_a_profile_that_grows_too_large_keeps_what_it_had(http, site):
    add_login(site)
    never = await sign_in(http, site, script=FILL_DATABASE, persistProfile=True)
    assert (never["status"], never["state"]) == ("FAILED", "save_failed")
    assert problem(await http.post("/v1/sessions", json={"profileId": never["id"]}))[:2] == (
        409,
        "profile_not_ready",
    )

    good = await sign_in(http, site, "ann", persistProfile=True)
    grown = await sign_in(http, site, "bob", FILL_DATABASE, profileId=good["id"], persistProfile=True)
    assert (grown["status"], grown["revision"]) == ("READY", good["revision"])
    assert "2 MB" in grown["error"]
    session = await create(http, profileId=good["id"], persistProfile=True)
    assert await visit(session["websocketUrl"], site.url("/me")) == signed_in("ann")
    await release(http, session)
    assert (await read_profile(http, good["id"]))["error"] is None


@pytest.mark.parametrize("mode", ["default", "shared"])
async def test_storage_that_was_too_large_to_follow_is_named_when_a_site_profile_is_saved(http, site, mode):
    profile = await site_profile(http, add_login(site).origin())
    session = await create(http, profileId=profile["id"], tabyard={"profileMode": mode})
    await visit(
        session["websocketUrl"], site.url("/login?ann"), "(localStorage.big = 'x'.repeat(2e6)).length"
    )
    assert "--max-web-storage-mb" in (await act(http, session, "release"))["message"]


async def test_a_sharer_whose_save_failed_still_owes_its_indexeddb_after_it_resumes(http, site):
    profile = await sign_in(http, add_login(site), persistProfile=True)
    session = await create(http, profileId=profile["id"], tabyard={"profileMode": "shared"})
    await visit(session["websocketUrl"], site.url("/me"), FILL_DATABASE)
    assert (await act(http, session, "hibernate"))["tabyard"]["profileSync"] == "failed"
    await act(http, session, "resume")
    assert "2 MB" in (await act(http, session, "release"))["message"]


async def test_damaged_state_fails_the_start_and_is_not_deleted(server, http, site):
    browser = await sign_in(http, add_login(site), persistProfile=True)
    blobs = list((server.data_dir / "blobs").rglob(f"{browser['id']}*"))
    assert len(blobs) == 2
    for blob in blobs:
        sound = blob.read_bytes()
        blob.write_bytes(sound[:-1])
        answer = await http.post("/v1/sessions", json={"profileId": browser["id"], "persistProfile": True})
        assert answer.json()["code"] == "data_damaged"
        assert blob.read_bytes() == sound[:-1]
        blob.write_bytes(sound)
    assert await read_profile(http, browser["id"]) == browser

    # State is bound to its profile, so another's does not open.
    source, target = [
        (await import_state(http, await site_profile(http), [cookie()])).json() for _ in range(2)
    ]
    with contextlib.closing(sqlite3.connect(server.data_dir / "tabyard.db")) as database, database:
        swap = (
            "UPDATE profiles SET sealed_state = (SELECT sealed_state FROM profiles WHERE id = ?) WHERE id = ?"
        )
        database.execute(swap, (source["id"], target["id"]))
    assert (await http.post("/v1/sessions", json={"profileId": target["id"]})).json()[
        "code"
    ] == "data_damaged"
    assert await read_profile(http, target["id"]) == target
    assert (await http.get("/v1/sessions?status=live")).json()["sessions"] == []


async def test_a_killed_server_leaves_no_profile_stuck_and_no_cookie_readable(server, site):
    async with server.http() as http:
        held = await site_profile(http, add_login(site).origin())
        await sign_in(http, site, profileId=held["id"])
        await sign_in(http, site, persistProfile=True)
        await create(http, profileId=held["id"])
        unsaved = await create(http, persistProfile=True)
    server.stop(signal.SIGKILL)
    server.start()
    assert server.files_holding(SECRET) == []

    async with server.http() as http:
        assert (await read_profile(http, unsaved["profileId"]))["status"] == "FAILED"
        freed = await read_profile(http, held["id"])
        assert (freed["state"], freed["browser_id"]) == ("cleanup_failed", None)
        session = await create(http, profileId=held["id"])
        assert await visit(session["websocketUrl"], site.url("/me")) == signed_in(SECRET)
        await release(http, session)
        assert (await read_profile(http, held["id"]))["state"] == "ready"
