import asyncio
import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tabyard.browser.launcher import Launcher
from tabyard.browser.programs import find_program
from tabyard.browser.sandbox.mounts import Mounts
from tabyard.core.spec import Kind
from tabyard.egress.network import Network
from tests.support.chromes import launched, open_launcher, settings_for, visit

MISSING = "net::ERR_FILE_NOT_FOUND"
# Imports come first, since the checkout and its Python may be closed to other users.
AS_NOBODY = """
import asyncio, concurrent.futures.thread, ctypes, encodings.idna, os, sys
from pathlib import Path
from tabyard.browser.sandbox import enter, mounts, namespace
from tests.support.chromes import launched, open_launcher, visit

copy, url = Path(sys.argv[1]), sys.argv[2]
namespace._ENTER = ("/usr/bin/python3", "-I", "-S", str(copy / "enter.py"))
mounts._OWN_ETC = copy / "etc"

async def browse(isolation):
    async with open_launcher(copy / "data", isolation=isolation) as launcher, launched(launcher) as chrome:
        for _ in range(2 * enter.BATCH):
            (await chrome.dial_devtools()).close()
        print(await visit(chrome, url))

os.setgroups([]); os.setgid(65534); os.setuid(65534)
for isolation in ("namespace", "process"):
    asyncio.run(browse(isolation))
"""


async def test_chrome_keeps_its_own_sandbox_and_sees_only_its_own_files(tmp_path):
    (tmp_path / "master.key").write_text("secret")
    async with open_launcher(tmp_path, isolation="namespace") as launcher, launched(launcher) as chrome:
        assert "You are adequately sandboxed" in await visit(chrome, "chrome://sandbox")
        (chrome.files_dir / "mine.txt").write_text("mine")
        assert await visit(chrome, f"file://{chrome.files_path}/mine.txt") == "mine"
        for path in ("/etc/passwd", tmp_path / "master.key", chrome.files_dir / "mine.txt"):
            assert await visit(chrome, f"file://{path}") == MISSING


async def test_a_data_folder_inside_a_shown_folder_is_covered(tmp_path):
    shell = find_program(Kind.SHELL, settings_for(tmp_path))
    program = tmp_path / "chrome"
    program.write_text(f'#!/bin/sh\nexec {shell} "$@"\n')
    program.chmod(0o755)
    (tmp_path / "data").mkdir()
    for name in ("beside.txt", "data/key.txt"):
        (tmp_path / name).write_text("text")
    async with (
        open_launcher(tmp_path / "data", isolation="namespace", chrome_shell=program) as launcher,
        launched(launcher, Kind.SHELL) as chrome,
    ):
        assert await visit(chrome, f"file://{tmp_path}/beside.txt") == "text"
        assert await visit(chrome, f"file://{tmp_path}/data/key.txt") == MISSING


async def test_a_bound_proc_works_and_leads_to_none_of_the_servers_files(tmp_path, site):
    (tmp_path / "key.txt").write_text("secret")
    settings = settings_for(tmp_path)
    async with launched(Launcher(settings, Network(settings), Mounts(fresh_proc=False))) as chrome:
        assert await visit(chrome, site.url()) == "Home"
        for process in (os.getpid(), chrome.processes.pid):
            assert (await visit(chrome, f"file:///proc/{process}/root{tmp_path}/key.txt")).startswith("net::")


async def test_a_browser_inherits_no_socket_of_the_server_or_of_another_browser(tmp_path):
    async with (
        open_launcher(tmp_path, isolation="namespace") as launcher,
        launched(launcher, Kind.SHELL),
        launched(launcher, Kind.SHELL) as chrome,
    ):
        assert not sockets_of(chrome.processes.keystone.pid) & sockets_of(os.getpid())


def sockets_of(pid):
    names = set()
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            names.add(str(link.readlink()))
    return {name for name in names if name.startswith(("socket:", "net:"))}


@pytest.mark.skipif(os.geteuid() != 0, reason="every other test already runs as an ordinary user")
async def test_an_ordinary_user_can_run_browsers(site):
    with tempfile.TemporaryDirectory(dir="/tmp") as copy:
        shutil.copytree("src/tabyard/browser/sandbox", copy, dirs_exist_ok=True)
        command = [sys.executable, "-c", AS_NOBODY, copy, site.url()]
        done = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True, timeout=120)
    assert done.stdout.split() == ["Home", "Home"], done.stdout + done.stderr
