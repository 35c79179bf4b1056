import asyncio
import contextlib

import pytest

from tabyard.browser.launcher import Launcher
from tabyard.browser.pool import Pool
from tabyard.core.errors import TabyardError
from tabyard.core.spec import BrowserSpec, Kind
from tabyard.egress.network import Network
from tests.support.chromes import evaluate, settings_for, visit
from tests.support.waiting import until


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
    settings = settings_for(data_dir, **{"warm": 1} | changes)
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
    async with open_pool(tmp_path) as (pool, launcher):
        await until(lambda: launcher.attempts, "the first launch")
        taken = [asyncio.create_task(pool.take(BrowserSpec())) for _ in range(2)]
        await asyncio.wait(taken, return_when=asyncio.FIRST_COMPLETED)
        assert launcher.attempts == 2
        assert len(set(await asyncio.gather(*taken))) == 2


async def test_a_taker_that_gives_up_leaves_the_browser_parked(tmp_path):
    async with open_pool(tmp_path) as (pool, launcher):
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(pool.take(BrowserSpec()), 0.01)
        await until(lambda: pool.parked(Kind.HEADLESS), "the browser to park")
        assert launcher.attempts == 1


async def test_a_parked_browser_that_dies_is_replaced(tmp_path):
    async with open_pool(tmp_path) as (pool, launcher):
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
