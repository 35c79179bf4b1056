"""Taking access back from a key or a member: their links, their connections and the keys that they made."""

import re
from types import SimpleNamespace

import pytest
from sqlalchemy import select, update
from websockets.exceptions import ConnectionClosed

from tabyard.store.tables.accounts import keys
from tests.support.dashboard import joined, new_organisation
from tests.support.sessions import create, problem, read
from tests.support.tools import ToolClient
from tests.support.wire import refusal, wire

pytestmark = pytest.mark.light


def using(key):
    return {"steel-api-key": key["key"]}


async def new_key(http, maker=None, **fields):
    made = await http.post("/v1/admin/keys", json={"name": "test"} | fields, headers=maker and using(maker))
    return made.raise_for_status().json()


async def revoke(http, key, **options):
    return (await http.delete(f"/v1/admin/keys/{key['id']}", params=options)).raise_for_status().json()


def socket_of(view_url):
    return view_url.replace("http", "ws", 1)


async def closing_code(client):
    with pytest.raises(ConnectionClosed) as closed:
        while True:
            await client.socket.recv()
    return closed.value.rcvd.code


async def test_withdrawal_ends_one_keys_links_and_connections_and_no_others(server, http):
    leaked = await new_key(http)
    child = await new_key(http, leaked, child=True)
    async with server.http(leaked["key"]) as theirs, server.http(None) as anyone:
        session = await create(theirs, tabyard={"kind": "shell"})
        ours, by_child = (
            await read(http, session),
            await theirs.get(f"/v1/sessions/{session['id']}", headers=using(child)),
        )
        handoff = await ToolClient(theirs).session("handoff", session["id"], reason="Sign in")
        picture = (await theirs.post("/v1/screenshot", json={"url": "about:blank"})).json()["url"]
        pages = [session["debugUrl"], session["interactiveDebugUrl"], handoff["handoffUrl"], picture]
        async with (
            wire(session["websocketUrl"]) as script,
            wire(by_child.json()["websocketUrl"]) as job,
            wire(socket_of(session["debugUrl"])) as view,
            wire(ours["websocketUrl"]) as bystander,
        ):
            assert "withdraw_links=true" in (await revoke(http, leaked))["warnings"][0]
            assert await script.evaluate("1 + 1") == 2
            assert [(await anyone.get(each)).status_code for each in pages] == [200] * 4

            done = server.cli("keys", "revoke", leaked["id"], "--withdraw-links")
            assert (done.stdout, done.stderr) == (
                f"Revoked key {leaked['id']}, and withdrew its links.\n",
                "",
            )
            assert [await closing_code(each) for each in (script, job, view)] == [1008] * 3
            assert await bystander.evaluate("1 + 1") == 2
        assert [(await anyone.get(each)).status_code for each in pages] == [401] * 4
        assert (await anyone.get(ours["debugUrl"])).status_code == 200

    address, own_id = session["websocketUrl"], (await http.get("/v1/me")).json()["id"]
    for tried in (
        address,
        address.replace("/connect", "/selenium/bidi"),
        address.replace(leaked["id"], own_id),
        address.replace(f"{leaked['id']}-", ""),
    ):
        assert await refusal(tried) == (401, "invalid_link")


async def test_a_lower_role_a_reset_and_a_removal_each_end_a_members_view(server):
    team = await new_organisation(server)
    async with joined(server, team) as owner, server.http() as http:
        http.headers["Tabyard-Project"] = team
        session = await create(http, tabyard={"kind": "shell"})

        async def view_of(person):
            page = await person.get(f"{owner.home}/browsers/{session['id']}?control=true")
            return server.url + re.search(r"/view/[\w-]+/[\w-]+", page.text)[0]

        own_view = await view_of(owner)
        for change, fields in (
            ("role", {"role": "member"}),
            ("reset", {"revoke_password": "true"}),
            ("remove", {}),
        ):
            async with (
                joined(server, team, "admin") as person,
                wire(socket_of(link := await view_of(person))) as view,
            ):
                path = f"{owner.home}/members/{await owner.member_id(person.email)}/{change}"
                (await owner.submit(path, **fields)).raise_for_status()
                assert (await http.get(link)).status_code == 401
                assert await closing_code(view) == 1008
                assert not await person.is_signed_in()
        assert (await http.get(own_view)).status_code == 200


async def test_links_to_recordings_and_videos_are_withdrawn_too(fake):
    key, session, services = await new_key(fake.http), await fake.create(), fake.services
    replay = services.recordings.replay_path(key["id"], session.id)
    token = services.videos.token(key["id"], session.id, SimpleNamespace(duration_ms=0))
    links = [f"{replay}/events", f"{replay}/assets"] + [
        f"/links/video/{session.id}/{name}?token={token}"
        for name in ("video.mp4", "playlist.m3u8", "init.mp4", "period/0/0/1.m4s")
    ]
    assert (await fake.http.get(links[0])).status_code != 401
    await revoke(fake.http, key, withdraw_links=True)
    assert {(await fake.http.get(each)).json()["message"] for each in links} == {"This link was withdrawn."}


