"""An erased session or project leaves nothing but its charges and its audit entries."""

import json
from types import SimpleNamespace

import pytest

from tabyard.core.errors import STORE_UNAVAILABLE
from tabyard.core.states import State
from tabyard.store.tables import metadata
from tabyard.usage.reports import Selection
from tests.support.archives import zipped
from tests.support.profiles import site_profile
from tests.support.sessions import create, problem, release
from tests.support.traces import sizes, tables_naming

on_sqlite = pytest.mark.parametrize("database_location", ["sqlite"], indirect=True)
# Slots and rentals name only a session that has a browser.
SESSION_TABLES = {
    table.name
    for table in metadata.sorted_tables
    if {"session_id", "browser_id", "shelf"} & set(table.c.keys())
} - {"slots", "rentals"}


async def usage(fake, by):
    rows = (await fake.services.usage.reports.report(this_month(fake), by)).rows
    return sum(sum(row.quantities.values()) for row in rows), {row.group for row in rows}


def this_month(fake):
    return Selection.this_month(fake.caller.organisation_id)


async def test_a_session_leaves_only_its_charges_and_an_audit_entry(start, busy_session):
    fake = await start()
    kept = await busy_session(fake)
    before = await sizes(fake.database, fake.blobs)
    doomed = await busy_session(fake, metadata={"customer": "grace"})
    assert await tables_naming(fake.database, doomed.id) >= SESSION_TABLES
    (total, _), path = await usage(fake, "total"), f"/v1/sessions/{doomed.id}"

    assert (await fake.http.delete(path)).json()["complete"] is True

    assert await tables_naming(fake.database, doomed.id, "grace") == {"audit_log"}
    after = await sizes(fake.database, fake.blobs)
    changed = {name for name in after | before if after.get(name) != before.get(name)}
    assert changed - {"rate_windows"} == {"audit_log", "erased_sessions", "session_ledger"}
    assert await usage(fake, "session") == (total, {kept.id, "erased"})
    assert (await usage(fake, "total"))[0] == total
    assert (await fake.http.get("/v1/sessions", params={"status": "released"})).json()["totalCount"] == 1
    assert [(await fake.http.request(method, path)).status_code for method in ("GET", "DELETE")] == [404, 404]

    await create(fake.http, sessionId=doomed.id)  # Its ID is free, and inherits nothing.
    assert (await fake.http.get(f"{path}/files")).json()["data"] == []


async def test_a_link_does_not_play_a_new_session_with_an_erased_ones_id(start):
    fake = await start()
    old, holder, services = await fake.create(State.ENDED), fake.caller.key_id, fake.services

    def links():
        token = services.videos.token(holder, old.id, SimpleNamespace(duration_ms=0))
        replay = services.recordings.replay_path(holder, old.id)
        return f"{replay}/events", f"/links/video/{old.id}/init.mp4?token={token}"

    given = links()
    (await fake.http.delete(f"/v1/sessions/{old.id}")).raise_for_status()
    await release(fake.http, await create(fake.http, sessionId=old.id))
    # The new session recorded nothing, so a link that is let in finds a 404.
    assert [(await fake.http.get(each)).status_code for each in (*given, *links())] == [401, 401, 404, 404]


@on_sqlite
async def test_only_an_ended_session_of_ones_own_is_erased(start):
    fake = await start()
    for state in (State.AWAKE, State.HIBERNATED):
        refused = await fake.http.delete(f"/v1/sessions/{(await fake.create(state)).id}")
        assert problem(refused) == (409, "session_not_ended", None)
    path = f"/v1/sessions/{(await fake.create(State.ENDED)).id}"
    await fake.http.post("/v1/admin/projects", json={"name": "other"})
    reader = (await fake.http.post("/v1/admin/keys", json={"name": "reader", "scopes": ["read"]})).json()
    assert (await fake.http.delete(path, headers={"Tabyard-Project": "other"})).status_code == 404
    assert (await fake.http.delete(path, headers={"steel-api-key": reader["key"]})).status_code == 403
    assert (await fake.http.get(path)).is_success


@on_sqlite
async def test_a_profile_outlasts_the_sessions_that_saved_it(start):
    fake = await start()
    await release(fake.http, first := await create(fake.http, persistProfile=True))
    await release(
        fake.http, second := await create(fake.http, profileId=first["profileId"], persistProfile=True)
    )
    for session in (first, second):
        (await fake.http.delete(f"/v1/sessions/{session['id']}")).raise_for_status()
    assert await tables_naming(fake.database, first["id"], second["id"]) == {"audit_log"}
    await create(fake.http, profileId=first["profileId"])


