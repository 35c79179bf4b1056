"""The page layer needs only a CDP link, so its tests use a Chrome that no server manages."""

import contextlib

import pytest

from tabyard.cdp import over_websocket
from tabyard.page.tabs import Tabs
from tests.support.plain_chrome import plain_chrome
from tests.support.waiting import until


@contextlib.asynccontextmanager
async def followed_chrome(folder):
    async with plain_chrome(folder) as address, over_websocket(address) as connection:
        tabs = Tabs(connection)
        await tabs.start()
        await until(tabs.all, "the first tab")
        await tabs.all()[0].channel.send("Page.getFrameTree")
        yield tabs


@pytest.fixture
async def fresh_tabs(tmp_path_factory):
    """A browser that no other test has used."""
    async with followed_chrome(tmp_path_factory.mktemp("chrome")) as tabs:
        yield tabs


@pytest.fixture(scope="module")
async def tabs(tmp_path_factory):
    async with followed_chrome(tmp_path_factory.mktemp("chrome")) as tabs:
        yield tabs


@pytest.fixture
async def tab(tabs):
    before = tabs.all()
    yield await tabs.open()
    closing = set()

    def all_closed():
        left = {opened for opened in tabs.all() if opened not in before}
        for opened in left - closing:
            tabs.close(opened)
        closing.update(left)
        return not left

    await until(all_closed, "the test's tabs to close")
