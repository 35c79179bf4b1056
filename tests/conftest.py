import contextlib

import pytest
import trustme
from hypothesis import settings
from playwright.async_api import async_playwright

from tabyard.store.database import Database
from tests.support.server import running
from tests.support.site import Site

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def site():
    with Site() as site:
        yield site


@pytest.fixture(scope="session")
def authority():
    return trustme.CA()


@pytest.fixture
def secure_site(authority):
    with Site(authority) as site:
        yield site


@pytest.fixture
async def database(tmp_path):
    async with Database.open(tmp_path / "tabyard.db") as database:
        yield database


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory):
    with running(tmp_path_factory.mktemp("server")) as server:
        yield server


@pytest.fixture
async def server(shared_server):
    """The server that most tests share. Each test's sessions are released after it."""
    yield shared_server
    async with shared_server.http() as http:
        await http.post("/v1/sessions/release")


@pytest.fixture
def start_server(tmp_path_factory):
    """Starts servers with settings of their own."""
    with contextlib.ExitStack() as stack:
        yield lambda **settings: stack.enter_context(running(tmp_path_factory.mktemp("server"), **settings))


@pytest.fixture
async def http(server):
    async with server.http() as client:
        yield client


@pytest.fixture
async def steel(server):
    async with server.steel() as client:
        yield client


@pytest.fixture(scope="session")
async def playwright():
    async with async_playwright() as playwright:
        yield playwright


@pytest.fixture
async def connect(playwright):
    """Connects Playwright to a CDP address, and returns the first page."""
    browsers = []

    async def first_page(url):
        browsers.append(await playwright.chromium.connect_over_cdp(url))
        return browsers[-1].contexts[0].pages[0]

    yield first_page
    for browser in browsers:
        await browser.close()
