"""Projects are made, renamed and erased in the dashboard, and so are ended sessions."""

import pytest
from playwright.async_api import expect

from tabyard.store.database import Database
from tests.console.browsing import press
from tests.support.dashboard import joined
from tests.support.sessions import create, release
from tests.support.traces import tables_naming

pytestmark = pytest.mark.light


async def erase_project(page, name):
    await press(page, "Erase project")
    await page.get_by_label("to confirm").fill(name)
    await press(page, "Erase")


async def test_an_owner_makes_renames_and_erases_projects(page, api, team):
    name = page.get_by_role("textbox", name="Name")
    await page.locator(".projects summary").click()
    await page.get_by_role("link", name="New project").click()
    await name.fill(team)
    await press(page, "Create")
    await expect(page.get_by_role("alert")).to_contain_text("already has a project named")
    await name.fill("staging")
    await press(page, "Create")
    await expect(page.locator(".projects summary")).to_contain_text("staging")

    await page.get_by_role("link", name="Settings").click()
    await expect(page.get_by_role("row", name="Ended sessions")).to_contain_text("For good")
    await expect(page.get_by_role("row", name="Timelines")).to_contain_text("7 days")
    await name.fill("trial")
    await press(page, "Rename")
    await expect(page.locator(".projects summary")).to_contain_text("trial")

    await erase_project(page, "staging")
    await expect(page.locator("dialog[open]").get_by_role("alert")).to_have_text("Type trial to confirm.")
    await press(page, "Cancel")
    await erase_project(page, "trial")
    await expect(page.get_by_role("status")).to_have_text("The project trial is erased.")

    await page.goto("audit")
    for action in ("Project created", "Project renamed", "Project erased"):
        await expect(page.get_by_role("row", name=action).first).to_contain_text(f"owner@{team}.test")
    await page.goto("settings")
    await erase_project(page, team)
    await expect(page.get_by_text("has no project")).to_be_visible()


async def test_an_ended_session_is_erased_from_its_page(page, api, server, team, site):
    session = await create(api, tabyard={"kind": "shell", "record": True})
    visit = {"operation": "act", "session_id": session["id"], "max_inline_chars": 1000, "snapshot": True}
    visit["actions"] = [{"type": "navigate", "url": site.add("/", "<p>Private words</p>" * 200)}]
    (
        await api.post("/api/v1/tools/browser_session", json=visit, headers={"Idempotency-Key": "one"})
    ).raise_for_status()
    await release(api, session)
    async with joined(server, team, "member") as member:
        for path in (f"browsers/{session['id']}/erase", "settings/erase", "settings/name"):
            assert (await member.submit(f"{member.home}/{path}", name=team)).status_code == 403
        assert (await member.submit("new-project", name="mine")).status_code == 403

    async with Database.open(server.database) as database:
        left = {"idempotency_keys", "recording_periods", "timelines", "session_hosts"}
        assert await tables_naming(database, session["id"]) >= left
        await page.goto(f"browsers/{session['id']}")
        await press(page, "Erase")
        await press(page, "Erase")
        await expect(page.get_by_role("status")).to_have_text("The session is erased.")
        assert await tables_naming(database, session["id"]) == {"audit_log"}
