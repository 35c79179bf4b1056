"""The dashboard's pages for profiles, and releasing a browser that has one."""

import pytest
from playwright.async_api import expect

from tests.console.browsing import press
from tests.support.accessibility import serious_faults
from tests.support.profiles import add_login, cookie, import_state, read_profile, site_profile, visit
from tests.support.sessions import create
from tests.support.site import Reply
from tests.support.user_data import zipped

pytestmark = pytest.mark.light


async def test_profiles_are_told_apart_edited_and_restored(page, api):
    first, second = await site_profile(api), await site_profile(api)
    signed_in = (await import_state(api, first, [cookie(), cookie("other")])).json()
    (await import_state(api, signed_in)).raise_for_status()
    await page.reload()
    await press(page, "New browser")
    await expect(page.get_by_label("Profile").locator("option")).to_have_text(
        ["None", *(f"Shop · https://shop.example · {each['id'][:8]}" for each in (second, first))]
    )

    await page.goto("profiles")
    row = page.get_by_role("row").filter(has_text=first["id"])
    await expect(row.locator(".badge")).to_have_text("Empty")
    await row.get_by_role("link", name="Edit or restore").click()
    await press(page, "Restore")
    await expect(page.get_by_role("row").filter(has_text="Present")).to_contain_text("2 cookies")

    await press(page, "Edit")
    await page.get_by_label("Name").fill("Store")
    await page.get_by_label("Other origins").fill("id.shop.example")
    await press(page, "Save")
    await expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text(
        "exact http or https origin"
    )
    await page.get_by_label("Other origins").fill("https://id.shop.example")
    await press(page, "Save")
    await expect(page.get_by_role("heading", level=1)).to_have_text("Store")
    edited = await read_profile(api, first["id"])
    assert edited["allowed_origins"] == ["https://shop.example", "https://id.shop.example"]
    assert edited["cookie_count"] == 2
    assert await serious_faults(page) == []


async def test_a_browser_profile_is_named_and_shared_and_deleting_it_warns(page, api):
    archive = zipped({"Default/Preferences": b"{}"})
    profile = (await api.post("/v1/profiles", files={"userDataDir": archive})).json()
    await page.goto(f"profiles/{profile['id']}")
    await press(page, "Edit")
    await page.get_by_label("Name").fill("Work")
    await press(page, "Save")
    await expect(page.get_by_role("heading", level=1)).to_have_text("Work")

    await page.goto("browsers")
    await press(page, "New browser")
    await page.get_by_label("Profile").select_option(label="Work")
    await page.get_by_label("Share the login").check()
    await press(page, "Start")
    await expect(page.locator("#facts")).to_contain_text("Work, shared")
    await page.goto("profiles")
    await expect(page.locator("table")).to_contain_text("Shared by 1")
    await press(page, "Delete")
    await expect(page.get_by_role("dialog")).to_contain_text("1 browser is using it")


async def test_release_saves_or_discards_and_offers_an_origin_that_was_left_out(page, api, site):
    sign_on = site.origin("id.test")
    site.pages["/sso"] = Reply(
        status=302, headers={"Location": site.url("/login?ann"), "Set-Cookie": "sso=1"}
    )
    profile = await site_profile(api, add_login(site).origin())

    session = await create(api, profileId=profile["id"])
    await visit(session["websocketUrl"], site.url("/login?half"))
    await page.goto(f"browsers/{session['id']}")
    await press(page, "Release")
    await expect(page.get_by_label("Save its login")).to_be_checked()
    await page.get_by_label("Discard its changes").check()
    await press(page, "Release")
    await expect(page.get_by_text("Its changes are discarded.")).to_be_visible()
    assert (await read_profile(api, profile["id"]))["state"] == "draft"

    session = await create(api, profileId=profile["id"])
    await visit(session["websocketUrl"], f"{sign_on}/sso")
    await page.goto(f"browsers/{session['id']}?control=1")
    await press(page, "Save and release")
    async with page.expect_navigation():
        await press(page, "Save and release")
    await press(page, f"Add {sign_on}")
    await expect(page.get_by_text(f"The next save keeps {sign_on} too.")).to_be_visible()
    await press(page, "Save and release")
    await press(page, "Save and release")
    await expect(page.get_by_role("row").filter(has_text="Shop")).to_contain_text("2 cookies")
