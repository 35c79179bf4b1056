"""Starts and ends one Chrome process, with its virtual screen, its output and its folder."""

import asyncio
import contextlib
import math
import re
import secrets
import signal
import socket
import struct
from collections.abc import Callable, Mapping
from pathlib import Path

import structlog

from tabyard.browser.flags import PRESET_VARIABLES, chrome_flags
from tabyard.browser.folders import remove
from tabyard.browser.limits.cgroups import Cgroup
from tabyard.browser.processes import ProcessTree
from tabyard.browser.profile import OWN_PROGRAMS, storage_features
from tabyard.browser.programs import SYSTEM_PATH
from tabyard.browser.sandbox.base import Sandbox
from tabyard.cdp import Connection, Json, over_pipe
from tabyard.core.errors import BROWSER_ERROR
from tabyard.core.limits import Breach, Limit, fatal_breach
from tabyard.core.settings import Settings
from tabyard.core.spec import Kind
from tabyard.egress.relay import Relay
from tabyard.page.tabs import Tabs

log = structlog.get_logger()

_DIAL_SECONDS = 20
_EXIT_SECONDS = 1
_SIGNAL_BASE = 128  # bubblewrap reports a signal as a shell does.
_KEPT_BYTES = 4096
_ANNOUNCEMENT = re.compile(rb"DevTools listening on ws://127\.0\.0\.1:(\d+)(/devtools/browser/\S+)\n")
_NO_AUTO_ATTACH = {"autoAttach": False, "waitForDebuggerOnStart": False, "flatten": True}
_SCREEN = "3840x2160x24"
_ANY_HOST = 0xFFFF
# Xvfb prints its display number when it is ready, and quits when Chrome does. It listens on an abstract
# socket alone, which leaves no file behind.
_START_DISPLAY = f"""
number=$(Xvfb -displayfd 5 -auth "$HOME/.Xauthority" -screen 0 {_SCREEN} -terminate \
    -nolisten tcp -nolisten unix -extension GLX 5>&1 >&2 3>&- 4>&- &)
DISPLAY=":$number" exec "$@"
"""


def with_display(command: list[str], home: Path) -> list[str]:
    """Wraps `command` to run on a virtual screen of its own. A cookie keeps other users off the screen."""
    fields = (b"", b"", b"MIT-MAGIC-COOKIE-1", secrets.token_bytes(16))
    record = b"".join(struct.pack(">H", len(field)) + field for field in fields)
    (home / ".Xauthority").write_bytes(struct.pack(">H", _ANY_HOST) + record)
    return ["/bin/sh", "-c", _START_DISPLAY, "sh", *command]


class Output(asyncio.Protocol):
    """Keeps the last few lines that Chrome prints, and picks out the DevTools address."""

    def __init__(self) -> None:
        self._tail = b""
        self._devtools: tuple[int, str] | None = None
        self._settled = asyncio.Event()

    def data_received(self, data: bytes) -> None:
        text = self._tail + data
        if self._devtools is None and (found := _ANNOUNCEMENT.search(text)):
            self._devtools = int(found[1]), found[2].decode()
            self._settled.set()
            text = text.replace(found[0], b"")
        self._tail = text[-_KEPT_BYTES:]

    def connection_lost(self, exc: Exception | None) -> None:
        self._settled.set()

    async def devtools(self) -> tuple[int, str]:
        """The debugging port and the browser's path on it."""
        await self._settled.wait()
        if self._devtools is None:
            raise ConnectionError("Chrome ended before it opened its debugging port")
        return self._devtools

    def tail(self) -> str:
        """Leaves out complaints about the desktop's bus, which every launch makes."""
        lines = self._tail.decode(errors="replace").splitlines()
        return "\n".join(line for line in lines if line and "dbus/" not in line)


