"""Starts browsers, and sees that none outlives the server."""

import asyncio
import contextlib
import ipaddress
import subprocess
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path
from urllib.parse import urlsplit

import structlog

from tabyard.browser.chrome import Chrome
from tabyard.browser.folders import Folders
from tabyard.browser.limits.cgroups import Cgroup, delegated_cgroup, divide_cgroup, kernel_limits
from tabyard.browser.limits.watchdog import Watchdog
from tabyard.browser.processes import ProcessTree
from tabyard.browser.profile import prepare_profile, read_roots
from tabyard.browser.programs import find_program
from tabyard.browser.requirements import apparmor_advice, namespace_advice, version_problem
from tabyard.browser.sandbox.base import Sandbox
from tabyard.browser.sandbox.mounts import Mounts
from tabyard.browser.sandbox.namespace import NamespaceSandbox, NamespacesUnavailable, working_mounts
from tabyard.browser.sandbox.process import ProcessSandbox
from tabyard.cdp import CdpError, CdpTimeout
from tabyard.core.disk import refusing_when_full
from tabyard.core.errors import NOT_SERVED_HERE, SESSION_FAILED, SetupError
from tabyard.core.settings import Isolation, Settings
from tabyard.core.spec import Kind
from tabyard.core.tasks import Tasks, uninterrupted
from tabyard.egress.network import Network
from tabyard.egress.relay import Relay

log = structlog.get_logger()

LAUNCH_SECONDS = 60
_NEEDS = {
    Kind.HEADLESS: "Chrome or Chromium",
    Kind.HEADFUL: "Xvfb, and Chrome or Chromium",
    Kind.SHELL: "Chrome's headless shell",
}


async def namespace_problem() -> str | None:
    """Why browsers cannot be confined in namespaces here, or None if they can."""
    try:
        await working_mounts()
    except NamespacesUnavailable as problem:
        return str(problem)
    return None


class Launcher:
    def __init__(
        self, settings: Settings, network: Network, mounts: Mounts | None, cgroup: Path | None = None
    ) -> None:
        self.isolation = Isolation.NAMESPACE if mounts else Isolation.PROCESS
        self._settings = settings
        self._network = network
        self._mounts = mounts
        # Without our confinement, whatever sandbox Chrome gives its services is all that they have.
        self._in_process = settings.in_process_services and mounts is not None
        self._folders = Folders(settings.data_dir, short=mounts is None)
        self._cgroup = cgroup
        self._watchdog = Watchdog(settings, kernel_limits(cgroup))

    @classmethod
    @contextlib.asynccontextmanager
    async def open(cls, settings: Settings, network: Network) -> AsyncIterator["Launcher"]:
        launcher = cls(settings, network, await _choose_mounts(settings), _claim_cgroup())
        await asyncio.to_thread(launcher._folders.sweep)
        tasks = Tasks()
        launcher._watchdog.start(tasks)
        try:
            yield launcher
        finally:
            await tasks.cancel()
            await asyncio.gather(*(chrome.destroy() for chrome in launcher._watchdog.chromes))

    async def launch(
        self,
        kind: Kind,
        ca_certificates: Sequence[str] = (),
        *,
        spawned: Callable[[ProcessTree], None] = lambda _: None,
        fill: Callable[[Path], None] | None = None,
    ) -> Chrome:
        """A browser with one blank tab.

        `spawned` hears of its processes as soon as they exist. `fill` writes to its folder beforehand.
        """
        program = find_program(kind, self._settings)
        if program is None:
            raise NOT_SERVED_HERE(
                f"A {kind} browser needs {_NEEDS[kind]}, which this server lacks. See `tabyard doctor`.",
                param="kind",
            )
        roots = await asyncio.to_thread(read_roots, ca_certificates) if ca_certificates else []
        chrome, why = None, "It could not be set up."
        try:
            async with contextlib.AsyncExitStack() as on_failure:
                with refusing_when_full():
                    chrome = self._new_chrome(kind, program)
                    on_failure.push_async_callback(chrome.destroy)
                    if fill:
                        await uninterrupted(lambda: fill(chrome.folder))
                    await uninterrupted(lambda: prepare_profile(chrome.folder, kind, roots))
                try:
                    async with asyncio.timeout(LAUNCH_SECONDS):
                        await chrome.start(
                            program, self._new_cgroup(chrome), spawned, in_process=self._in_process
                        )
                except TimeoutError:
                    why = f"It was not ready within {LAUNCH_SECONDS} s."
                    raise
                except CdpTimeout as error:
                    why = error.message + "."
                    raise
                except (ConnectionError, CdpError):
                    why = await chrome.why_gone()  # Now, since destroying it would change the answer.
                    raise
                if problem := version_problem(chrome.version["product"]):
                    raise NOT_SERVED_HERE(problem)
                on_failure.pop_all()
        except (OSError, CdpError, NamespacesUnavailable, subprocess.SubprocessError) as error:
            output = chrome.output.tail() if chrome else ""
            log.error("browser did not start", program=str(program), cause=repr(error), output=output)
            if "No usable sandbox" in output:
                why = f"This machine does not allow Chrome's sandbox. {namespace_advice()}\n"
            raise SESSION_FAILED(f"The browser did not start. {why} The server's log has more.") from error
        return chrome

    def _new_chrome(self, kind: Kind, program: Path) -> Chrome:
        folder, relay = self._folders.make(), Relay(self._network)
        sandbox: Sandbox = (
            NamespaceSandbox(folder, relay, self._mounts, program)
            if self._mounts
            else ProcessSandbox(folder, relay, self._network)
        )
        chrome = Chrome(kind, folder, relay, sandbox, self._settings)
        self._watchdog.add(chrome)
        return chrome

    def _new_cgroup(self, chrome: Chrome) -> Cgroup | None:
        return Cgroup(self._cgroup / chrome.folder.name, self._settings) if self._cgroup else None


async def _choose_mounts(settings: Settings) -> Mounts | None:
    """None stands for process isolation."""
    if settings.isolation is Isolation.PROCESS:
        return None
    try:
        return await working_mounts(settings.data_dir.resolve(), Folders(settings.data_dir, short=False).root)
    except NamespacesUnavailable as problem:
        cause = f"Browsers cannot be confined in namespaces: {problem}."
    weaker = "guards against pages, but lets whoever holds a key read this user's files"
    if not may_fall_back(settings):
        ways = f"Run `tabyard doctor`, or pass --isolation process, which {weaker}."
        raise SetupError(f"{cause} {ways} {apparmor_advice()}".rstrip())
    log.warning(f"{cause} Using process isolation, which {weaker}. See `tabyard doctor`.")
    return None


def may_fall_back(settings: Settings) -> bool:
    """Whether process isolation may stand in unasked: only on a server that no other machine reaches."""
    hosts = settings.host, urlsplit(settings.public_url or "//localhost").hostname or ""
    return settings.isolation is None and all(map(_is_loopback, hosts))


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _claim_cgroup() -> Path | None:
    if cgroup := delegated_cgroup():
        try:
            divide_cgroup(cgroup)
        except OSError as error:
            log.warning("cannot use the delegated cgroup, so the watchdog limits browsers", cause=str(error))
            return None
    return cgroup
