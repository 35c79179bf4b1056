"""Credentials, runs and signing in with the Agent, with a scripted server in the model's place."""

import queue

import pytest
from playwright.async_api import expect

from tests.support.dashboard import joined, new_organisation
from tests.support.model import OPEN_SITE, ORDERS, PASSWORD, USERNAME, ScriptedModel, Shop, call
from tests.support.model_apis import error
from tests.support.server import LIGHT, running
from tests.support.waiting import until

HOSTILE = "\"'></textarea><img src=x onerror=alert(1)><b id=planted>{{7*7}}"


@pytest.fixture(scope="module")
def model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture(scope="module")
def server(model, tmp_path_factory):
    with running(tmp_path_factory.mktemp("server"), **LIGHT, **model.settings()) as server:
        yield server


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


async def submit(page, opener, verb, **fields):
    await button(page, opener).click()
    dialog = page.get_by_role("dialog")
    for name, value in fields.items():
        field = dialog.locator(f"[name={name}]")
        await (field.select_option(index=value) if isinstance(value, int) else field.fill(value))
    await button(dialog, verb).click()


async def shows(page, text):
    await expect(page.get_by_text(text).locator("visible=true").first).to_be_visible()
    assert await page.locator("#planted").count() == 0
    assert PASSWORD.partition("&")[0] not in await page.content()


async def test_the_agent_signs_in_to_a_profile_and_a_later_run_is_that_identity(page, api, site, model):
    shop = Shop(site)
    await page.goto("credentials")
    login = {"origin": shop.origin, "username": USERNAME, "password": "the old one", "label": HOSTILE}
    await submit(page, "New credential", "Store", **login)
    await shows(page, HOSTILE)
    await submit(page, "Edit", "Save", password=PASSWORD)
    await shows(page, "The credential is changed.")

    await page.goto("profiles")
    await submit(page, "New profile", "Create", name="Shop", site=shop.url)
    await shows(page, "ready for you to sign in")
    await expect(button(page, "Sign in with the Agent")).to_have_count(0)
    await submit(page, "Credential", "Save", login_credential_id=1)
    await button(page, "Sign in with the Agent").click()
    await expect(page.locator("#title")).to_contain_text("Completed")
    await shows(page, "Welcome, Ada")
    await button(page, "Save and release").click()
    await shows(page, "1 cookie")

    await page.goto("runs")
    await button(page, "New run").click()
    for profile, credential in (("Shop", USERNAME), ("None", "None")):
        await page.get_by_label("Profile").select_option(label=profile)
        await expect(page.locator("[name=credential_ids] :checked")).to_contain_text(credential)
    await page.keyboard.press("Escape")
    await submit(page, "New run", "Start", task=f"List my orders at {shop.url}", profile_id=1)
    await shows(page, ORDERS[0])
    assert not model.was_sent(PASSWORD)

    await page.goto("credentials")
    await submit(page, "Delete", "Delete")
    await shows(page, "No credentials yet")
    await page.goto("audit")
    for action in ("created", "changed", "deleted"):
        await expect(page.get_by_text(f"Credential {action}")).to_have_count(1)


async def test_a_person_takes_over_and_cancels_and_hostile_text_stays_text(page, api, owner, site, model):
    moves = OPEN_SITE, call("handoff", reason=f"First {HOSTILE}"), call("handoff", reason="Once more")
    task = model.will(f"Help at {site.url()} {HOSTILE}", *moves)
    await page.goto("runs")
    await submit(page, "New run", "Start", task=task)

    await expect(page.locator("#handoff")).to_contain_text(f"First {HOSTILE}")
    await expect(page.get_by_title("Live view")).to_be_visible()
    await shows(page, task)
    (run,) = (await api.get("/v1/runs")).json()["data"]
    forked = await owner.submit(f"{owner.home}/browsers/{run['browser_id']}/fork")
    assert (forked.status_code, run["id"] in forked.text) == (409, True)

    async with page.context.expect_page() as opened:
        await page.get_by_role("link", name="Take over").click()
    await (await opened.value).get_by_role("button", name="Done").click()
    await page.bring_to_front()
    await expect(page.locator("#handoff")).to_contain_text("Once more")
    await expect(page.locator("#steps")).to_contain_text(f"First {HOSTILE}")

    await button(page, "Cancel the run").click()
    await expect(page.locator("#title")).to_contain_text("Cancelled")
    await page.goto("runs")
    await shows(page, "Cancelled")
    await shows(page, HOSTILE)


