"""What a browser needs from its confinement."""

import socket
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Protocol

from tabyard.browser.processes import ProcessTree

Spawn = Callable[[list[str], Mapping[int, socket.socket]], ProcessTree]
"""Starts a command with Chrome's environment and descriptors, and any further sockets."""


class Sandbox(Protocol):
    root: Path
    """The browser's folder, as Chrome sees it."""

    async def start(self, command: list[str], spawn: Spawn) -> None:
        """Run Chrome's command, with all its traffic led to the relay."""

    def hide_port(self, port: int) -> None:
        """Keep every page away from this debugging port."""

    async def devtools_socket(self) -> socket.socket:
        """A new TCP socket from which the debugging port can be reached."""

    async def close(self) -> None: ...
