"""Namespace isolation: Chrome sees only its own files, and a network that ends at the relay."""

import asyncio
import contextlib
import json
import os
import socket
import sys
import tempfile
from pathlib import Path

import psutil

from tabyard.browser.folders import PARTS
from tabyard.browser.processes import ProcessTree
from tabyard.browser.programs import find_tool
from tabyard.browser.sandbox import enter
from tabyard.browser.sandbox.base import Redirected, Spawn
from tabyard.browser.sandbox.mounts import Mounts
from tabyard.core.tasks import Tasks

_ENTER = (sys.executable, "-I", "-S", enter.__file__)
_PACKAGES = {"ip": "iproute2", "nft": "nftables", "bwrap": "bubblewrap"}
_HELPER_SECONDS = 20


class NamespacesUnavailable(Exception):
    """The message says why, as a clause."""


class NamespaceSandbox:
    root = Path("/")

    def __init__(self, folder: Path, relay: Redirected, mounts: Mounts, program: Path) -> None:
        self._folder = folder
        self._relay = relay
        self._mounts = mounts
        self._program = program
        self._handles: list[int] = []
        self._reserve: list[int] = []
        self._refilling = asyncio.Lock()
        self._tasks = Tasks()

    async def start(self, command: list[str], spawn: Spawn) -> None:
        confine = await asyncio.to_thread(_confining, self._mounts, self._folder, self._program)
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                processes = spawn([*confine, *command], {enter.CHANNEL: theirs})
            user, network, listener, dns, *self._reserve = await _receive_descriptors(ours)
            self._handles = [user, network]
            await self._relay.serve_redirected(socket.socket(fileno=listener), socket.socket(fileno=dns))
            report = await _read_to_end(ours)
        # With no report, or no such process, the launch has failed and Chrome's output says why.
        with contextlib.suppress(ValueError, psutil.NoSuchProcess):
            processes.keystone = psutil.Process(json.loads(report)["child-pid"])

    def hide_port(self, port: int) -> None:
        """The port exists only inside, where every connection of Chrome's is redirected."""

    async def devtools_socket(self) -> socket.socket:
        while not self._reserve:
            await self._refill()
        taken = socket.socket(fileno=self._reserve.pop())
        if len(self._reserve) == 1:
            self._tasks.spawn(self._refill_ahead())
        return taken

    def beside(self, program: Path, traffic: Redirected) -> "NamespaceSandbox":
        return NamespaceSandbox(self._folder, traffic, self._mounts, program)

    async def close(self) -> None:
        await self._tasks.cancel()
        async with self._refilling:
            while self._reserve or self._handles:
                os.close((self._reserve or self._handles).pop())

    async def _refill_ahead(self) -> None:
        with contextlib.suppress(OSError):  # Whoever finds the reserve empty tries again, and hears of it.
            await self._refill()

    async def _refill(self) -> None:
        async with self._refilling:
            if len(self._reserve) > 1:
                return
            if not self._handles:
                raise ConnectionError("the browser is gone")
            ours, theirs = socket.socketpair()
            with ours:
                with theirs:
                    socket.send_fds(ours, [b"."], self._handles)
                    helper = ProcessTree([*_ENTER, "join"], {}, {enter.CHANNEL: theirs})
                try:
                    async with asyncio.timeout(_HELPER_SECONDS):
                        self._reserve += await _receive_descriptors(ours)
                finally:
                    await helper.destroy()


async def working_mounts(*secret_dirs: Path) -> Mounts:
    """Finds out, by confining a trivial program, whether and how this machine can confine a browser."""
    if sys.platform != "linux":
        raise NamespacesUnavailable("namespaces exist only on Linux")
    with tempfile.TemporaryDirectory(prefix="tabyard-trial-") as name:
        folder = Path(name)
        for part in PARTS:
            (folder / part).mkdir()
        for fresh_proc in (True, False):
            mounts = Mounts(secret_dirs, fresh_proc)
            complaint = await _try(mounts, folder)
            if complaint is None:
                return mounts
    raise NamespacesUnavailable(f"this machine refused to make the namespaces ({complaint})")


async def _try(mounts: Mounts, folder: Path) -> str | None:
    program = Path("/bin/true")
    command = [*_confining(mounts, folder, program), str(program)]
    with contextlib.ExitStack() as sockets:
        output, their_output, _, their_channel = map(
            sockets.enter_context, (*socket.socketpair(), *socket.socketpair())
        )
        trial = ProcessTree(command, {}, {2: their_output, enter.CHANNEL: their_channel})
        their_output.close()
        try:
            status = await trial.exit_status(_HELPER_SECONDS)
        finally:
            await trial.destroy()
        if status == 0:
            return None
        return " ".join((await _read_to_end(output)).decode(errors="replace").split()) or "no answer"


def _confining(mounts: Mounts, folder: Path, program: Path) -> list[str]:
    """The words that go before a command to confine it."""
    tools = {name: find_tool(name) for name in _PACKAGES}
    if missing := [package for name, package in _PACKAGES.items() if tools[name] is None]:
        raise NamespacesUnavailable(f"these packages are not installed: {', '.join(missing)}")
    arguments = mounts.arguments(folder, program)
    return [*_ENTER, "make", *map(str, tools.values()), "--info-fd", str(enter.CHANNEL), *arguments, "--"]


async def _receive_descriptors(channel: socket.socket) -> list[int]:
    loop = asyncio.get_running_loop()
    readable = asyncio.Event()
    loop.add_reader(channel.fileno(), readable.set)
    try:
        await readable.wait()
    finally:
        loop.remove_reader(channel.fileno())
    _, descriptors, _, _ = socket.recv_fds(channel, 1, 2 * enter.BATCH)
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)  # Or the next browser would start with this one's sockets.
    if not descriptors:
        raise ConnectionError("the browser's network namespace could not be entered")
    return descriptors


async def _read_to_end(source: socket.socket) -> bytes:
    source.setblocking(False)
    data = b""
    while chunk := await asyncio.get_running_loop().sock_recv(source, 4096):
        data += chunk
    return data
