import asyncio
import contextlib
from types import SimpleNamespace

import pytest

from tabyard.browser import pool as pool_module
from tabyard.browser.launcher import Launcher
from tabyard.browser.pool import Pool
from tabyard.core.errors import SESSION_FAILED, TabyardError
from tabyard.core.spec import BrowserSpec, Kind
from tabyard.egress.network import Network
from tests.support.chromes import evaluate, settings_for, visit
from tests.support.server import LIGHT
from tests.support.waiting import until


@pytest.fixture(autouse=True)
def _no_starving(monkeypatch):
    """On a busy machine, a launch at idle priority may never finish."""
    monkeypatch.setattr("tabyard.browser.processes.ProcessTree.set_background", lambda *_: True)


class Recorder(Launcher):
    """Keeps the headless browsers that it has started, in order, and counts its attempts."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.attempts, self.started = 0, []

    async def launch(self, kind, *arguments, **options):
        self.attempts += kind is Kind.HEADLESS
        chrome = await super().launch(kind, *arguments, **options)
        self.started += [chrome] if kind is Kind.HEADLESS else []
        return chrome


@contextlib.asynccontextmanager
async def open_pool(data_dir, **changes):
    settings = settings_for(data_dir, **{"warm": 1, "max_warm": 0} | changes)
    async with Recorder.open(settings, Network(settings)) as launcher, Pool.open(launcher, settings) as pool:
        yield pool, launcher


async def test_a_parked_browser_is_handed_out_once_offline_and_replaced(tmp_path, site):
    async with open_pool(tmp_path) as (pool, launcher):
        await until(lambda: pool.parked(Kind.HEADLESS) == pool.parked(Kind.SHELL) == 1, "the pool to fill")
        chrome = await pool.take(BrowserSpec())
        assert launcher.started == [chrome]
        assert pool.parked(Kind.HEADLESS) == 0
        await visit(chrome, site.url())
        assert not site.requests
        await until(lambda: pool.parked(Kind.HEADLESS), "a replacement")
    assert not any(chrome.folder.exists() for chrome in launcher.started)


async def test_one_taker_joins_the_launch_in_flight_and_another_gets_its_own(tmp_path):
    async with open_pool(tmp_path, **LIGHT) as (pool, launcher):
        await until(lambda: launcher.attempts, "the first launch")
        taken = [asyncio.create_task(pool.take(BrowserSpec())) for _ in range(2)]
        await asyncio.wait(taken, return_when=asyncio.FIRST_COMPLETED)
        assert launcher.attempts == 2
        assert len(set(await asyncio.gather(*taken))) == 2


async def test_a_taker_that_gives_up_leaves_the_browser_parked(tmp_path):
    async with open_pool(tmp_path, **LIGHT) as (pool, launcher):
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(pool.take(BrowserSpec()), 0.01)
        await until(lambda: pool.parked(Kind.HEADLESS), "the browser to park")
        assert launcher.attempts == 1


async def test_a_parked_browser_that_dies_is_replaced(tmp_path):
    async with open_pool(tmp_path, **LIGHT) as (pool, launcher):
        await until(lambda: pool.parked(Kind.HEADLESS), "the pool to fill")
        launcher.started[0].kill()
        await until(lambda: pool.parked(Kind.HEADLESS), "a replacement")
        assert not launcher.started[0].folder.exists()
        assert await evaluate(await pool.take(BrowserSpec()), "1 + 1") == 2


async def test_a_taker_hears_of_a_failed_launch_and_the_pool_tries_again(tmp_path):
    async with open_pool(tmp_path, chrome="/bin/false") as (pool, launcher):
        with pytest.raises(TabyardError, match="did not start"):
            await pool.take(BrowserSpec())
        assert launcher.attempts == 1
        await until(lambda: launcher.attempts > 1, "another try")


class StandInChrome:
    def __init__(self):
        self.cdp = SimpleNamespace(closed=asyncio.Event())
        self.alive = True

    async def destroy(self):
        self.alive = False


class StandInLauncher:
    """Each launch lasts until the test settles it, unless `instant` is on."""

    def __init__(self):
        self.instant, self.launches = False, []

    async def launch(self, kind, *_, **__):
        self.launches.append(outcome := asyncio.get_running_loop().create_future())
        if self.instant:
            outcome.set_result(StandInChrome())
        return await outcome

    @property
    def alive(self):
        return sum(each.done() and each.result().alive for each in self.launches)


def stand_in_pool(launcher, tmp_path, **changes):
    return Pool.open(launcher, settings_for(tmp_path, warm=1, chrome_shell="/none", **changes))


async def test_a_taker_gets_a_fresh_start_when_a_launch_from_before_its_time_runs_out(tmp_path):
    launcher = StandInLauncher()
    async with stand_in_pool(launcher, tmp_path, max_warm=0) as pool:
        await until(lambda: launcher.launches, "the first launch")
        taken = asyncio.create_task(pool.take(BrowserSpec()))
        await asyncio.sleep(0)
        launcher.instant = True
        launcher.launches[0].set_exception(SESSION_FAILED("It was not ready within 60 s."))
        assert await taken is launcher.launches[1].result()


async def test_a_crowd_launches_in_turns(tmp_path):
    launcher, at_once = StandInLauncher(), pool_module.LAUNCHES_AT_ONCE
    async with stand_in_pool(launcher, tmp_path, max_warm=0) as pool:
        crowd = [asyncio.create_task(pool.take(BrowserSpec())) for _ in range(3 * at_once)]
        await until(lambda: len(launcher.launches) >= at_once, "the first turns")
        assert len(launcher.launches) == at_once
        launcher.instant = True
        for launch in launcher.launches:
            launch.set_result(StandInChrome())
        assert len(set(await asyncio.gather(*crowd))) == len(crowd)


@pytest.mark.parametrize("ending", ["demand", "memory"])
async def test_the_pool_grows_with_demand_until_that_or_memory_ends(tmp_path, monkeypatch, ending):
    launcher, settings = StandInLauncher(), settings_for(tmp_path, warm=1, max_warm=4, chrome_shell="/none")
    launcher.instant, settings.spare_idle_seconds = True, 3600
    monkeypatch.setattr(pool_module, "free_memory", lambda: 2**33)

    async def rush():
        for chrome in await asyncio.gather(*(pool.take(BrowserSpec()) for _ in range(8))):
            await chrome.destroy()

    async with Pool.open(launcher, settings) as pool:
        await rush()
        await until(lambda: pool.parked(Kind.HEADLESS) == launcher.alive == 4, "the pool to grow")
        if ending == "demand":
            settings.spare_idle_seconds = 0.01
        else:
            monkeypatch.setattr(pool_module, "free_memory", lambda: 0)
        await until(lambda: pool.parked(Kind.HEADLESS) == launcher.alive == 1, "the pool to shrink")
