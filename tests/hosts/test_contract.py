"""What the session layer relies on in a host, held for the real one and the fake alike."""

import asyncio
import contextlib
import inspect
from dataclasses import dataclass
from unittest.mock import AsyncMock

import pytest

from tabyard.core.actions import Click, Navigate, Wait
from tabyard.core.errors import INTERRUPTED, TabyardError
from tabyard.core.ids import new_uuid
from tabyard.core.saved import SavedState, SaveRequest
from tabyard.core.spec import BrowserSpec, Kind
from tabyard.hosts.commands.agent import Act
from tabyard.hosts.commands.state import SaveState, VerifyStorage
from tabyard.hosts.commands.view import KeepAlive
from tabyard.hosts.protocol import BrowserGone, BrowserHost, Interruption, Mode, StartRequest
from tabyard.server.wiring import open_local_host
from tests.support.fake_host import FakeHost
from tests.support.in_process import in_process
from tests.support.site import Site
from tests.support.waiting import until

PAGE = """<button onmousedown="document.title = ++localStorage.n; fetch('/input')">Go</button>
<script>document.title = localStorage.n ??= 0</script>"""
CLICK, LONG_CLICK = Click(selector="button"), Click(selector="button", delay=1000, click_count=3)
FOREVER, REASON = Wait(duration=30_000), INTERRUPTED("Time is up.")


@dataclass
class Browser:
    host: BrowserHost
    site: Site
    id: str

    async def act(self, *actions, interruption=None):
        return await self.host.perform(self.id, Act(actions=list(actions), dialog_seconds=0), interruption)

    async def act_until_input(self, *actions, interruption=None):
        def inputs():
            return len(self.host.inputs if isinstance(self.host, FakeHost) else self.site.seen("/input"))

        before, acting = inputs(), asyncio.create_task(self.act(*actions, interruption=interruption))
        await until(lambda: inputs() > before)
        return acting

    async def clicks(self):
        return int((await self.act(Navigate(url=self.site.url()))).title)

    async def report(self):
        return (await self.host.report()).browsers.get(self.id)

    def kill(self):
        if isinstance(self.host, FakeHost):
            self.host.crash(self.id)
        else:
            self.host._browsers[self.id].browser.chrome.kill()


@pytest.fixture(scope="module", params=["fake", pytest.param("local", marks=pytest.mark.slow)])
async def host(request, tmp_path_factory):
    open_host = FakeHost.open if request.param == "fake" else open_local_host
    async with in_process(tmp_path_factory.mktemp("host"), open_host) as server:
        yield server.host


@pytest.fixture
async def start(host, site):
    site.add("/", PAGE)
    host.callbacks = AsyncMock()

    async def start(saved=None):
        browser = Browser(host, site, new_uuid())
        stack.push_async_callback(host.stop, browser.id, "The test is over.")
        spec = BrowserSpec(kind=Kind.SHELL)
        started = await host.start(
            StartRequest(session_id=browser.id, project_id="p", spec=spec, saved=saved)
        )
        assert started.user_agent
        await browser.clicks()
        return browser

    async with contextlib.AsyncExitStack() as stack:
        yield start


def codes(acted):
    return [outcome.code for outcome in acted.outcomes]


def test_it_has_every_method_with_the_same_parameters(host):
    for name, method in inspect.getmembers(BrowserHost, inspect.iscoroutinefunction):
        assert list(inspect.signature(getattr(type(host), name)).parameters) == list(
            inspect.signature(method).parameters
        )


async def test_a_held_browser_makes_commands_wait_and_a_frozen_one_is_woken_for_them(host, start):
    browser = await start()
    await host.set_mode(browser.id, Mode.HELD)
    interruption = Interruption()
    dropped = asyncio.create_task(browser.act(CLICK, interruption=interruption))
    waiting = asyncio.create_task(browser.act(CLICK))
    await host.perform(browser.id, VerifyStorage())
    interruption.set(REASON)
    with pytest.raises(TabyardError, match="Time is up"):
        await dropped
    assert not waiting.done()

    async def wake(session_id):
        await host.set_mode(session_id, Mode.RUNNING)

    host.callbacks.wake.side_effect = wake
    await host.set_mode(browser.id, Mode.FROZEN)
    assert (await waiting).title == "1"
    await host.set_mode(browser.id, Mode.FROZEN)
    await host.perform(browser.id, KeepAlive())
    host.callbacks.wake.assert_awaited_once_with(browser.id)


async def test_a_command_that_is_cut_off_says_what_ran(host, start):
    browser, interruption = await start(), Interruption()
    acting = await browser.act_until_input(LONG_CLICK, CLICK, interruption=interruption)
    assert (await browser.report()).idle_seconds == 0
    queued = asyncio.create_task(browser.act(CLICK, interruption=(other := Interruption())))
    await asyncio.sleep(0)
    other.set(REASON)
    with pytest.raises(TabyardError, match="Time is up"):
        await queued
    interruption.set(REASON)
    assert codes(await acting) == ["outcome_unknown"]
    assert (await browser.report()).idle_seconds > 0

    acting = await browser.act_until_input(LONG_CLICK, FOREVER)
    await host.stop(browser.id, "It is over.")
    assert codes(await acting) == ["outcome_unknown"]


async def test_a_sleepers_state_is_saved_and_starts_another_and_a_stopped_browser_is_gone(host, start):
    first = await start()
    await first.act(CLICK, CLICK)
    await host.set_mode(first.id, Mode.FROZEN)
    request = SaveRequest(summary_key=f"contract/{first.id}", archive_key=None, max_bytes=10**6)
    saved = (await host.perform(first.id, SaveState(request=request))).saved
    assert saved.keys == {request.summary_key}

    await host.set_mode(first.id, Mode.HELD)
    waiting = asyncio.create_task(first.act(CLICK))
    await asyncio.sleep(0)
    for _ in range(2):
        await host.stop(first.id, "It is over.")
    await host.set_mode(first.id, Mode.RUNNING)
    for refused in (waiting, first.act(CLICK), host.open_link(first.id), host.close_quiet_links(first.id, 1)):
        with pytest.raises(BrowserGone):
            await refused
    assert (await first.report(), await (await start(saved)).clicks()) == (None, 2)
    host.callbacks.wake.assert_not_awaited()
    host.callbacks.browser_lost.assert_not_awaited()


async def test_a_start_from_missing_state_leaves_nothing(host, start):
    with pytest.raises(TabyardError) as refusal:
        await start(SavedState(summary_key="contract/missing"))
    assert (refusal.value.kind.code, (await host.report()).browsers) == ("data_damaged", {})


async def test_a_crash_answers_the_command_and_is_reported_before_the_browser_is_dropped(host, start):
    browser, reports = await start(), []

    async def browser_lost(session_id, detail):
        reports.append((session_id, (await browser.report()).lost))

    async def is_dropped():
        return await browser.report() is None

    host.callbacks.browser_lost.side_effect = browser_lost
    acting = await browser.act_until_input(LONG_CLICK, CLICK)
    browser.kill()
    assert codes(await acting) == ["outcome_unknown"]
    await until(is_dropped)
    assert reports == [(browser.id, True)]
