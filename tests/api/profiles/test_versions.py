"""A profile's versions, and a release whose save fails."""

import shutil

import pytest

from tests.support.leftovers import database_of
from tests.support.profiles import (
    add_login,
    cookie,
    import_state,
    signed_in,
    site_profile,
    visit,
)
from tests.support.server import LIGHT, running
from tests.support.sessions import create, problem, reaches, read, release


async def versions(http, profile_id):
    return (await http.get(f"/v1/profiles/{profile_id}/versions")).json()["versions"]


async def restore(http, profile_id, number, **body):
    return await http.post(f"/v1/profiles/{profile_id}/versions/{number}/restore", json=body)


@pytest.mark.light
async def test_a_site_profile_keeps_its_last_states_and_only_what_is_in_scope(http):
    origins = ["https://shop.example", "https://id.example"]
    profile = await site_profile(http, allowed_origins=origins)
    profile = (await import_state(http, profile, [cookie(), cookie(domain="id.example")])).json()
    for number in range(7):
        profile = (await import_state(http, profile, [cookie(value=str(number))])).json()
    kept = await versions(http, profile["id"])
    assert [(each["number"], each["cookie_count"]) for each in kept] == [
        *((n, 1) for n in range(8, 3, -1)),
        (2, 2),
    ]
    assert problem(await restore(http, profile["id"], 3))[:2] == (404, "not_found")
    assert problem(await restore(http, profile["id"], 2, revision=1))[:2] == (409, "stale_revision")

    narrowed = {"revision": profile["revision"], "allowed_origins": origins[:1]}
    (await http.patch(f"/v1/profiles/{profile['id']}", json=narrowed)).raise_for_status()
    assert (await restore(http, profile["id"], 2)).json()["cookie_count"] == 1


async def test_a_failed_save_keeps_its_browser_and_versions_outlast_a_backup_and_a_new_key(tmp_path, site):
    me = add_login(site).url("/me")
    (first, second), backup = (tmp_path / "first", tmp_path / "second"), tmp_path / "backup.zip"
    first.mkdir(), second.mkdir()
    with running(first, **LIGHT) as server:
        async with server.http() as http:
            session = await create(http, persistProfile=True)
            profile_id = session["profileId"]
            await visit(session["websocketUrl"], site.url("/login?ann"))
            in_the_way = server.data_dir / "blobs" / "profiles"
            in_the_way.parent.mkdir(exist_ok=True)
            in_the_way.touch()
            refused = await http.post(f"/v1/sessions/{session['id']}/release")
            assert problem(refused)[:2] == (409, "save_failed")
            assert "has not ended" in refused.json()["message"]
            assert (await read(http, session))["tabyard"]["profileSync"] == "failed"
            in_the_way.unlink()
            with database_of(server) as database:
                database.execute("UPDATE sessions SET deadline = created_at, version = version + 1")
            ended = await reaches(http, session, "released")
            assert (ended["tabyard"]["profileSync"], ended["releaseReason"]) == ("saved", "user_requested")

            session = await create(http, profileId=profile_id, persistProfile=True)
            await visit(session["websocketUrl"], site.url("/login?half"))
            await release(http, session)
            (version,) = await versions(http, profile_id)

    for arguments in (("rotate-master-key",), ("backup", backup)):
        assert (done := server.cli("admin", *arguments, "--data-dir", server.data_dir)).returncode == 0, (
            done.stderr
        )
    (second / "data").mkdir(mode=0o700)
    shutil.copy(server.data_dir / "master.key", second / "data")
    assert (done := server.cli("admin", "restore", backup, "--data-dir", second / "data")).returncode == 0, (
        done.stderr
    )

    with running(second, **LIGHT) as server:
        assert f"\n{version['number']} " in server.cli("profiles", "versions", profile_id).stdout
        assert server.cli("profiles", "restore", profile_id, version["number"]).returncode == 0
        async with server.http() as http:
            session = await create(http, profileId=profile_id)
            assert await visit(session["websocketUrl"], me) == signed_in("ann")
            (await http.delete(f"/v1/profiles/{profile_id}")).raise_for_status()
        assert not list((server.data_dir / "blobs").rglob(f"{profile_id}*"))
