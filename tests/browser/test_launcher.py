"""What holds under either isolation."""

import asyncio
import contextlib
import os
import signal
import socket
import sys
import tempfile

import psutil
import pytest
import trustme
from websockets.asyncio.client import connect

from tabyard.browser.sandbox import enter
from tabyard.browser.sandbox.namespace import NamespaceSandbox
from tabyard.core.errors import SetupError, TabyardError
from tabyard.core.settings import Isolation
from tabyard.core.spec import Kind
from tests.support.chromes import evaluate, launched, open_launcher, processes_of, still_running, visit
from tests.support.site import Site
from tests.support.waiting import until

HOLD_A_BROWSER = """
import asyncio, sys
from tests.support.chromes import Kind, launched, open_launcher

async def main():
    async with open_launcher(sys.argv[1], isolation=sys.argv[2]) as launcher:
        async with launched(launcher, Kind.HEADFUL) as chrome:
            print(chrome.folder, flush=True)
            await asyncio.sleep(120)

asyncio.run(main())
"""


@pytest.fixture(scope="module", params=list(Isolation))
async def launcher(request, tmp_path_factory):
    async with open_launcher(tmp_path_factory.mktemp("data"), isolation=request.param) as launcher:
        yield launcher


@pytest.fixture(scope="module")
async def chrome(launcher):
    async with launched(launcher) as chrome:
        yield chrome


@pytest.mark.parametrize("kind", list(Kind))
async def test_each_kind_browses_with_its_own_roots_and_leaves_nothing(
    launcher, kind, authority, secure_site
):
    async with launched(launcher, kind, [authority.cert_pem.bytes().decode()]) as chrome:
        assert [tab.url for tab in chrome.tabs.all()] == ["about:blank"]
        assert await visit(chrome, secure_site.url()) == "Home"
        assert await evaluate(chrome, "navigator.onLine")
        assert await evaluate(chrome, "!!document.createElement('canvas').getContext('webgl')")
        with Site(trustme.CA()) as stranger:
            assert await visit(chrome, stranger.url()) == "net::ERR_CERT_AUTHORITY_INVALID"
        assert chrome.folder.stat().st_mode & 0o777 == 0o700
        processes = processes_of(chrome)
        listed = chrome.processes.pids()
        assert all("crashpad" in p.name() for p in still_running(processes) if p.pid not in listed)
    assert not still_running(processes)
    assert not chrome.folder.exists()


async def test_a_bad_certificate_is_refused_by_its_position(launcher, authority):
    with pytest.raises(TabyardError, match=r"caCertificates\[1\]"):
        await launcher.launch(Kind.HEADLESS, [authority.cert_pem.bytes().decode(), "not a certificate"])


async def test_clients_can_connect_any_number_of_times(chrome):
    links = await asyncio.gather(*(chrome.dial_devtools() for _ in range(3 * enter.BATCH)))
    for link in links:
        async with connect(f"ws://127.0.0.1{chrome.devtools_path}", sock=link) as client:
            await client.send('{"id": 1, "method": "Browser.getVersion"}')
            assert chrome.version["product"] in await client.recv()


@contextlib.asynccontextmanager
async def owning_its_port(launcher, kind):
    """Outside its namespace, the number of a debugging port may be that of another test's server."""
    for _ in range(5):
        async with launched(launcher, kind) as chrome:
            with socket.socket() as outside:
                try:
                    if isinstance(chrome.sandbox, NamespaceSandbox):
                        outside.bind(("127.0.0.1", chrome.devtools_port))
                except OSError:
                    continue
                yield chrome
                return
    raise AssertionError("Each browser's port was in use outside.")


async def test_a_page_reaches_allowed_loopback_but_no_debugging_port(launcher, site):
    async with (
        owning_its_port(launcher, Kind.HEADLESS) as chrome,
        owning_its_port(launcher, Kind.SHELL) as other,
    ):
        for host in ("127.0.0.1", "localhost"):
            assert await visit(chrome, site.url(host=host)) == "Home"
        for target in (chrome, other):
            with await target.dial_devtools() as link:
                port = link.getpeername()[1]
            assert "webSocketDebuggerUrl" not in await visit(chrome, f"http://127.0.0.1:{port}/json/version")
            assert chrome.relay.failure("127.0.0.1", port)


async def test_ipv6_loopback_leads_to_the_relay(chrome):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        port = deaf.getsockname()[1]
        await visit(chrome, f"http://[::1]:{port}/")
    assert chrome.relay.failure("::1", port)


