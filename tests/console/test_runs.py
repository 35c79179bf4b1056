"""Credentials, runs and signing in with the Agent, with a scripted server in the model's place."""

import pytest
from playwright.async_api import expect

from tests.support.dashboard import joined, new_organisation
from tests.support.model import OPEN_SITE, ORDERS, PASSWORD, USERNAME, ScriptedModel, Shop, call
from tests.support.server import running
from tests.support.waiting import until

HOSTILE = "\"'></textarea><img src=x onerror=alert(1)><b id=planted>{{7*7}}"


@pytest.fixture(scope="module")
def model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture(scope="module")
def server(model, tmp_path_factory):
    with running(tmp_path_factory.mktemp("server"), **model.settings()) as server:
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


async def test_with_no_model_the_page_says_how_to_set_one(shared_server):
    async with joined(shared_server, await new_organisation(shared_server)) as person:
        page = await person.get(f"{person.home}/runs")
        refused = await person.submit(f"{person.home}/runs", task="Look around")

    assert refused.is_error
    assert "TABYARD_MODEL" in refused.text
    assert "TABYARD_MODEL" in page.text
