import pytest
from playwright.async_api import expect

from tabyard.browser.programs import find_program
from tabyard.core.settings import Settings
from tabyard.core.spec import Kind
from tests.support.dashboard import PASSWORD, joined, link_for, new_organisation
from tests.support.waiting import PATIENCE

expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture
async def team(server):
    return await new_organisation(server)


@pytest.fixture
async def owner(server, team):
    async with joined(server, team) as person:
        yield person


@pytest.fixture
async def api(server, team):
    """The operator's key, acting in the team's project."""
    async with server.http() as http:
        http.headers["Tabyard-Project"] = team
        yield http
        for browser in (await http.get("/v1/browsers")).json()["data"]:
            await http.delete(f"/v1/browsers/{browser['id']}")


@pytest.fixture(scope="module")
async def viewer(playwright):
    program = find_program(Kind.SHELL, Settings()) or find_program(Kind.HEADLESS, Settings())
    async with await playwright.chromium.launch(executable_path=program) as browser:
        yield browser


@pytest.fixture
async def page(viewer, server, team):
    """An owner's tab. It must end with no script error, dialog, CSP report or request to another host."""
    async with await viewer.new_context(base_url=f"{server.url}/dashboard/projects/{team}/") as context:
        page, faults = await context.new_page(), []
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on(
            "console",
            lambda said: (
                "Content Security" in said.text
                and "/dashboard" in said.location["url"]
                and faults.append(said)
            ),
        )
        page.on(
            "request",
            lambda sent: sent.url.startswith((server.url, "data:", "blob:")) or faults.append(sent.url),
        )
        await page.goto(await link_for(server, team))
        await page.get_by_label("Email").fill(f"owner@{team}.test")
        await page.get_by_label("Password").fill(PASSWORD)
        await page.keyboard.press("Enter")
        await page.wait_for_url("**/browsers")
        yield page
        assert faults == []
