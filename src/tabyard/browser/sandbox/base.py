"""The interface that both kinds of sandbox implement."""

import socket
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Protocol

from tabyard.browser.processes import ProcessTree

Spawn = Callable[[list[str], Mapping[int, socket.socket]], ProcessTree]
"""Starts a command with Chrome's environment and descriptors, and any further sockets."""


class Redirected(Protocol):
    async def serve_redirected(self, listener: socket.socket, dns: socket.socket) -> None:
        """Take every connection and every lookup that is made inside a network namespace."""


class Sandbox(Protocol):
    root: Path
    """The browser's folder, as Chrome sees it."""

    async def start(self, command: list[str], spawn: Spawn) -> None:
        """Run Chrome's command, with all its traffic led to the relay."""

    def hide_port(self, port: int) -> None:
        """Keep every page away from this debugging port."""

    async def devtools_socket(self) -> socket.socket:
        """A new TCP socket from which the debugging port can be reached."""

    def beside(self, program: Path, traffic: Redirected) -> "Sandbox":
        """Another of the same kind, for a program that works with Chrome and sees the same files."""

    async def close(self) -> None: ...
