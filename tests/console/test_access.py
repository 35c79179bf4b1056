"""The dashboard's keys, members and budgets, in a real browser."""

import pytest
from playwright.async_api import expect

from tests.console.browsing import press
from tests.support.dashboard import joined, secret_in

pytestmark = pytest.mark.light


async def test_keys_of_one_name_are_told_apart_and_revocation_takes_the_most_by_default(page, server, api):
    wanted = {"name": "agent", "scopes": ["read", "write", "url", "admin"]}
    first = (await api.post("/v1/admin/keys", json=wanted)).json()
    async with server.http(first["key"]) as http:
        second = (await http.post("/v1/admin/keys", json=wanted)).json()
        session = (await http.post("/v1/sessions", json={"tabyard": {"kind": "shell"}})).json()
    one, two = (f"agent ({key['hint']})" for key in (first, second))

    await page.goto("usage")
    await expect(page.locator("#breakdown")).to_contain_text(one)
    await press(page, "Set a budget")
    await expect(page.get_by_role("radio", name="Stop")).to_be_checked()
    await page.locator("[name=scope]").select_option(label=f"The key {two}")
    await page.get_by_label("Amount").fill("5")
    await press(page, "Set")
    await expect(page.locator(".budget")).to_contain_text(two)
    await expect(page.locator(".budget")).to_contain_text("can never be used up")
    for path in ("audit", f"browsers/{session['id']}"):
        await page.goto(path)
        await expect(page.locator("main")).to_contain_text(one)

    await page.goto("keys")
    newer, older = await page.locator("tbody tr").all()
    await expect(newer).to_contain_text(f"by the key {one}")
    await expect(newer).to_contain_text("No use seen")
    await expect(older).not_to_contain_text("No use seen")
    await older.get_by_role("button", name="Revoke").click()
    await expect(page.get_by_role("dialog")).to_contain_text(two)
    await press(page, "Revoke")
    await expect(page.get_by_role("status")).to_contain_text(
        "its links are withdrawn. Keys revoked with it: 1."
    )
    await expect(page.get_by_text("Links withdrawn")).to_have_count(2)
    assert (await api.get(session["debugUrl"])).status_code == 401


async def test_a_reset_from_a_stale_page_does_not_let_a_removed_member_back_in(page, server, team):
    async with joined(server, team, "admin") as leaver:
        key = secret_in(await leaver.submit(f"{leaver.home}/keys", name="theirs", scopes="read"))
    await page.goto("members")
    other_tab = await page.context.new_page()
    await other_tab.goto("members")
    await press(other_tab, "Remove")
    await expect(other_tab.get_by_role("checkbox", name="theirs")).to_be_checked()
    await press(other_tab, "Remove")
    await expect(other_tab.get_by_role("status")).to_contain_text("Keys revoked: 1.")
    async with server.http(key) as http:
        assert (await http.get("/v1/me")).status_code == 401

    await press(page, "Reset password")
    await expect(page.get_by_role("checkbox", name="End the old password now")).to_be_checked()
    await press(page, "Make a link")
    await expect(page.get_by_role("dialog")).to_contain_text("may have been removed")
