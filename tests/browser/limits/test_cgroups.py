"""Plain files stand in for the kernel's."""

import os
import subprocess

import pytest

from tabyard.browser.limits.cgroups import Cgroup, delegated_cgroup, divide_cgroup
from tabyard.core.limits import Limit
from tabyard.core.settings import MB, Settings


@pytest.fixture
def group(tmp_path):
    group = tmp_path / "tabyard.service"
    group.mkdir()
    (group / "cgroup.controllers").write_text("cpuset cpu io memory pids\n")
    (group / "cgroup.procs").write_text("41\n")
    return group


def test_only_a_cgroup_marked_as_delegated_is_divided(tmp_path, group):
    membership = tmp_path / "membership"
    membership.write_text("0::/tabyard.service\n")
    assert delegated_cgroup(membership, tmp_path) is None
    os.setxattr(group, "user.delegate", b"1")
    assert delegated_cgroup(membership, tmp_path) == group
    divide_cgroup(group)
    assert (group / "server/cgroup.procs").read_text() == "41"
    assert (group / "server/cpu.weight").read_text() == "300"
    assert (group / "cgroup.subtree_control").read_text() == "+cpu +memory +pids"


def test_a_controller_that_was_not_delegated_is_left_alone(group):
    (group / "cgroup.controllers").write_text("pids\n")
    divide_cgroup(group)
    Cgroup(group / "browser", Settings())
    assert (group / "cgroup.subtree_control").read_text() == "+pids"
    assert {each.name for each in group.glob("*/*")} == {"cgroup.procs", "pids.max"}


def test_a_command_joins_its_cgroup_before_it_runs(group):
    path = group / "browser"
    cgroup = Cgroup(path, Settings(session_memory_mb=100, session_processes=20))
    pid = subprocess.check_output(cgroup.wrap(["sh", "-c", "echo $$"]), text=True)
    assert (path / "cgroup.procs").read_text() == pid
    assert [(path / name).read_text() for name in ("memory.max", "pids.max")] == [str(100 * MB), "1280"]
    for kills, refusals, passed in ((0, 0, None), (3, 0, Limit.MEMORY), (0, 2, Limit.PROCESSES)):
        (path / "memory.events").write_text(f"max 9\noom 1\noom_kill {kills}\n")
        (path / "pids.events").write_text(f"max {refusals}\n")
        assert cgroup.passed() is passed
