"""Site profiles as stored things: their routes, revisions and limits."""

import asyncio
import uuid

import pytest

from tests.support.profiles import cookie, import_state, read_profile, site_profile, storage
from tests.support.sessions import problem

SHOP = "https://shop.example"


async def test_a_new_profile_is_a_draft_that_steels_strict_client_reads(http, steel):
    made = await site_profile(http, "https://Shop.example:443/account")
    assert (made["kind"], made["state"], made["status"], made["revision"]) == ("site", "draft", "READY", 1)
    assert (made["allowed_origins"], made["browser_id"], made["cookie_count"]) == ([SHOP], None, 0)
    assert (await steel.profiles.get(made["id"])).status == "READY"
    assert (await steel.profiles.list()).profiles[0].id == made["id"]
    assert (await http.get("/v1/browsers/profiles")).json()["profiles"][0] == made


@pytest.mark.parametrize(
    ("fields", "code", "param"),
    [
        ({"site": "shop.example"}, "invalid_request", "site"),
        ({"site": "https://me:secret-value@shop.example"}, "invalid_request", "site"),
        ({"site": "https://shop.example/?a=1"}, "invalid_request", "site"),
        ({"site": "https://shop.example/#top"}, "invalid_request", "site"),
        ({"name": " "}, "invalid_request", "name"),
        ({"allowed_origins": []}, "invalid_request", "allowed_origins"),
        ({"allowed_origins": ["https://*.shop.example"]}, "invalid_request", "allowed_origins[0]"),
        ({"allowed_origins": [SHOP, SHOP + "/cart"]}, "invalid_request", "allowed_origins[1]"),
        (
            {"allowed_origins": [f"{SHOP}:{port}" for port in range(1, 34)]},
            "invalid_request",
            "allowed_origins",
        ),
        ({"login_credential_id": ""}, "invalid_request", "login_credential_id"),
        ({"colour": "red"}, "unknown_field", "colour"),
    ],
)
async def test_a_bad_field_is_refused_by_name(http, fields, code, param):
    answer = await http.post("/v1/profiles", json={"name": "Shop", "site": SHOP} | fields)
    assert problem(answer) == (400, code, param)
    assert "secret-value" not in answer.text


async def test_of_racing_edits_to_one_revision_one_wins(http):
    path = f"/v1/profiles/{(await site_profile(http))['id']}"
    answers = await asyncio.gather(
        *(http.patch(path, json={"revision": 1, "name": f"n{n}"}) for n in range(5))
    )
    (won,) = [answer.json() for answer in answers if answer.is_success]
    assert {problem(answer) for answer in answers if not answer.is_success} == {
        (409, "stale_revision", "revision")
    }
    assert (await http.get(path)).json() == won
    assert problem(await import_state(http, won | {"revision": 1})) == (409, "stale_revision", "revision")
    assert problem(await http.patch(path, json={"name": "n"})) == (400, "invalid_request", "revision")


async def test_needs_auth_lasts_until_new_state_arrives(http):
    made = await site_profile(http)
    edit = {"revision": 1, "needs_auth": True, "login_credential_id": None}
    marked = (await http.patch(f"/v1/profiles/{made['id']}", json=edit)).json()
    assert marked["state"] == "needs_auth"
    imported = await import_state(http, marked, [cookie()], [storage(SHOP, token="secret-value")])
    assert [imported.json()[field] for field in ("state", "revision", "local_storage_count")] == [
        "ready",
        3,
        1,
    ]
    assert "secret-value" not in imported.text + (await http.get("/v1/profiles")).text


async def test_a_narrower_scope_drops_state_for_good(http):
    both = [SHOP, "https://id.example"]
    made = await site_profile(http, allowed_origins=both)
    await import_state(http, made, [cookie(), cookie(domain="id.example")], [storage(o, a="1") for o in both])
    for revision, origins in ((2, [SHOP]), (3, both)):
        edit = {"revision": revision, "allowed_origins": origins}
        edited = (await http.patch(f"/v1/profiles/{made['id']}", json=edit)).json()
        assert (edited["allowed_origins"], edited["cookie_count"], edited["origin_count"]) == (origins, 1, 1)


async def test_a_default_scope_follows_the_site_and_a_wider_one_stays(http):
    moved = "https://new.example"
    for origins, after in ((None, [moved]), ([SHOP, moved], [SHOP, moved])):
        made = await site_profile(http, allowed_origins=origins)
        edited = await http.patch(f"/v1/profiles/{made['id']}", json={"revision": 1, "site": moved})
        assert edited.json()["allowed_origins"] == after


async def test_an_import_may_reach_each_limit_and_one_past_it_changes_nothing(http):
    def cookies(count):
        return [cookie(f"c{n}") for n in range(count)]

    def entries(count):
        return [storage(SHOP, **{f"k{n}": "v" for n in range(count)})]

    made = await site_profile(http, allowed_origins=[SHOP, *(f"{SHOP}:{port}" for port in range(1, 32))])
    full = (await import_state(http, made, cookies(500), entries(512))).json()
    assert (full["cookie_count"], full["local_storage_count"]) == (500, 512)
    for state, param, limit in (
        ({"cookies": cookies(501)}, "state.cookies", "500"),
        ({"origins": entries(513)}, "state.origins", "512"),
        ({"origins": [storage(SHOP, big="é" * 128 * 1024)]}, "state", "256 KiB"),
        ({"cookies": [cookie(domain="elsewhere.example")]}, "state", "allowed_origins"),
        ({"cookies": [cookie(), cookie("bad", "secret-value;")]}, "state.cookies[1]", "'bad'"),
    ):
        refused = await import_state(http, full, **state)
        assert problem(refused) == (400, "invalid_request", param)
        assert limit in refused.json()["message"]
        assert "secret-value" not in refused.text
    assert await read_profile(http, made["id"]) == full
    assert (await import_state(http, full, origins=[storage(SHOP, big="x" * 255 * 1024)])).is_success


async def test_scopes_and_projects_fence_a_profile(server, http):
    made = await site_profile(http)
    path, current = f"/v1/profiles/{made['id']}", {"revision": 1}
    stranger = await server.new_key(f"p-{uuid.uuid4().hex[:8]}", ("read", "write", "admin"))
    async with server.http(stranger) as other:
        assert (await other.get("/v1/profiles")).json() == {"count": 0, "profiles": []}
        for answer in (
            await other.get(path),
            await other.patch(path, json=current),
            await import_state(other, made),
            await other.request("DELETE", path, json=current),
            await other.post("/v1/sessions", json={"profileId": made["id"]}),
        ):
            assert answer.status_code == 404
    async with server.http(await server.new_key(scopes=("read",))) as reader:
        assert (await reader.get(path)).is_success
        assert (await import_state(reader, made)).status_code == 403
    async with server.http(await server.new_key()) as writer:
        assert (await writer.request("DELETE", path, json=current)).status_code == 403
    assert problem(await http.delete(path)) == (400, "invalid_request", "revision")
    assert problem(await http.delete(path, params={"revision": 2})) == (409, "stale_revision", "revision")
    assert (await http.request("DELETE", path, json=current)).is_success
    assert (await http.get(path)).status_code == 404
