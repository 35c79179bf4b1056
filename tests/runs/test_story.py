"""Sign in with the agent, save, and work as that identity in a new browser."""

import json

import pytest

from tests.support.model import (
    INPUT_TOKENS,
    ORDERS,
    OUTPUT_TOKENS,
    PASSWORD,
    TYPE_PASSWORD,
    USERNAME,
    ScriptedModel,
    call,
)
from tests.support.runs import RunClient
from tests.support.waiting import until


@pytest.mark.parametrize("wire", ["openai", "anthropic"])
async def test_the_agent_signs_in_and_a_new_browser_lists_the_orders(start_server, shop, wire):
    with ScriptedModel() as model:
        server = start_server(**model.settings(wire))
        async with server.http() as http:
            runs = RunClient(http)
            login = await runs.post("/v1/credentials", **shop.credential())
            profile = await runs.post(
                "/v1/profiles", name="Shop", site=shop.url, login_credential_id=login["id"]
            )
            identity = {"profile_id": profile["id"]}

            signed_in = await runs.do("Sign in to the shop.", credential_ids=[login["id"]], **identity)
            assert (signed_in["status"], signed_in["result"]) == ("completed", "Welcome, Ada"), signed_in
            spent = {"input_tokens": 5 * INPUT_TOKENS, "output_tokens": 5 * OUTPUT_TOKENS, "requests": 5}
            assert signed_in["usage"] == spent
            steps = await runs.steps(signed_in)
            assert [step["kind"] for step in steps] == ["navigate", "type", "type", "click", "finish"]
            assert steps[3]["summary"] == 'Click "Sign in"'

            first = signed_in["browser_id"]
            await runs.post(
                f"/v1/profiles/{profile['id']}/save", revision=profile["revision"], browser_id=first
            )
            (await http.delete(f"/v1/browsers/{first}")).raise_for_status()

            listed = await runs.do("Open my orders page and list the last three orders.", **identity)
            assert listed["result"] == "\n".join(ORDERS), listed
            assert listed["browser_id"] != first

    assert len(shop.site.seen("/enter")) == 1
    assert model.was_sent(USERNAME)
    assert not model.was_sent(PASSWORD)
    assert PASSWORD not in json.dumps([signed_in, steps, listed]) + server.log()
    stored = b"".join(path.read_bytes() for path in server.data_dir.glob("tabyard.db*"))
    assert not [text for text in (PASSWORD, ORDERS[0], "Sign in to the shop") if text.encode() in stored]


async def test_a_page_on_another_origin_gets_no_password(runs, model, shop):
    login = await runs.post("/v1/credentials", **shop.credential())
    field = """<label>Password <input type=password oninput="fetch('/heard')"></label>"""
    other = shop.site.add("/ask", field, "b.test")
    task = model.will("Be misled", call("navigate", url=other), TYPE_PASSWORD, "It was refused.")
    run = await runs.do(task, credential_ids=[login["id"]])
    typing = (await runs.steps(run))[1]
    assert typing["kind"] == "type"
    assert shop.origin in typing["detail"]["error"]
    assert not shop.site.seen("/heard")
    assert not model.was_sent(PASSWORD)


async def test_the_browsers_idle_stop_saves_the_profile_and_a_continuation_has_it(start_server, model, shop):
    async with start_server(**model.settings(), delete_after_idle_seconds=8).http() as http:
        runs = RunClient(http)
        login = await runs.post("/v1/credentials", **shop.credential())
        profile = await runs.post("/v1/profiles", name="Shop", site=shop.url)
        first = await runs.do("Sign in.", profile_id=profile["id"], credential_ids=[login["id"]])

        async def is_saved():
            return (await http.get(f"/v1/profiles/{profile['id']}")).json()["state"] == "ready"

        await until(is_saved)
        second = await runs.do("List my orders.", continue_from=first["id"])
        assert second["result"] == "\n".join(ORDERS)
        assert second["browser_id"] != first["browser_id"]
        assert (second["profile_id"], second["credential_ids"]) == (profile["id"], [login["id"]])
