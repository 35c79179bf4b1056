"""The dashboard's page for extensions."""

import json
import random

from playwright.async_api import expect

from tests.console.browsing import press
from tests.support.archives import zipped
from tests.support.dashboard import joined

SCRIPTS = [{"matches": ["<all_urls>"], "js": ["mark.js"]}]
MANIFEST = json.dumps({"manifest_version": 3, "name": "Marker", "version": "1", "content_scripts": SCRIPTS})


async def test_an_extension_is_uploaded_replaced_used_and_deleted(page, api, server, team, site, tmp_path):
    async def send(opener, verb, files):
        (tmp_path / "marker.zip").write_bytes(zipped(files))
        if opener:
            await press(page, opener)
        await page.get_by_role("dialog").get_by_label("File").set_input_files(tmp_path / "marker.zip")
        await press(page, verb)

    await page.get_by_role("link", name="Extensions").click()
    await send("Upload an extension", "Upload", {"mark.js": ""})
    await expect(page.get_by_role("alert")).to_have_text("The extension has no manifest.json at its top.")
    larger_than_other_forms = random.Random(0).randbytes(17 * 2**20)
    await send(None, "Upload", {"manifest.json": MANIFEST, "data": larger_than_other_forms})
    await expect(page.locator("#toast")).to_have_text("The extension is uploaded.")
    await send("Replace", "Replace", {"manifest.json": MANIFEST, "mark.js": "document.title = 'Marked'"})
    await expect(page.locator("#toast")).to_have_text("The extension is replaced.")
    (extension,) = (await api.get("/v1/extensions")).json()["extensions"]
    async with joined(server, team, "member") as member:
        assert extension["id"] in (await member.get(f"{member.home}/extensions")).text
        for path in ("", f"/{extension['id']}/replace", f"/{extension['id']}/delete"):
            assert (await member.submit(f"{member.home}/extensions{path}")).status_code == 403

    await page.goto("browsers")
    await press(page, "New browser")
    await page.get_by_label("Address").fill(site.add("/", "<title>Plain</title>"))
    await page.get_by_label("Marker").check()
    await press(page, "Start")
    await expect(page.locator("#facts")).to_contain_text("Marked")

    await page.goto("extensions")
    await press(page, "Delete")
    await press(page, "Delete")
    await expect(page.get_by_text("No extensions yet")).to_be_visible()
