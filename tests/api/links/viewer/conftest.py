import pytest
from playwright.async_api import expect

from tabyard.browser.programs import find_program
from tabyard.core.settings import Settings
from tabyard.core.spec import Kind
from tests.support.viewer import Person
from tests.support.waiting import PATIENCE

expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="session")
async def own_browser(playwright):
    program = find_program(Kind.SHELL, Settings()) or find_program(Kind.HEADLESS, Settings())
    only_loopback = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    async with await playwright.chromium.launch(executable_path=program, args=only_loopback) as browser:
        yield browser


@pytest.fixture
async def arrive(own_browser):
    """Opens a link as a person would, in a browser of their own."""
    contexts, errors = [], []

    async def person(url=None, **options):
        contexts.append(
            await own_browser.new_context(**{"viewport": {"width": 1000, "height": 700}} | options)
        )
        page = await contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(error))
        return await Person(page).open(url) if url else Person(page)

    yield person
    for context in contexts:
        await context.close()
    assert not errors