async def test_a_replay_link_of_the_first_release_works_until_it_expires(fake):
    session, keyring = await fake.create(), fake.sessions.addresses._keyring
    for expiry, status in (("99999999999", 404), ("1", 401)):
        token = f"{expiry}.{keyring.sign('replay', session.id, expiry)}"
        assert (await fake.http.get(f"/links/replay/{session.id}/{token}/events")).status_code == status


async def test_a_download_breaks_off_when_its_link_is_withdrawn(fake, monkeypatch):
    monkeypatch.setattr("tabyard.api.links.holders._RECHECK_SECONDS", 0)
    key, files = await new_key(fake.http), fake.services.files
    link = await files.publish(key["project_id"], key["id"], "page.pdf", b"ab")

    async def slowly(_):
        yield b"a"
        await revoke(fake.http, key, withdraw_links=True)
        yield b"b"

    monkeypatch.setattr(files, "read", slowly)
    with pytest.raises(Exception, match=r"withdrawn|already started"):
        await fake.http.get(link)


async def test_a_replayed_handoff_gives_each_key_a_link_of_its_own(fake):
    session, first, second = await fake.create(), await new_key(fake.http), await new_key(fake.http)
    call = {"operation": "handoff", "session_id": session.id, "reason": "Sign in"}
    links = []
    for key in (first, second):
        headers = using(key) | {"Idempotency-Key": "once"}
        answer = await fake.http.post("/api/v1/tools/browser_session", json=call, headers=headers)
        links.append(answer.json()["data"]["handoffUrl"])
    await revoke(fake.http, second, withdraw_links=True)
    assert [(await fake.http.get(each)).status_code for each in links] == [200, 401]


async def test_links_of_the_first_release_work_until_a_key_that_may_hold_them_is_withdrawn(fake):
    old, other = await new_key(fake.http), await new_key(fake.http)
    async with fake.database.transaction(lock=None) as transaction:
        await transaction.execute(update(keys).values(shares_links=True))
    session, recent, new = await fake.create(), await fake.create(), await new_key(fake.http)
    await fake.set_columns(session.id, link_salt="0" * 32)

    async def link(key, to=session):
        return (await fake.http.get(f"/v1/sessions/{to.id}", headers=using(key))).json()["debugUrl"]

    shared, named = await link(old), await link(other, recent)
    assert shared == await link(other) != await link(new)
    await revoke(fake.http, new, withdraw_links=True)
    assert (await fake.http.get(shared)).status_code == 200
    await revoke(fake.http, old, withdraw_links=True)
    assert [(await fake.http.get(each)).status_code for each in (shared, named, await link(other))] == [
        401,
        200,
        200,
    ]


async def test_revocation_names_the_keys_that_a_key_made_and_takes_them_if_asked(fake):
    http, everything = fake.http, {"scopes": ["read", "write", "url", "admin"]}
    first = await new_key(http, **everything)
    second = await new_key(http, first, name="second", **everything)
    third = await new_key(http, second, name="third")
    child = await new_key(http, third, child=True)
    assert (first["created_by"], third["created_by"]) == (fake.caller.key_id, second["id"])

    await revoke(http, second)
    left = await revoke(http, first, withdraw_links=True)
    assert left["keys_left"] == [third["id"]]
    assert [warning.partition(".")[0] for warning in left["warnings"]] == [
        "Keys that it made still work: third"
    ]
    taken = await revoke(http, first, withdraw_links=True, revoke_created_keys=True)
    assert (taken["also_revoked"], taken["warnings"]) == ([third["id"]], [])
    assert (await http.get("/v1/me", headers=using(child))).status_code == 401


async def test_taking_what_an_operators_key_made_spares_the_key_that_asks(fake):
    http, first = fake.http, {"id": fake.caller.key_id}
    successor, stray = await new_key(http, operator=True), await new_key(http, operator=True)
    (await http.post("/v1/admin/invitations", json={})).raise_for_status()
    assert problem(await http.delete(f"/v1/admin/keys/{first['id']}?revoke_created_keys=true"))[0] == 409
    http.headers.update(using(successor))
    done = await revoke(http, first, revoke_created_keys=True, withdraw_links=True)
    assert (done["also_revoked"], done["keys_left"]) == ([stray["id"]], [successor["id"]])
    assert not await fake.services.members.invitations.pending(fake.caller.organisation_id)


async def test_a_keys_last_use_is_shown_at_once_and_stored_by_a_job(fake):
    parent, unused = await new_key(fake.http), await new_key(fake.http)
    child = await new_key(fake.http, parent, child=True)
    used = (await fake.http.get("/v1/me", headers=using(child))).json()["last_used_at"]

    async def stored():
        return (await fake.database.row(select(keys).where(keys.c.id == parent["id"]))).last_used_at

    assert await stored() is None
    await fake.run_job("key_use")
    assert await stored()
    listed = {
        key["id"]: key["last_used_at"] for key in (await fake.http.get("/v1/admin/keys")).json()["data"]
    }
    assert (listed[parent["id"]], listed[unused["id"]]) == (used, None)
