import asyncio

import pytest


async def make_key(http, **body):
    return (await http.post("/v1/admin/keys", json={"name": "test", **body})).raise_for_status().json()


async def test_a_key_is_shown_once_and_stops_when_revoked(server, http):
    made = await make_key(http, name="CI 🚀", scopes=["read", "execute"])
    assert made["scopes"] == ["read", "write"]
    secret = made.pop("key")
    assert made in (await http.get("/v1/admin/keys")).json()["data"]
    async with server.http(None) as anonymous:
        for header in (
            {"steel-api-key": secret},
            {"X-API-Key": secret},
            {"Authorization": f"bearer {secret}"},
        ):
            shown = (await anonymous.get("/v1/me", headers=header)).json()
            assert shown == made | {"last_used_at": shown["last_used_at"]}
        revoked = (await http.delete(f"/v1/admin/keys/{made['id']}")).json()
        assert revoked["revoked_at"]
        assert (await anonymous.get("/v1/me", headers=header)).status_code == 401
        assert (await http.delete(f"/v1/admin/keys/{made['id']}")).json() == revoked


async def test_a_project_admin_governs_only_its_project(server, http):
    operator = (await http.get("/v1/me")).json()
    async with server.http(await server.new_key("tenant", ["read", "admin"])) as admin:
        assert [project["name"] for project in (await admin.get("/v1/admin/projects")).json()["data"]] == [
            "tenant"
        ]
        assert {key["project"] for key in (await admin.get("/v1/admin/keys")).json()["data"]} == {"tenant"}
        assert (await admin.post("/v1/admin/projects", json={"name": "mine"})).status_code == 403
        assert (await admin.post("/v1/admin/organisations", json={"name": "mine"})).status_code == 403
        assert (await admin.delete(f"/v1/admin/keys/{operator['id']}")).status_code == 404
        assert (await admin.get("/v1/me", headers={"Tabyard-Project": "default"})).status_code == 404
        assert (await admin.get("/v1/me", params={"projectId": operator["project_id"]})).status_code == 404
        assert (await admin.get("/v1/me", headers={"Tabyard-Project": "tenant"})).status_code == 200
    async with server.http(await server.new_key(scopes=["admin"])) as neighbour:
        assert (await neighbour.delete(f"/v1/admin/keys/{operator['id']}")).status_code == 403


async def test_any_key_makes_and_revokes_its_own_children_only(server, http):
    other = await make_key(http, child=True)
    async with server.http(await server.new_key(scopes=["read"])) as reader:
        child = await make_key(reader, child=True)
        assert child["scopes"] == ["read"]
        assert child["expires_at"]
        assert (await reader.get("/v1/admin/keys")).status_code == 403
        assert (await reader.delete(f"/v1/admin/keys/{other['id']}")).status_code == 403
        assert (await reader.delete(f"/v1/admin/keys/{child['id']}")).status_code == 200


async def test_a_name_that_two_organisations_use_must_be_qualified(http):
    await http.post("/v1/admin/organisations", json={"name": "acme"})
    await http.post("/v1/admin/projects", json={"name": "twin"})
    twin = {"name": "twin", "organisation": "acme"}
    made = (await http.post("/v1/admin/projects", json=twin)).json()
    assert (await http.post("/v1/admin/projects", json=twin)).json()["code"] == "conflict"
    unclear = await http.get("/v1/me", headers={"Tabyard-Project": "twin"})
    assert "default/twin, acme/twin" in unclear.json()["message"]
    for reference in ("acme/twin", made["id"]):
        assert (await http.get("/v1/me", headers={"Tabyard-Project": reference})).json()[
            "project_id"
        ] == made["id"]


@pytest.mark.parametrize("collection", ["organisations", "projects", "keys"])
@pytest.mark.parametrize("name", ["", "a\0b", "two\nlines", "x" * 101, 7])
async def test_a_bad_name_is_refused(http, collection, name):
    refusal = await http.post(f"/v1/admin/{collection}", json={"name": name})
    assert (refusal.status_code, refusal.json()["param"]) == (400, "name")


async def test_racing_changes_to_different_limits_are_all_kept(http):
    name = (await http.post("/v1/admin/organisations", json={"name": "racing-limits"})).json()["name"]
    limits = {"max_sessions": 1, "rate_limit": 2, "instances": 3, "vcpus": 4, "memory_bytes": 5}
    path = f"/v1/admin/organisations/{name}"
    await asyncio.gather(*(http.patch(path, json={"limits": dict([each])}) for each in limits.items()))
    assert (await http.patch(path, json={})).json()["limits"] == limits