class Chrome:
    """Made by the launcher. A `*_dir` is a folder as the server sees it, and a `*_path` as Chrome does."""

    cdp: Connection
    tabs: Tabs
    version: Json
    devtools_path: str

    def __init__(self, kind: Kind, folder: Path, relay: Relay, sandbox: Sandbox, settings: Settings) -> None:
        self.kind = kind
        self.relay = relay
        self.folder = folder
        self.files_dir, self.files_path = folder / "files", str(sandbox.root / "files")
        self.downloads_dir, self.downloads_path = folder / "downloads", str(sandbox.root / "downloads")
        self.context: str | None = None
        """The browser context that its tabs are in, if that is not the default one."""
        self.output = Output()
        self.processes: ProcessTree | None = None
        self.sandbox = sandbox
        self.breaches = relay.breaches
        self._settings = settings
        self._trees: list[ProcessTree] = []
        self._cgroup: Cgroup | None = None
        self._ended_for: Breach | None = None
        self._killed = False
        self.devtools_port = 0
        self._links = contextlib.ExitStack()
        self._removal: asyncio.Task[None] | None = None

    async def start(
        self,
        program: Path,
        cgroup: Cgroup | None,
        spawned: Callable[[ProcessTree], None],
        *,
        in_process: bool,
    ) -> None:
        """The caller sets the deadline."""
        self._cgroup = cgroup
        features = await asyncio.to_thread(storage_features, self.folder)
        command = [
            str(program),
            *chrome_flags(
                self.kind, self.sandbox.root / "profile", in_process=in_process, more_features=features
            ),
        ]
        if self.kind is Kind.HEADFUL:
            command = with_display(command, self.folder / "home")
        pipe, their_pipe = socket.socketpair()
        output, their_output = socket.socketpair()

        def spawn(command: list[str], more: Mapping[int, socket.socket]) -> ProcessTree:
            sockets = {1: their_output, 2: their_output, 3: their_pipe, 4: their_pipe, **more}
            self.processes = self.spawn(command, sockets)
            spawned(self.processes)
            return self.processes

        with their_pipe, their_output:
            self.cdp = await over_pipe(pipe)
            self.cdp.why_lost = self._passed_limit
            self._links.callback(self.cdp.close)
            loop = asyncio.get_running_loop()
            transport, _ = await loop.create_unix_connection(lambda: self.output, sock=output)
            self._links.callback(transport.close)
            await self.sandbox.start(command, spawn)
        self.devtools_port, self.devtools_path = await self.output.devtools()
        self.sandbox.hide_port(self.devtools_port)
        self.version = await self.cdp.browser.send("Browser.getVersion", timeout=math.inf)
        await self._await_first_tab()

    def spawn(self, command: list[str], sockets: Mapping[int, socket.socket]) -> ProcessTree:
        """With this browser's environment, and within its limits."""
        tree = ProcessTree(
            self._cgroup.wrap(command) if self._cgroup else command, self._environment(), sockets
        )
        self._trees = [*(each for each in self._trees if not each.is_gone), tree]
        return tree

    @property
    def leaders(self) -> list[int]:
        """Chrome's own process, and that of each program that runs for it."""
        return [tree.pid for tree in self._trees if not tree.is_gone]

    @property
    def alive(self) -> bool:
        return not self._killed and not self.cdp.closed.is_set()

    @property
    def is_shell(self) -> bool:
        """Whatever its `kind`, since `--chrome` may name the headless shell."""
        return bool(self.version["product"].startswith("HeadlessChrome/"))

    async def enter_new_context(self) -> None:
        """Closes the present tabs and their context. `tabs` and its link are then new, with one blank tab."""
        browser = self.cdp.browser
        if self.context:
            self.tabs.connection.close()
            await browser.send("Target.disposeBrowserContext", {"browserContextId": self.context})
        else:
            for tab in self.tabs.all():
                browser.post("Target.closeTarget", {"targetId": tab.id})
            browser.post("Target.setAutoAttach", _NO_AUTO_ATTACH)
        self.context = (await browser.send("Target.createBrowserContext"))["browserContextId"]
        self.tabs = Tabs(await self.cdp.branch(), self.breaches)
        self.tabs.connection.why_lost = self._passed_limit
        await self.tabs.start(self.context)
        await self.tabs.open()

    async def dial_devtools(self) -> socket.socket:
        """A new connection to the debugging port, for one client."""
        try:
            with contextlib.ExitStack() as on_failure:
                async with asyncio.timeout(_DIAL_SECONDS):
                    link = on_failure.enter_context(await self.sandbox.devtools_socket())
                    link.setblocking(False)
                    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    if not self.alive:  # Its port may be another program's by now.
                        raise ConnectionError
                    await asyncio.get_running_loop().sock_connect(link, ("127.0.0.1", self.devtools_port))
                on_failure.pop_all()
        except OSError as error:
            raise BROWSER_ERROR("The browser is not taking connections.") from error
        return link

    async def ended(self) -> str:
        """Waits until Chrome is gone, and says why it went."""
        await self.cdp.closed.wait()
        return await self.why_gone()

    async def why_gone(self) -> str:
        status = await self.processes.exit_status(_EXIT_SECONDS) if self.processes else None
        if passed := self._passed_limit():
            return passed
        if status is None:
            return "The browser closed its link to the server."
        number = -status if status < 0 else status - _SIGNAL_BASE
        if number in signal.valid_signals():
            return f"The browser was ended by signal {number} ({signal.strsignal(number)})."
        return f"The browser exited with status {status}."

    def end_for(self, limit: Limit) -> None:
        if self._ended_for is None and not self._killed:
            self._ended_for = fatal_breach(limit, self._settings)
            log.warning("browser passed a limit", reason=self._ended_for.message, **self.relay.subject)
            self.breaches.tell(self._ended_for)
            self.kill()

    def enforced_by_kernel(self) -> Limit | None:
        return self._cgroup.passed() if self._cgroup else None

    def _passed_limit(self) -> str | None:
        if limit := self.enforced_by_kernel():
            self.end_for(limit)
        return self._ended_for.message if self._ended_for else None

    def kill(self) -> None:
        self._killed = True
        if self.processes:
            self.processes.kill()

    @property
    def destroyed(self) -> bool:
        return self._removal is not None and self._removal.done()

    async def destroy(self) -> None:
        """Runs to its end even if the caller is cancelled."""
        self.kill()
        self._removal = self._removal or asyncio.create_task(self._remove())
        await asyncio.shield(self._removal)

    async def _remove(self) -> None:
        async with contextlib.AsyncExitStack() as steps:
            steps.push_async_callback(asyncio.to_thread, remove, self.folder)
            steps.push_async_callback(self.sandbox.close)
            steps.push_async_callback(self.relay.close)
            steps.enter_context(self._links)
            if self.processes:
                await self.processes.destroy()
            if self._cgroup:
                self._cgroup.remove()

    def _environment(self) -> dict[str, str]:
        """Nothing of the server's own, which holds its keys."""
        root = self.sandbox.root
        return {
            "PATH": f"{root / OWN_PROGRAMS}:{SYSTEM_PATH}",
            "HOME": str(root / "home"),
            "TMPDIR": str(root / "tmp"),
            "LANG": "C.UTF-8",
            "TZ": "UTC",
            # Chrome would otherwise look for the desktop's buses, or start them.
            "DBUS_SESSION_BUS_ADDRESS": "disabled:",
            "DBUS_SYSTEM_BUS_ADDRESS": "disabled:",
            **PRESET_VARIABLES,
        }

    async def _await_first_tab(self) -> None:
        self.tabs = Tabs(self.cdp, self.breaches)
        await self.tabs.start()
        if self.kind is Kind.HEADFUL:
            await self.tabs.open()
        while not self.tabs.all():
            await asyncio.sleep(0.005)
            await self.cdp.browser.send("Browser.getVersion")  # Fails if Chrome has died meanwhile.
        # Only the tab's renderer can answer this, so the first client finds it running.
        await self.tabs.all()[0].channel.send("Runtime.evaluate", {"expression": "0"}, timeout=math.inf)
