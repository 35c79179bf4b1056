import json

import pytest
import steel as sdk

from tabyard.browser.profile import prepare_profile
from tabyard.core.spec import Kind
from tests.support.browsers import make, stop_all
from tests.support.credentials import PASSWORD, TOTP_SECRET, USERNAME, assert_hidden, store
from tests.support.profiles import read_profile, site_profile

SHOP = "https://shop.example"


async def test_steels_sdk_keeps_credentials_and_never_reads_one(server, steel, http):
    value = {"username": USERNAME, "password": PASSWORD, "totpSecret": TOTP_SECRET}
    made = await steel.credentials.create(origin="https://Shop.example:443/", value=value, label="Shop")
    assert (made.origin, made.namespace, made.label) == (SHOP, "default", "Shop")
    with pytest.raises(sdk.ConflictError, match="Credential already exists"):
        await steel.credentials.create(origin=SHOP, value=value)
    other = await steel.credentials.create(origin=SHOP, value=value, namespace="other")
    changed = await steel.credentials.update(origin=SHOP, label="Mine", value={"password": PASSWORD + "!"})
    assert (changed.id, changed.label, changed.hasTotp) == (made.id, "Mine", True)
    assert [each.id for each in (await steel.credentials.list(namespace="other")).credentials] == [other.id]
    assert (await steel.credentials.list(origin="https://else.example")).credentials == []

    listed = (await http.get("/v1/credentials")).text
    stored = b"".join(file.read_bytes() for file in server.data_dir.rglob("tabyard.db*")).decode("latin-1")
    assert made.id in stored
    assert_hidden(listed, stored, server.log())
    assert not any(secret in listed + stored for secret in (USERNAME, TOTP_SECRET))

    assert (await steel.credentials.delete(origin=SHOP)).success
    assert (await http.get(f"/v1/credentials/{made.id}")).status_code == 404
    assert (await http.delete(f"/v1/credentials/{other.id}")).json()["success"]


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"origin": SHOP + "/login"}, "origin"),
        ({"origin": "https://*.example"}, "origin"),
        ({"origin": None}, "origin"),
        ({"value": {"username": "ada"}}, "value.password"),
        ({"value": {"password": ""}}, "value.password"),
        ({"value": {"password": PASSWORD + "\n"}}, "value.password"),
        ({"value": {"password": PASSWORD * 40}}, "value.password"),
        ({"value": {"password": PASSWORD, "totpSecret": "123456"}}, "value.totpSecret"),
        (
            {
                "value": {
                    "password": PASSWORD,
                    "totpSecret": f"otpauth://totp/a?secret={TOTP_SECRET}&digits=5",
                }
            },
            "value.totpSecret",
        ),
        ({"value": {"password": PASSWORD, "totpSecret": "JBSWY3DP"}}, "value.totpSecret"),
        ({"value": {"password": PASSWORD, "pin": "1"}}, "value.pin"),
    ],
)
async def test_bad_input_is_refused_by_name_and_not_repeated(http, fields, param):
    answer = await http.post(
        "/v1/credentials", json={"origin": SHOP, "value": {"password": PASSWORD}} | fields
    )
    assert (answer.status_code, answer.json()["param"]) == (400, param)
    assert_hidden(answer.text)


async def test_the_origin_cannot_be_changed(http):
    answer = await http.patch(
        f"/v1/credentials/{await store(http, SHOP)}", json={"origin": "https://b.example"}
    )
    assert (answer.status_code, answer.json()["code"]) == (400, "unknown_field")


async def test_another_project_can_neither_see_nor_use_it(server, http):
    theirs = await store(http, SHOP)
    async with server.http(await server.new_key("stranger")) as other:
        answers = [
            await other.get(f"/v1/credentials/{theirs}"),
            await other.patch(f"/v1/credentials/{theirs}", json={"label": "x"}),
            await other.delete(f"/v1/credentials/{theirs}"),
            await other.post("/v1/browsers", json={"credential_ids": [theirs]}),
            await other.post("/v1/sessions", json={"tabyard": {"credentialIds": [theirs]}}),
            await other.post("/v1/profiles", json={"name": "x", "site": SHOP, "login_credential_id": theirs}),
        ]
    assert [answer.status_code for answer in answers] == [404] * 6


async def test_a_profile_is_bound_and_unbound(http):
    credential = await store(http, SHOP)
    profile = await site_profile(http, login_credential_id=credential)

    async def edit(**fields):
        revision = (await read_profile(http, profile["id"]))["revision"]
        answer = await http.patch(f"/v1/profiles/{profile['id']}", json={"revision": revision} | fields)
        return answer.raise_for_status().json()["login_credential_id"]

    assert await edit(name="Renamed") == credential
    assert await edit(login_credential_id=None) is None
    assert await edit(login_credential_id=credential) == credential
    await http.delete(f"/v1/credentials/{credential}")
    assert (await read_profile(http, profile["id"]))["login_credential_id"] is None


def test_an_uploaded_profile_cannot_make_chrome_save_passwords(tmp_path):
    file = tmp_path / "profile/Default/Preferences"
    file.parent.mkdir(parents=True)
    file.write_text(json.dumps({"credentials_enable_service": True, "credentials_enable_autosignin": True}))
    prepare_profile(tmp_path, Kind.HEADLESS, [])
    kept = json.loads(file.read_text())
    assert (kept["credentials_enable_service"], kept["credentials_enable_autosignin"]) == (False, False)


async def test_the_command_takes_secrets_from_standard_input(server, key):
    def run(*arguments, text=""):
        return server.cli("credentials", *arguments, key=key, input=text)

    made = json.loads(
        run("add", SHOP, "--username", "ada", "--totp", "--json", text=f"{PASSWORD}\n{TOTP_SECRET}\n").stdout
    )
    assert made["hasTotp"]
    assert run("update", made["id"], "--password", "--label", "Mine", text="another\n").returncode == 0
    assert "Mine" in run("list").stdout
    assert "must not be empty" in run("add", "https://else.example").stderr
    assert run("delete", made["id"]).stdout == f"Deleted {made['id']}.\n"


async def test_a_key_without_the_url_scope_cannot_put_its_own_proxy_in_the_way(server):
    login = {"origin": SHOP, "value": {"username": USERNAME, "password": PASSWORD}}
    proxy = {"url": "http://127.0.0.1:1"}
    async with server.http(await server.new_key("proxied", ("read", "write"))) as http:
        ids = [(await http.post("/v1/credentials", json=login)).json()["id"]]
        given, proxied = await make(http, credential_ids=ids), await make(http, name="proxied", proxy=proxy)
        for answer in (
            await http.post("/v1/sessions", json={"credentials": {}, "proxyUrl": proxy["url"]}),
            await http.patch(f"/v1/browsers/{given['id']}", json={"proxy": proxy}),
            await http.post("/v1/browsers", json={"name": proxied["name"], "credential_ids": ids}),
        ):
            assert (answer.status_code, "url scope" in answer.text) == (403, True)
        await stop_all(http)
