"""The page layer needs only a CDP link, so its tests use a Chrome that no server manages."""

import contextlib
import os
import signal
import subprocess

import pytest

from tabyard.cdp import over_websocket
from tabyard.page.tabs import Tabs
from tests.support.waiting import until

FLAGS = [
    "--headless",
    "--remote-debugging-port=0",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-gpu",
    "--disable-popup-blocking",
    "--disable-background-networking",
    "--disable-component-update",
    "--ignore-certificate-errors",
    "--window-size=1280,900",
    "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]


@contextlib.asynccontextmanager
async def plain_chrome(folder):
    command = ["chromium", *FLAGS, f"--user-data-dir={folder}", "about:blank"]
    chrome = subprocess.Popen(command, stderr=subprocess.DEVNULL, process_group=0)  # noqa: ASYNC220
    announcement = folder / "DevToolsActivePort"
    try:
        await until(lambda: announcement.exists() and len(announcement.read_text().split()) == 2, "Chrome")
        port, path = announcement.read_text().split()
        async with over_websocket(f"ws://127.0.0.1:{port}{path}") as connection:
            tabs = Tabs(connection)
            await tabs.start()
            await until(tabs.all, "the first tab")
            await tabs.all()[0].channel.send("Page.getFrameTree")
            yield tabs
    finally:
        os.killpg(chrome.pid, signal.SIGKILL)
        chrome.wait()


@pytest.fixture
async def fresh_tabs(tmp_path_factory):
    """A browser that no other test has used."""
    async with plain_chrome(tmp_path_factory.mktemp("chrome")) as tabs:
        yield tabs


@pytest.fixture(scope="module")
async def tabs(tmp_path_factory):
    async with plain_chrome(tmp_path_factory.mktemp("chrome")) as tabs:
        yield tabs


@pytest.fixture
async def tab(tabs):
    before = tabs.all()
    yield await tabs.open()

    def all_closed():
        # Chrome forgets to close a tab that commits a navigation just then, so it is asked again.
        left = [opened for opened in tabs.all() if opened not in before]
        for opened in left:
            tabs.connection.browser.post("Target.closeTarget", {"targetId": opened.id})
        return not left

    await until(all_closed, "the test's tabs to close")
