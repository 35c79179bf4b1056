"""Providers in the dashboard, with a second Tabyard as the Steel provider."""

import re

import pytest
from playwright.async_api import expect

from tests.console.browsing import press
from tests.support.dashboard import joined
from tests.support.server import LIGHT, running
from tests.support.waiting import until

pytestmark = pytest.mark.light


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    with running(tmp_path_factory.mktemp("provider"), **LIGHT) as provider:
        yield provider


@pytest.fixture
async def chosen(api, provider):
    """The team's project runs on the key `hosted`."""
    key = {"kind": "steel", "name": "hosted", "key": await provider.new_key()}
    (
        await api.post("/v1/admin/providers", json=key | {"fields": {"base_url": provider.url}})
    ).raise_for_status()
    (await api.put("/v1/admin/provider", json={"provider": "hosted"})).raise_for_status()
    yield
    await api.post("/v1/sessions/release")


async def fill_in_key(page, name, key, base_url):
    await press(page, "Add a key")
    for label, value in (("API key", key), ("Name", name), ("Base URL", base_url)):
        await page.get_by_role("dialog").get_by_label(re.compile(rf"^\s*{label}")).fill(value)


async def test_keys_are_added_tested_chosen_and_removed(page, api, provider, site, team):
    secret = await provider.new_key()
    await page.goto("providers")
    await fill_in_key(page, "tabyard", secret, provider.url)
    await page.locator("[name=kind]").select_option("browserbase")
    await page.get_by_label("Project ID").fill("left-behind")
    await page.locator("[name=kind]").select_option("steel")
    await expect(page.get_by_label("Project ID")).to_be_hidden()
    await page.get_by_label("Shared with").select_option("some")
    await page.get_by_role("checkbox", name=team).uncheck()
    await press(page, "Add")
    await expect(page.get_by_role("alert")).to_contain_text("at least one project")
    await page.get_by_role("checkbox", name=team).check()
    await press(page, "Add")
    await expect(page.get_by_role("alert")).to_contain_text("not tabyard or kuiper")
    await page.locator("[name=name]").fill("hosted")
    await press(page, "Add")
    await expect(page.get_by_role("status")).to_contain_text("hosted is added")
    await fill_in_key(page, "mistyped", "not-the-key", provider.url)
    await press(page, "Add")
    await expect(page.get_by_role("status")).to_contain_text("mistyped is added")
    await fill_in_key(page, "nowhere", "any-key", site.url(host="127.0.0.1"))
    await page.locator("[name=kind]").select_option("browser-use")
    await page.locator("[name=region]").select_option("eu")
    await press(page, "Add")
    await expect(page.get_by_role("status")).to_contain_text("nowhere is added")
    stored = (await api.get("/v1/admin/providers")).json()["data"]
    assert [(key["kind"], key["projects"], key["fields"]) for key in stored] == [
        ("steel", [team], {"base_url": provider.url}),
        ("steel", None, {"base_url": provider.url}),
        ("browser-use", None, {"region": "eu", "base_url": site.url(host="127.0.0.1").rstrip("/")}),
    ]
    for name, verdict in (("hosted", "OK"), ("mistyped", "Invalid"), ("nowhere", "Unreachable")):
        row = page.get_by_role("row").filter(has_text=name)
        await row.get_by_role("button", name="Test").click()
        await expect(row.locator(".verdict .badge")).to_have_text(verdict)
    assert secret not in await page.content()

    await page.goto("browsers")
    await press(page, "Change provider")
    await page.get_by_role("radio", name="hosted").check()
    await press(page, "Save")
    await expect(page.locator(".heading")).to_contain_text("New ones run on hosted")
    await page.goto("providers")
    await page.get_by_role("row").filter(has_text="In use here").get_by_role("button", name="Remove").click()
    await press(page, "Remove")
    await expect(page.get_by_role("status")).to_contain_text("hosted is removed")
    await page.goto("browsers")
    await expect(page.locator(".banner")).to_contain_text("hosted, which was removed")
    await press(page, "Change provider")
    await page.get_by_role("radio", name="Tabyard's own").check()
    await press(page, "Save")
    await expect(page.locator(".banner")).to_have_count(0)
    assert (await api.get("/v1/admin/provider")).json() == {"provider": "tabyard", "missing": False}


