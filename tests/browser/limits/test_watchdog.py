import os
import sys

import psutil
import pytest

from tabyard.browser.limits import sharing
from tabyard.browser.limits.sharing import SAMPLES, Sharing
from tabyard.browser.limits.usage import Usage, disk_bytes
from tabyard.browser.sandbox.process import shared_memory_is_small
from tabyard.core.limits import Limit
from tabyard.core.settings import MB
from tabyard.core.spec import Kind
from tests.support.chromes import evaluate, launched, open_launcher, processes_of, visit
from tests.support.waiting import until

HOARD = "window.hoard = new Uint8Array(500 * 2 ** 20).fill(1); 0"
WRITE = """navigator.storage.getDirectory().then(async (folder) => {
    const file = await (await folder.getFileHandle("big", { create: true })).createWritable();
    await file.write(new Uint8Array(40 * 2 ** 20).fill(1)); await file.close() })"""
SPIN = """window.workers = Array.from({ length: %d },
    () => new Worker(URL.createObjectURL(new Blob(["for (;;);"])))); 0"""


async def test_a_browser_past_a_limit_ends_alone(tmp_path, site):
    limits = {"session_memory_mb": 400, "session_disk_mb": 30, "session_processes": 16}
    async with open_launcher(tmp_path, **limits) as launcher, launched(launcher, Kind.SHELL) as modest:
        for script, reason in ((HOARD, "memory limit of 400 MB"), (WRITE, "disk limit of 30 MB")):
            async with launched(launcher, Kind.SHELL) as greedy:
                await visit(greedy, site.url(host="127.0.0.1"))
                greedy.tabs.all()[0].channel.post("Runtime.evaluate", {"expression": script})
                assert reason in await greedy.ended()
        async with launched(launcher, Kind.SHELL) as greedy:
            # What runs for a browser, as chromedriver does, counts with it.
            helper = greedy.spawn(["/bin/sh", "-c", "sleep 60 & " * 16 + "wait"], {})
            try:
                assert "limit of 16 processes" in await greedy.ended()
            finally:
                await helper.destroy()
        assert await evaluate(modest, "1 + 1") == 2


async def test_a_browser_that_crowds_out_another_is_paused_in_turns(tmp_path, monkeypatch):
    # A loaded machine may give a browser next to nothing, however much it asks for.
    for name, value in (("SAMPLES", 2), ("_SUSPECT_CORES", 0.001), ("_IN_USE_CORES", 0.0001)):
        monkeypatch.setattr(sharing, name, value)
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    async with (
        open_launcher(tmp_path) as launcher,
        launched(launcher, Kind.SHELL) as greedy,
        launched(launcher, Kind.SHELL) as modest,
    ):
        process = processes_of(greedy)[-1]
        with greedy.breaches.gathering() as told:
            await evaluate(greedy, SPIN % 12)

            async def is_paused():
                await evaluate(modest, "0")
                return process.status() == psutil.STATUS_STOPPED

            await until(is_paused, "a pause")
            assert "paused for half of the time" in told[Limit.CPU]
        assert await evaluate(greedy, "workers.length") == 12


def sampled(rule, times, cores, threads, now=0):
    for _ in range(times):
        giving_way = rule.giving_way(cores, {each: threads[each] for each in rule.suspects(cores)}, now)
    return giving_way


def test_only_lasting_crowding_gives_way_and_only_to_someone():
    rule, threads = Sharing(cores=2), {"many": 30, "few": 3, "light": 1}
    alone, shared = {"many": 2, "light": 0}, {"many": 1.7, "few": 0.2, "light": 0.05}
    assert sampled(rule, SAMPLES - 1, shared, threads) == set()
    assert sampled(rule, 1, shared, threads) == {"many"}
    assert sampled(rule, 1, alone, threads, now=5) == {"many"}
    assert sampled(rule, 1, alone, threads, now=60) == set()
    assert sampled(rule, 1, shared, threads | {"many": 1}, now=60) == {"many"}
    assert sampled(rule, SAMPLES, shared, threads | {"many": 1}, now=60) == set()
    assert sampled(Sharing(cores=32), 2 * SAMPLES, shared, threads) == set()


@pytest.mark.skipif(sys.platform != "linux", reason="It reads Linux's clocks.")
def test_usage_follows_a_process_and_forgets_one_that_has_gone():
    usage = Usage()
    usage.update([os.getpid(), 2**22 + 1])
    before, held = usage.memory_bytes, b"x" * (64 * MB)
    usage.update([os.getpid()])
    assert (usage.processes, usage.cores > 0, usage.runnable_threads() > 0) == (1, True, True)
    assert usage.memory_bytes - before > len(held) / 2
    usage.update([])
    assert usage.memory_bytes == 0


def test_a_folder_is_measured_without_its_links_or_the_sessions_files(tmp_path):
    for name in ("profile", "files"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "data").write_bytes(os.urandom(MB))
    (tmp_path / "profile/elsewhere").symlink_to(tmp_path / "files")
    assert MB <= disk_bytes(tmp_path, leaving_out=tmp_path / "files") < 1.1 * MB


def test_missing_shared_memory_counts_as_small(tmp_path):
    assert shared_memory_is_small(tmp_path / "missing")
