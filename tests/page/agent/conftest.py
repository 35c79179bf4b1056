import itertools
import re

import pytest
from pydantic import TypeAdapter

from tabyard.browser.browser import Browser
from tabyard.core.actions import Action, View
from tabyard.core.settings import Settings
from tabyard.core.spec import BrowserSpec
from tabyard.page.agent.progress import Progress
from tests.support.chromes import launched, open_launcher
from tests.support.waiting import until

ACTIONS = TypeAdapter(list[Action])


class Agent:
    """Drives a browser as a model would: by the names in a snapshot."""

    def __init__(self, browser, site):
        self.browser, self.site, self.driver = browser, site, browser.driver
        self._pages = itertools.count()

    async def open(self, html):
        await self.do(
            type="navigate",
            url=self.site.add(f"/{next(self._pages)}", f"<!doctype html>{html}"),
            waitUntil="load",
        )
        return await self.look()

    async def look(self, **view):
        self.snapshot = await self.driver.look(View(**view))
        return self.snapshot.tree

    def ref(self, name, index=0):
        found = re.findall(rf'(@e\d+) \[\w+\] "{re.escape(name)}"', self.snapshot.tree)
        assert found, self.snapshot.tree
        return found[index]

    async def act(self, *actions, **options):
        usual = {
            "continue_on_error": False,
            "navigation_seconds": 20,
            "respect_robots": True,
            "look_on_error": True,
        }
        return await self.driver.act(Progress(ACTIONS.validate_python(actions)), **usual | options)

    async def attempt(self, **action):
        return (await self.act(action)).outcomes[0]

    async def do(self, **action):
        outcome = await self.attempt(**action)
        assert outcome.success, (outcome.code, outcome.error)
        return outcome.result

    async def click(self, name, index=0, **options):
        return await self.do(type="click", selector=self.ref(name, index), **options)

    async def type(self, name, text, **options):
        return await self.do(type="type", selector=self.ref(name), text=text, **options)

    async def evaluate(self, script):
        return (await self.do(type="executeJavaScript", script=script))["result"]

    async def give(self, name, content):
        async def chunks():
            yield content.encode()

        await self.browser.files.place(name, chunks())
        return f"/files/{name}"


@pytest.fixture(scope="module")
async def browser(tmp_path_factory):
    async def store_download(name, _chunks):
        return f"/files/{name}"

    settings = {"block_host": "blocked.test"}
    async with (
        open_launcher(tmp_path_factory.mktemp("data"), **settings) as launcher,
        launched(launcher) as chrome,
    ):
        browser = Browser(chrome, BrowserSpec(), Settings(max_file_mb=1), store_download)
        await browser.start()
        await browser.state.start(None, user_data=False, max_storage_bytes=2**26)
        browser.driver.keep_dialogs_open(3600)
        yield browser


@pytest.fixture
async def agent(browser, site):
    before = browser.tabs.all()
    await browser.tabs.open()
    yield Agent(browser, site)
    for tab in browser.tabs.all():
        if tab not in before:
            await browser.chrome.cdp.browser.send("Target.closeTarget", {"targetId": tab.id})
    await until(lambda: browser.tabs.all() == before, "the test's tabs to close")
