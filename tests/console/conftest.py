import pytest
from playwright.async_api import expect

from tabyard.browser.programs import find_program
from tabyard.core.settings import Settings
from tabyard.core.spec import Kind
from tests.support.dashboard import joined, new_organisation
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
        async with joined(server, team, email=f"owner@{team}.test") as person:
            for cookie in person.cookies.jar:
                fields = {name: getattr(cookie, name) for name in ("name", "value", "domain", "path")}
                await context.add_cookies([fields])
        await page.goto("browsers")
        yield page
        assert faults == []