@pytest.mark.parametrize("kind", [Kind.HEADLESS, Kind.SHELL])
async def test_webrtc_sends_nothing_around_the_relay(launcher, kind, site):
    with socket.socket(type=socket.SOCK_DGRAM) as stun:
        stun.bind(("127.0.0.1", 0))
        stun.setblocking(False)
        gather = f"""(async () => {{
            const urls = "stun:127.0.0.1:{stun.getsockname()[1]}";
            const peer = new RTCPeerConnection({{iceServers: [{{urls}}]}});
            peer.createDataChannel("");
            await peer.setLocalDescription();
            await new Promise(done => setTimeout(done, 500));
            return peer.iceGatheringState;
        }})()"""
        async with launched(launcher, kind) as chrome:
            await visit(chrome, site.url())
            assert await evaluate(chrome, gather) in ("gathering", "complete")
        with pytest.raises(BlockingIOError):
            stun.recv(1)


async def test_the_servers_environment_does_not_reach_chrome(launcher, monkeypatch):
    monkeypatch.setenv("SOME_SECRET", "hunter2")
    async with launched(launcher, Kind.SHELL) as chrome:
        assert "SOME_SECRET" not in psutil.Process(chrome.processes.pid).environ()


async def test_a_killed_chrome_says_so_and_takes_no_more_clients(launcher):
    async with launched(launcher, Kind.SHELL) as chrome:
        processes = processes_of(chrome)
        next(process for process in processes if process.name() != "bwrap").kill()
        assert "signal 9" in await chrome.ended()
        with pytest.raises(TabyardError, match="not taking connections"):
            await chrome.dial_devtools()
    assert not still_running(processes)


async def test_a_stopped_browser_can_be_destroyed(launcher):
    async with launched(launcher, Kind.SHELL) as chrome:
        processes = processes_of(chrome)
        for pid in chrome.processes.pids():
            os.kill(pid, signal.SIGSTOP)
    assert not still_running(processes)


async def test_a_cancelled_launch_leaves_no_process(launcher):
    trees = []
    launch = asyncio.create_task(launcher.launch(Kind.HEADLESS, spawned=trees.append))
    await until(lambda: trees, "the process to start")
    launch.cancel()
    with pytest.raises(asyncio.CancelledError):
        await launch
    assert not psutil.pid_exists(trees[0].pid)


@pytest.mark.parametrize("isolation", list(Isolation))
async def test_a_failed_launch_leaves_no_folder(isolation, tmp_path, monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as root:
        monkeypatch.setattr(tempfile, "tempdir", root)
        async with open_launcher(tmp_path, isolation=isolation, chrome="/bin/false") as launcher:
            with pytest.raises(TabyardError, match=r"did not start.* exited with status 1"):
                await launcher.launch(Kind.HEADLESS)
            assert os.listdir(root) == []  # noqa: PTH208


async def test_a_kind_that_is_not_installed_is_refused_by_name(tmp_path):
    async with open_launcher(tmp_path, chrome_shell=tmp_path / "missing") as launcher:
        with pytest.raises(TabyardError) as refusal:
            await launcher.launch(Kind.SHELL)
    assert (refusal.value.kind.code, refusal.value.param) == ("not_served_here", "kind")


async def test_a_killed_server_leaves_no_process_and_sweeps_only_its_own_folders(launcher, chrome, tmp_path):
    server = await asyncio.create_subprocess_exec(
        sys.executable, "-c", HOLD_A_BROWSER, tmp_path, launcher.isolation, stdout=asyncio.subprocess.PIPE
    )
    try:
        folder = chrome.folder.with_name(os.path.basename((await server.stdout.readline()).decode().strip()))  # noqa: PTH119
        processes = psutil.Process(server.pid).children(recursive=True)
        leader = processes[0].pid
        for process in psutil.process_iter():  # Xvfb is no descendant, but shares the Unix session.
            with contextlib.suppress(OSError):
                processes += [process] if os.getsid(process.pid) == leader else []
    finally:
        server.kill()
        await server.wait()
    await until(lambda: not still_running(processes), "the browser to go")
    assert folder.exists()
    async with open_launcher(tmp_path, isolation=launcher.isolation):
        assert not folder.exists()
    assert chrome.folder.exists()
    assert await evaluate(chrome, "1 + 1") == 2


async def test_without_namespaces_only_a_loopback_server_falls_back(tmp_path, monkeypatch):
    monkeypatch.setattr("tabyard.browser.sandbox.namespace.find_tool", lambda _: None)
    async with open_launcher(tmp_path) as launcher:
        assert launcher.isolation is Isolation.PROCESS
    for changes in ({"host": "0.0.0.0"}, {"isolation": "namespace"}):
        with pytest.raises(SetupError, match=r"bubblewrap.*--isolation process"):
            async with open_launcher(tmp_path, **changes):
                pass
