import contextlib

import pytest
import trustme
from hypothesis import settings
from playwright.async_api import async_playwright

from tabyard.store.database import Database
from tests.support.cluster import clustered
from tests.support.postgres import running_postgres
from tests.support.server import SERVE, running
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


def pytest_addoption(parser):
    parser.addoption(
        "--cluster", action="store_true", help="Make the shared server a gateway with a node behind it."
    )
    parser.addoption("--kills", type=int, help="How often tests/faults kills Chrome or the server.")


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as postgres:
        yield postgres


@pytest.fixture(params=["sqlite", "postgresql"])
def database_location(request, tmp_path):
    if request.param == "sqlite":
        return tmp_path / "tabyard.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
async def database(database_location):
    async with Database.open(database_location) as database:
        yield database


@pytest.fixture(scope="session")
def shared_server(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    if request.config.getoption("--cluster"):
        with clustered(folder, request.getfixturevalue("postgres").new_database(), warm=1) as cluster:
            gateway, _ = cluster.start("gateway", "node")
            gateway.data_dir = folder  # Where tests look for the blobs.
            yield gateway
    else:
        with running(folder, command=SERVE, warm=1) as server:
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
