"""Sign in with the agent, save, and work as that identity in a new browser."""

import json

import pytest

from tests.support import browsers
from tests.support.model import (
    INPUT_TOKENS,
    ORDERS,
    OUTPUT_TOKENS,
    PASSWORD,
    TYPE_PASSWORD,
    USERNAME,
    ScriptedModel,
    call,
    ref,
)
from tests.support.runs import RunClient
from tests.support.sessions import timeline
from tests.support.site import Reply
from tests.support.waiting import until


@pytest.mark.parametrize(
    "wire", ["openai:gpt-6", pytest.param("anthropic:claude-sonnet-5-6", marks=pytest.mark.light)]
)
async def test_the_agent_signs_in_and_a_new_browser_lists_the_orders(start_server, shop, wire):
    with ScriptedModel() as model:
        server = start_server(**model.settings(*wire.split(":")))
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


async def test_a_password_that_a_form_in_a_legacy_charset_puts_in_the_address_is_hidden(runs, model, site):
    form = "<form action=/in><label>Password <input name=word type=password></label><button>Go</button>"
    url = site.add("/old", Reply(form, headers={"Content-Type": "text/html; charset=shift_jis"}), "a.test")
    value = {"password": "Quokka パス é41"}
    login = await runs.post("/v1/credentials", origin=site.origin("a.test"), value=value)
    moves = call("navigate", url=url), TYPE_PASSWORD, call("click", ref=ref("Go")), call("finish", result="")
    run = await runs.do(model.will("Use the old form", *moves), credential_ids=[login["id"]])
    assert site.seen("/in")[0].query == "word=Quokka+%83p%83X+%26%23233%3B41"
    kept = json.dumps([await runs.steps(run), await timeline(runs.http, {"id": run["browser_id"]})])
    assert "word=********" in kept
    assert "Quokka" not in kept and not model.was_sent("Quokka")


@pytest.mark.light
async def test_the_browsers_idle_stop_saves_the_profile_and_a_continuation_has_it(start_server, model, shop):
    async with start_server(**model.settings(), delete_after_idle_seconds=300).http() as http:
        runs = RunClient(http)
        login = await runs.post("/v1/credentials", **shop.credential())
        profile = await runs.post("/v1/profiles", name="Shop", site=shop.url)
        first = await runs.do("Sign in.", profile_id=profile["id"], credential_ids=[login["id"]])
        assert first["status"] == "completed", first
        # The limit is shortened only now, since a slow model would let the browser reach it in mid-run.
        browser = {"id": first["browser_id"]}
        assert (await browsers.look(http, browser))["delete_after_idle_seconds"] == 300
        await browsers.change(http, browser, delete_after_idle_seconds=1)

        async def is_saved():
            return (await http.get(f"/v1/profiles/{profile['id']}")).json()["state"] == "ready"

        await until(is_saved)
        second = await runs.do("List my orders.", continue_from=first["id"])
        assert second["result"] == "\n".join(ORDERS)
        assert second["browser_id"] != first["browser_id"]
        assert (second["profile_id"], second["credential_ids"]) == (profile["id"], [login["id"]])
