import os
import subprocess

from tabyard.browser.memory import Cgroup, delegated_cgroup, divide_cgroup
from tabyard.browser.sandbox.process import shared_memory_is_small
from tabyard.core.spec import Kind
from tests.support.chromes import evaluate, launched, open_launcher


async def test_a_browser_past_its_memory_limit_ends_alone(tmp_path):
    async with (
        open_launcher(tmp_path, session_memory_mb=400) as launcher,
        launched(launcher, Kind.SHELL) as greedy,
        launched(launcher, Kind.SHELL) as modest,
    ):
        hoard = "window.hoard = new Uint8Array(500 * 2 ** 20).fill(1); 0"
        greedy.tabs.all()[0].channel.post("Runtime.evaluate", {"expression": hoard})
        assert "memory limit of 400 MB" in await greedy.ended()
        assert await evaluate(modest, "1 + 1") == 2


def test_only_a_cgroup_marked_as_delegated_is_divided(tmp_path):
    """Plain files stand in for the kernel's."""
    membership, group = tmp_path / "membership", tmp_path / "tabyard.service"
    membership.write_text("0::/tabyard.service\n")
    group.mkdir()
    (group / "cgroup.controllers").write_text("cpu memory pids\n")
    (group / "cgroup.procs").write_text("41\n")
    assert delegated_cgroup(membership, tmp_path) is None
    os.setxattr(group, "user.delegate", b"1")
    assert delegated_cgroup(membership, tmp_path) == group
    divide_cgroup(group)
    assert (group / "server/cgroup.procs").read_text() == "41"
    assert (group / "cgroup.subtree_control").read_text() == "+memory"


def test_a_command_joins_its_cgroup_before_it_runs(tmp_path):
    cgroup = Cgroup(tmp_path / "browser", 1000)
    pid = subprocess.check_output(cgroup.wrap(["sh", "-c", "echo $$"]), text=True)
    assert (tmp_path / "browser/cgroup.procs").read_text() == pid
    assert (tmp_path / "browser/memory.max").read_text() == "1000"
    for kills in (0, 3):
        (tmp_path / "browser/memory.events").write_text(f"oom 1\noom_kill {kills}\n")
        assert cgroup.ran_out() is bool(kills)


def test_missing_shared_memory_counts_as_small(tmp_path):
    assert shared_memory_is_small(tmp_path / "missing")
