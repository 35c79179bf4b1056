"""A job is cut at its deadline, goes on after a failure, and gets past an item that fails."""

import asyncio
import contextlib
import time
from types import SimpleNamespace

import pytest

from tabyard.core import jobs
from tabyard.core.errors import STORE_UNAVAILABLE
from tabyard.core.jobs import Job, JobStatus, Supervisor, attempt, postponed, readable
from tests.support.waiting import until


@contextlib.asynccontextmanager
async def supervised(*listed):
    supervisor = Supervisor()
    supervisor.start(listed)
    try:
        yield supervisor.statuses
    finally:
        await supervisor.stop()


async def fail(error=None):
    raise error or ValueError("broken")


async def succeed():
    pass


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0, time=time.time, monotonic=lambda: clock.now)
    monkeypatch.setattr(jobs, "time", clock)
    return clock


async def test_a_job_that_hangs_or_fails_is_counted_and_run_again_and_stops_no_other():
    began, unwound = time.time(), []

    async def hang():
        try:
            await asyncio.Event().wait()
        finally:
            unwound.append(True)

    listed = [Job("hangs", hang, 0.001, 0.001), Job("fails", fail, 0.001, 60), Job("works", succeed, 60, 60)]
    async with supervised(*listed) as statuses:
        await until(lambda: statuses["hangs"].failures > 1 and statuses["fails"].failures > 1)
    assert len(unwound) > 1
    assert (statuses["hangs"].last_success, statuses["fails"].last_success) == (0, 0)
    assert (statuses["works"].failures, statuses["works"].last_success >= began) == (0, True)


async def test_a_bad_item_is_counted_and_the_pass_succeeds():
    seen = []

    async def step():
        seen.extend([await attempt("bad", fail()), await attempt("good", succeed())])
        seen.extend([list(readable({"one": "1", "word": "x", "two": "2"}, int)), postponed()])

    async with supervised(Job("pass", step, 60, 60)) as statuses:
        await until(lambda: statuses["pass"].last_success)
    assert seen == [False, True, [1, 2], {"bad", "word"}]
    assert (statuses["pass"].failures, statuses["pass"].item_failures) == (0, 2)


async def test_an_item_waits_twice_as_long_after_each_failure_but_not_after_an_outage(clock):
    jobs._current.set(JobStatus())

    async def wait_after(work):
        began = clock.now
        await attempt("item", work)
        while postponed():
            clock.now += 1
        return clock.now - began

    assert [await wait_after(fail()) for _ in range(12)] == [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 600, 600]
    assert [await wait_after(fail(STORE_UNAVAILABLE("Away."))) for _ in range(2)] == [1, 1]
    assert [await wait_after(work()) for work in (fail, succeed, fail)] == [2, 0, 1]


async def test_outside_a_job_a_failure_is_survived_and_nothing_is_remembered():
    assert (await attempt("item", fail()), postponed()) == (False, set())