SELECT = """(id) => {
  const text = document.querySelector(id).firstChild;
  getSelection().setBaseAndExtent(text, 0, text, 4);
}"""
PLACE = "(row) => [Math.round(row.getBoundingClientRect().top), String(getSelection())]"


async def test_a_runs_page_goes_on_under_a_reader_and_offers_to_continue(page, api, model):
    moves, look = queue.Queue(), ("snapshot", {})
    task = model.will("Take your time", lambda turn: moves.get(timeout=120))
    for _ in range(6):
        moves.put(look)
    run = (await api.post("/v1/runs", json={"task": task})).json()
    await page.goto(f"runs/{run['id']}")
    steps = page.locator(".steps li")
    await page.evaluate("document.styleSheets[0].insertRule('#steps .steps { max-height: 8rem }')")
    await expect(steps).to_have_count(6)
    await page.locator(".steps").evaluate("(list) => { list.scrollTop = -100; list.focus(); }")
    await page.evaluate(SELECT, ".steps li:nth-child(3) b")
    place = await steps.nth(2).evaluate(PLACE)

    moves.put(look)
    await expect(steps).to_have_count(7)
    assert await steps.nth(2).evaluate(PLACE) == place == [place[0], "Look"]
    await expect(page.locator(".steps")).to_be_focused()

    await page.evaluate(SELECT, "#progress dd:nth-of-type(3)")  # The tokens, which are about to change.
    moves.put(look)
    await shows(page, "800 in")
    assert await page.evaluate("String(getSelection())") == "800 "
    moves.put(error(401, "Who?"))
    await expect(page.locator("#verdict")).to_contain_text("stopped before the task was done")
    await expect(page.locator("#verdict")).to_contain_text("refused the key")

    moves.put("Mumble")
    moves.put("Mumble")
    await button(page, "Continue").click()
    await expect(page.locator("#title")).to_contain_text("Not done")
    await shows(page, "Mumble")
    moves.put(("finish", {"done": True, "result": "At last."}))
    await button(page, "Retry").click()
    await shows(page, "The Agent says that the task is done.")
    await expect(button(page, "Retry")).to_have_count(0)

    await page.goto("runs")
    await page.evaluate(SELECT, f"#{run['id']} a")
    await api.post("/v1/runs", json={"task": model.will("Be the newest", look), "max_steps": 1})
    await shows(page, "Be the newest")
    assert await page.evaluate("[String(getSelection()), getSelection().anchorNode.data]") == ["Take", task]


async def test_a_run_does_not_take_the_browser_that_a_member_opened_to_sign_in(owner, api, site):
    profile = (await api.post("/v1/profiles", json={"name": "Shop", "site": site.url()})).json()
    await owner.submit(f"{owner.home}/profiles/{profile['id']}/sign-in")
    refused = await api.post("/v1/runs", json={"task": "Barge in", "profile_id": profile["id"]})
    assert (refused.status_code, refused.json()["code"]) == (409, "browser_in_use_by_person")


async def test_a_profile_is_unbound_and_is_not_saved_under_a_run(owner, api, site, model):
    credential = (await api.post("/v1/credentials", json=Shop(site).credential())).json()
    await owner.submit(
        f"{owner.home}/profiles", name="Shop", site=site.url(), login_credential_id=credential["id"]
    )
    (profile,) = (await api.get("/v1/profiles")).json()["profiles"]
    assert profile["login_credential_id"] == credential["id"]
    await owner.submit(f"{owner.home}/profiles/{profile['id']}/credential", revision=profile["revision"])
    assert (await api.get(f"/v1/profiles/{profile['id']}")).json()["login_credential_id"] is None

    task = model.will("Wait for me", call("handoff", reason="Look"))
    run = (await api.post("/v1/runs", json={"task": task, "profile_id": profile["id"]})).json()

    async def waiting():
        now = (await api.get(f"/v1/runs/{run['id']}")).json()
        return now["status"] == "waiting" and now

    saved = await owner.submit(f"{owner.home}/browsers/{(await until(waiting))['browser_id']}/save-profile")
    assert (saved.status_code, run["id"] in saved.text) == (409, True)


async def test_with_no_model_the_page_says_how_to_set_one(light_server):
    async with joined(light_server, await new_organisation(light_server)) as person:
        page = await person.get(f"{person.home}/runs")
        refused = await person.submit(f"{person.home}/runs", task="Look around")

    assert refused.is_error
    assert "TABYARD_MODEL" in refused.text
    assert "TABYARD_MODEL" in page.text