@on_sqlite
async def test_a_loop_over_a_list_can_erase_as_it_goes(start):
    fake, erased, query = await start(), [], {"limit": 2}
    made = [(await fake.create(State.ENDED)).id for _ in range(5)]
    while page := (await fake.http.get("/v1/sessions", params=query)).json()["sessions"]:
        for session in page:
            (await fake.http.delete(f"/v1/sessions/{session['id']}")).raise_for_status()
            erased.insert(0, session["id"])
        query["cursorId"] = page[-1]["id"]
    assert erased == made


@on_sqlite
async def test_what_an_outage_or_a_late_download_leaves_is_swept(start, busy_session, monkeypatch):
    async def away(key):
        raise STORE_UNAVAILABLE("The bucket is away.")

    async def contents():
        yield b"late"

    fake = await start()
    session = await busy_session(fake)
    with monkeypatch.context() as patch:
        patch.setattr(fake.blobs, "delete", away)
        assert (await fake.http.delete(f"/v1/sessions/{session.id}")).json()["complete"] is False
    await fake.services.files.store_download(session.project_id, session.id, "late.txt", contents())

    for job in ("expired_files", "unreferenced_blobs"):
        await fake.run_job(job)
    assert not {"blobs", "files", "loose_blobs"} & set(await sizes(fake.database, fake.blobs))


async def test_a_project_leaves_only_its_charges_and_its_audit_entries(start, busy_session):
    fake = await start()
    http = fake.http
    await busy_session(fake)
    before = await sizes(fake.database, fake.blobs)
    project = (await http.post("/v1/admin/projects", json={"name": "acme"})).json()
    http.headers["Tabyard-Project"] = "acme"
    key = (await http.post("/v1/admin/keys", json={"name": "acme's agent"})).json()["key"]
    await busy_session(fake, await fake.services.accounts.authenticate(key))
    manifest = json.dumps({"manifest_version": 3, "name": "helper", "version": "1"})
    login = {"origin": "https://shop.example", "value": {"username": "me", "password": "long-enough"}}
    await site_profile(http)
    await release(http, await create(http, persistProfile=True))
    for answer in (
        await http.post("/v1/files", files={"file": ("a.txt", b"text")}),
        await http.post("/v1/extensions", files={"file": ("a.zip", zipped({"manifest.json": manifest}))}),
        await http.post("/v1/credentials", json=login),
        await http.put("/v1/admin/budgets", json={"scope": "project", "amount": 5}),
        await http.post(f"/v1/sessions/{(await create(http))['id']}/hibernate"),
        await http.post("/v1/browsers", json={"name": "awake"}),
    ):
        answer.raise_for_status()
    del http.headers["Tabyard-Project"]

    assert problem(await http.delete("/v1/admin/projects/acme")) == (409, "session_not_ended", "release")
    assert (await http.delete("/v1/admin/projects/acme", headers={"steel-api-key": key})).status_code == 403
    assert problem(await http.delete("/v1/admin/projects/default?release=true"))[:2] == (409, "conflict")
    spent, _ = await usage(fake, "total")
    erased = await http.delete("/v1/admin/projects/acme?release=true")

    assert erased.json() == {"id": project["id"], "name": "acme", "complete": True}
    remains = {"audit_log", "keys", "ledger", "projects", "session_ledger"}
    assert await tables_naming(fake.database, project["id"]) == remains
    assert await tables_naming(fake.database, "acme") == {"audit_log"}
    after = await sizes(fake.database, fake.blobs)
    changed = {name for name in after | before if after.get(name) != before.get(name)}
    assert changed - {"rate_windows"} == remains | {"erased_sessions"}
    assert fake.host.browsers == {}
    assert (await usage(fake, "project"))[0] == (await usage(fake, "session"))[0] >= spent
    assert (await http.get("/v1/sessions", headers={"steel-api-key": key})).status_code == 401
    assert (await http.get("/v1/sessions", headers={"Tabyard-Project": project["id"]})).status_code == 404
    assert [each["name"] for each in (await http.get("/v1/admin/projects")).json()["data"]] == ["default"]
    assert (await http.post("/v1/admin/projects", json={"name": "acme"})).status_code == 201


@on_sqlite
async def test_what_a_request_in_flight_adds_to_an_erased_project_goes_too(start, busy_session):
    fake = await start()
    await fake.http.post("/v1/admin/projects", json={"name": "acme"})
    late = await fake.services.accounts.authenticate(fake.http.headers["steel-api-key"], "acme")
    (await fake.http.delete("/v1/admin/projects/acme")).raise_for_status()
    session = await busy_session(fake, late)

    await fake.run_job("erased_projects")

    assert await tables_naming(fake.database, session.id) == set()
    assert "blobs" not in await sizes(fake.database, fake.blobs)
