"""The dashboard imports a login from a file or from pasted text, of any size that the API takes."""

import json

from playwright.async_api import expect

from tests.support.profiles import cookie, read_profile, site_profile, storage


async def test_a_large_file_and_a_long_paste_are_imported_and_a_mistake_is_named(page, api, tmp_path):
    profile = await site_profile(api)
    others = [cookie(f"c{number}", "x" * 500, "elsewhere.example") for number in range(300)]
    state = {"cookies": [cookie(), *others], "origins": [storage("https://shop.example", who="zoë")]}
    (tmp_path / "state.json").write_text(json.dumps(state, ensure_ascii=False), "utf-16")
    await page.goto("profiles")
    dialog = page.get_by_role("dialog")

    async def submit(pasted):
        await dialog.get_by_label("Or paste it").fill(pasted)
        await dialog.get_by_role("button", name="Import").click()

    await page.get_by_role("button", name="Import").click()
    await submit("shop.example\tFALSE\t/\tFALSE\t0\t__Host-id\t1")
    await expect(dialog.get_by_role("alert")).to_contain_text("Line 1: the cookie '__Host-id'")
    await dialog.locator("[type=file]").set_input_files(tmp_path / "state.json")
    await submit("")
    await expect(page.locator("#toast")).to_contain_text("outside the profile's sites were left out: 300.")
    assert (await read_profile(api, profile["id"]))["local_storage_count"] == 1

    await page.get_by_role("button", name="Import").click()
    await submit(json.dumps([cookie("a"), cookie("b"), *others[:150]]))
    await expect(page.locator("#toast")).to_contain_text("left out: 150.")
    assert (await read_profile(api, profile["id"]))["cookie_count"] == 2


async def test_a_strangers_file_is_not_read(server, team):
    async with server.http() as http:
        answer = await http.post(f"/dashboard/projects/{team}/profiles/x/import", files={"file": b"[]"})
    assert "/sign-in" in answer.headers["location"]
