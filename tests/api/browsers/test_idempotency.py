"""A create that is sent again under its Idempotency-Key answers as the first did, and does nothing."""

import asyncio
from urllib.parse import urlsplit

from tests.support.browsers import listed, look, make, path, sleep
from tests.support.sessions import problem
from tests.support.waiting import until


def send(http, key, **options):
    return http.post("/v1/browsers", json={"kind": "shell"} | options, headers={"Idempotency-Key": key})


def whole(answer):
    return answer.status_code, answer.headers["location"], answer.text


async def test_racing_and_later_repeats_get_the_first_answer(http):
    first, *others = await asyncio.gather(*(send(http, "k", metadata={"a": "1", "b": "2"}) for _ in range(4)))
    assert (first.status_code, await listed(http)) == (201, [first.json()["id"]])
    assert {whole(other) for other in others} == {whole(first)}
    await http.delete(path(first.json()))
    assert whole(await send(http, "k", metadata={"b": "2", "a": "1"})) == whole(first)
    assert await listed(http) == []


async def test_a_replayed_200_does_not_wake_the_browser_again(http):
    browser = await make(http, name="known")
    first = await send(http, "k", name="known")
    await sleep(http, browser)
    assert (first.status_code, whole(await send(http, "k", name="known"))) == (200, whole(first))
    assert (await look(http, browser))["state"] == "asleep"


async def test_a_key_belongs_to_one_request_and_one_project(http, server):
    first = await send(http, "shared")
    for other in ({"name": "other"}, {"delete_after_idle_seconds": None}):
        assert problem(await send(http, "shared", **other)) == (
            409,
            "idempotency_key_reused",
            "Idempotency-Key",
        )
    assert problem(await send(http, "k" * 256)) == (400, "invalid_request", "Idempotency-Key")
    async with server.http(await server.new_key(f"{server.project}-other")) as stranger:
        theirs = (await send(stranger, "shared")).json()
        await stranger.delete(path(theirs))
    assert theirs["id"] != first.json()["id"]


async def test_a_failed_create_is_not_remembered(http):
    holder = await make(http, name="busy", kind="headless")
    assert problem(await send(http, "k", name="busy"))[:2] == (409, "name_taken")
    await http.delete(path(holder))
    assert (await send(http, "k", name="busy")).status_code == 201


async def test_replayed_addresses_follow_the_scope_and_are_never_newer(http, without_url):
    first = (await send(without_url, "k")).json()
    original = await look(http, first)
    addresses = {field: original[field] for field in ("cdp_url", "live_url")}
    assert (first["cdp_url"], (await send(http, "k")).json()) == (None, first | addresses)
    rotated = (await http.post(path(first, "rotate-url"))).json()
    assert rotated["cdp_url"] != original["cdp_url"]
    assert (await send(http, "k")).json() == first | addresses
    assert (await send(without_url, "k")).json() == first


async def test_a_key_outlasts_a_restart_holds_no_token_and_expires(start_server):
    server = start_server(warm=0)
    async with server.http() as http:
        first = await send(http, "k")
    server.stop()
    stored = b"".join(file.read_bytes() for file in server.data_dir.glob("tabyard.db*"))
    assert first.json()["id"].encode() in stored
    assert first.json()["cdp_url"].rpartition("=")[2].encode() not in stored
    assert urlsplit(first.json()["live_url"]).path.rpartition("/")[2].encode() not in stored
    async with server.start().http() as http:
        assert whole(await send(http, "k")) == whole(first)
    server.stop()
    server.settings["idempotency_seconds"] = 1

    async def forgotten():
        return (await send(http, "k")).raise_for_status().json()["id"] != first.json()["id"]

    async with server.start().http() as http:
        await until(forgotten)
