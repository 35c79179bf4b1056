"""One running Chrome, and everything that goes when it goes."""

import asyncio
import contextlib
import signal
import socket
from collections.abc import Callable, Mapping
from pathlib import Path

from tabyard.browser.display import with_display
from tabyard.browser.flags import chrome_flags
from tabyard.browser.folders import remove
from tabyard.browser.memory import Cgroup
from tabyard.browser.output import Output
from tabyard.browser.processes import ProcessTree
from tabyard.browser.programs import SYSTEM_PATH
from tabyard.browser.sandbox.base import Sandbox
from tabyard.cdp import Connection, Json, over_pipe
from tabyard.core.errors import BROWSER_ERROR
from tabyard.core.spec import Kind
from tabyard.egress.relay import Relay
from tabyard.page.tabs import Tabs

_DIAL_SECONDS = 20
_EXIT_SECONDS = 1
_SIGNAL_BASE = 128  # bubblewrap reports a signal as a shell does.


class Chrome:
    """Made by the launcher. A `*_dir` is a folder as the server sees it, and a `*_path` as Chrome does."""

    cdp: Connection
    tabs: Tabs
    version: Json
    devtools_path: str

    def __init__(self, kind: Kind, folder: Path, relay: Relay, sandbox: Sandbox, memory_mb: int) -> None:
        self.kind = kind
        self.relay = relay
        self.folder = folder
        self.files_dir, self.files_path = folder / "files", str(sandbox.root / "files")
        self.downloads_dir, self.downloads_path = folder / "downloads", str(sandbox.root / "downloads")
        self.output = Output()
        self.processes: ProcessTree | None = None
        self._sandbox = sandbox
        self._memory_mb = memory_mb
        self._cgroup: Cgroup | None = None
        self._out_of_memory = False
        self._killed = False
        self._port = 0
        self._links = contextlib.ExitStack()
        self._removal: asyncio.Task[None] | None = None

    async def start(
        self, program: Path, cgroup: Cgroup | None, spawned: Callable[[ProcessTree], None]
    ) -> None:
        self._cgroup = cgroup
        command = [str(program), *chrome_flags(self.kind, self._sandbox.root / "profile")]
        if self.kind is Kind.HEADFUL:
            command = with_display(command, self.folder / "home")
        pipe, their_pipe = socket.socketpair()
        output, their_output = socket.socketpair()

        def spawn(command: list[str], more: Mapping[int, socket.socket]) -> ProcessTree:
            sockets = {1: their_output, 2: their_output, 3: their_pipe, 4: their_pipe, **more}
            command = cgroup.wrap(command) if cgroup else command
            self.processes = ProcessTree(command, self._environment(), sockets)
            spawned(self.processes)
            return self.processes

        with their_pipe, their_output:
            self.cdp = await over_pipe(pipe)
            self._links.callback(self.cdp.close)
            loop = asyncio.get_running_loop()
            transport, _ = await loop.create_unix_connection(lambda: self.output, sock=output)
            self._links.callback(transport.close)
            await self._sandbox.start(command, spawn)
        self._port, self.devtools_path = await self.output.devtools()
        self._sandbox.hide_port(self._port)
        self.version = await self.cdp.browser.send("Browser.getVersion")
        await self._await_first_tab()

    @property
    def alive(self) -> bool:
        return not self._killed and not self.cdp.closed.is_set()

    async def dial_devtools(self) -> socket.socket:
        """A new connection to the debugging port, for one client."""
        try:
            with contextlib.ExitStack() as on_failure:
                async with asyncio.timeout(_DIAL_SECONDS):
                    link = on_failure.enter_context(await self._sandbox.devtools_socket())
                    link.setblocking(False)
                    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    if not self.alive:  # Its port may be another program's by now.
                        raise ConnectionError
                    await asyncio.get_running_loop().sock_connect(link, ("127.0.0.1", self._port))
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
        if self._out_of_memory or (self._cgroup and self._cgroup.ran_out()):
            return f"The browser passed its memory limit of {self._memory_mb} MB (--session-memory-mb)."
        if status is None:
            return "The browser closed its link to the server."
        number = -status if status < 0 else status - _SIGNAL_BASE
        if number in signal.valid_signals():
            return f"The browser was ended by signal {number} ({signal.strsignal(number)})."
        return f"The browser exited with status {status}."

    def kill(self, *, out_of_memory: bool = False) -> None:
        self._killed = True
        self._out_of_memory |= out_of_memory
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
            steps.push_async_callback(self._sandbox.close)
            steps.push_async_callback(self.relay.close)
            steps.enter_context(self._links)
            if self.processes:
                await self.processes.destroy()
            if self._cgroup:
                self._out_of_memory |= self._cgroup.ran_out()
                self._cgroup.remove()

    def _environment(self) -> dict[str, str]:
        """Nothing of the server's own, which holds its keys."""
        root = self._sandbox.root
        return {
            "PATH": SYSTEM_PATH,
            "HOME": str(root / "home"),
            "TMPDIR": str(root / "tmp"),
            "LANG": "C.UTF-8",
            "TZ": "UTC",
            # Chrome would otherwise look for the desktop's buses, or start them.
            "DBUS_SESSION_BUS_ADDRESS": "disabled:",
            "DBUS_SYSTEM_BUS_ADDRESS": "disabled:",
        }

    async def _await_first_tab(self) -> None:
        self.tabs = Tabs(self.cdp)
        await self.tabs.start()
        if self.kind is Kind.HEADFUL:
            await self.tabs.open()
        while not self.tabs.all():
            await asyncio.sleep(0.005)
            await self.cdp.browser.send("Browser.getVersion")  # Fails if Chrome has died meanwhile.
        # Only the tab's renderer can answer this, so the first client finds it running.
        await self.tabs.all()[0].channel.send("Runtime.evaluate", {"expression": "0"})
