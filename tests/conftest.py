import contextlib

import pytest
import trustme
from hypothesis import settings
from playwright.async_api import async_playwright

from tabyard.store.database import Database
from tests.support.cluster import clustered
from tests.support.postgres import running_postgres
from tests.support.projects import own_project
from tests.support.server import LIGHT, SERVE, running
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
    parser.addoption(
        "--rotations", type=int, help="How often ten browsers that share a profile rotate its token."
    )
    parser.addoption("--kills", type=int, help="How often tests/faults kills Chrome or the server.")


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as postgres:
        yield postgres


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def database_location(request, tmp_path):
    if request.param == "sqlite":
        return tmp_path / "tabyard.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
async def database(database_location):
    async with Database.open(database_location) as database:
        yield database


def _serve_everyone(request, folder, command=None, **settings):
    if request.config.getoption("--cluster"):
        with clustered(folder, request.getfixturevalue("postgres").new_database(), **settings) as cluster:
            gateway, _ = cluster.start("gateway", "node")
            gateway.data_dir = folder  # Where tests look for the blobs.
            yield gateway
    else:
        with running(folder, command=command, **settings) as server:
            yield server


@pytest.fixture(scope="session")
def shared_server(request, tmp_path_factory):
    yield from _serve_everyone(request, tmp_path_factory.mktemp("server"), SERVE, warm=1, port=0)


@pytest.fixture(scope="module")
def light_server(request, tmp_path_factory):
    """A fork starts for less than it would spend idling until the next file."""
    yield from _serve_everyone(request, tmp_path_factory.mktemp("server"), **LIGHT)


def _is_light(request):
    return request.node.get_closest_marker("light") and not request.node.get_closest_marker("full")


@pytest.fixture
def chosen_server(request):
    return request.getfixturevalue("light_server" if _is_light(request) else "shared_server")


@pytest.fixture
async def server(chosen_server):
    """The server that most tests share. Each has a project of its own there, and its sessions end with it."""
    async with own_project(chosen_server) as server:
        yield server


@pytest.fixture
def start_server(request, tmp_path_factory):
    """Starts servers with settings of their own."""
    usual = LIGHT if _is_light(request) else {}
    with contextlib.ExitStack() as stack:
        yield lambda **own: stack.enter_context(running(tmp_path_factory.mktemp("server"), **usual | own))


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