async def test_only_owners_and_admins_manage_providers(chosen, api, server, team, provider):
    key = {"kind": "steel", "key": "any-key", "base_url": provider.url}
    forms = {
        "providers": key,
        "providers/hosted/test": {},
        "provider": {"provider": "tabyard"},
        "providers/hosted/remove": {},
    }
    await api.patch(f"/v1/admin/projects/{team}", json={"egress": {"deny": ["b.test"]}})
    for role, allowed in (("member", False), ("admin", True)):
        async with joined(server, team, role) as person:
            listing = (await person.get(f"{person.home}/browsers")).text
            assert ("Change provider" in listing) is allowed
            assert "has network rules" in listing
            assert (await person.get(f"{person.home}/providers")).status_code == (200 if allowed else 403)
            for path, fields in forms.items():
                answer = await person.submit(f"{person.home}/{path}", **fields)
                assert answer.is_success if allowed else answer.status_code == 403, path


async def test_a_new_browser_runs_at_the_provider_and_is_driven_from_here(
    chosen, page, owner, provider, site
):
    site.pages["/"] = '<title>Far away</title><a href="/in" style="position:fixed;inset:0">Go</a>'
    await page.reload()
    await press(page, "New browser")
    await page.get_by_label("Address").fill(site.url())
    await expect(page.get_by_label("Record it")).to_be_hidden()
    await press(page, "Start")
    await expect(page.locator("#facts")).to_contain_text("Billed by provider")
    async with provider.http() as there:
        (remote,) = (await there.get("/v1/sessions?status=live")).json()["sessions"]
    await expect(page.locator("#facts")).to_contain_text(remote["id"])
    await expect(page.locator("#facts")).not_to_contain_text("Tabs")
    await expect(page.locator(".heading").get_by_role("button")).to_have_text(["Release"])
    await expect(page.locator("#hosts, #files")).to_have_count(0)

    async def clicked():
        await page.locator("iframe").click()
        return site.seen("/in")

    await until(clicked, "the click to reach the site")
    assert (await owner.get(page.url.partition("?")[0] + "/thumbnail")).status_code == 204
    await page.goto("browsers")
    await expect(page.locator(".tile")).to_contain_text(re.compile(r"On hosted.*billed by provider", re.S))
    await expect(page.locator(".tile img")).to_have_count(0)
    await expect(page.locator("#provider-use td")).to_have_text(["Steel", "1", re.compile(r"\d+s")])
    await page.locator(".tile").click()
    await press(page, "Release")
    await press(page, "Release")
    await expect(page.get_by_text("This session has ended")).to_be_visible()
    async with provider.http() as there:
        assert (await there.get(f"/v1/sessions/{remote['id']}")).json()["status"] == "released"
    await page.goto("browsers")
    await expect(page.get_by_role("row").filter(has_text="On hosted")).to_contain_text("Billed by provider")


async def test_our_own_browsers_are_used_only_when_asked_for(chosen, page, owner, api, site):
    profile = (await api.post("/v1/profiles", json={"name": "Shop", "site": site.url()})).json()
    for path, fields in (("browsers", {"name": "mine"}), (f"profiles/{profile['id']}/sign-in", {})):
        refused = await owner.submit(f"{owner.home}/{path}", **fields)
        assert (refused.status_code, "own browsers" in refused.text) == (400, True)
    await page.reload()
    await press(page, "Start a browser")
    await page.get_by_role("radio", name="Tabyard's own").check()
    await page.locator("[name=name]").fill("mine")
    await press(page, "Start")
    await expect(page.locator("#title")).to_contain_text("mine")
    await page.goto("profiles")
    await press(page, "Sign in")
    await expect(page.get_by_role("dialog")).to_contain_text("sessions run on hosted")
    await press(page, "Start")
    await expect(page.get_by_role("button", name="Save and release")).to_be_visible()
    started = (await api.get("/v1/sessions")).json()["sessions"]
    assert [session["tabyard"]["provider"] for session in started] == ["tabyard", "tabyard"]


async def test_a_budgets_banner_says_what_becomes_of_sessions_at_a_provider(page, api, chosen):
    await api.put("/v1/admin/budgets", json={"amount": 0, "action": "block"})
    session = (await api.post("/v1/sessions")).raise_for_status().json()
    await page.goto("usage")
    await expect(page.locator(".banner")).to_contain_text("Browsers at a provider still start")

    await api.put("/v1/admin/budgets", json={"amount": 0, "action": "stop"})
    assert (await api.post("/v1/sessions")).status_code == 402

    async def ended():
        return (await api.get(f"/v1/sessions/{session['id']}")).json().get(
            "releaseReason"
        ) == "budget_exceeded"

    await until(ended)
    await page.goto(f"browsers/{session['id']}")
    await expect(page.locator(".banner").first).to_contain_text("ended if they were at a provider")
    await expect(page.locator("main")).to_contain_text("has used up its budget")
