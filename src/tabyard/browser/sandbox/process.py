"""Process isolation: a private folder, and the relay as Chrome's proxy. It guards against pages only."""

import contextlib
import os
import shutil
import socket
import sys
from pathlib import Path

from tabyard.browser.sandbox.base import Redirected, Spawn
from tabyard.core.settings import MB
from tabyard.egress.network import Network
from tabyard.egress.relay import Relay

_ENOUGH_SHARED_MEMORY = 512 * MB
_NO_WAY_ROUND = (
    # Chrome goes direct to loopback unless told otherwise.
    "--proxy-bypass-list=<-loopback>",
    # The relay resolves names. A lookup of Chrome's own would leak them.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    # Full Chrome reads the first of these, and the shell the second.
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
)


def shared_memory_is_small(folder: Path = Path("/dev/shm")) -> bool:
    """Containers get 64 MB by default, which one heavy page fills."""
    if sys.platform != "linux":
        return False
    return not os.access(folder, os.W_OK) or shutil.disk_usage(folder).free < _ENOUGH_SHARED_MEMORY


class ProcessSandbox:
    def __init__(self, folder: Path, relay: Relay | None, network: Network) -> None:
        """Without a relay, it is for a program other than Chrome."""
        self.root = folder
        self._relay = relay
        self._network = network
        self._closed_ports = contextlib.ExitStack()

    async def start(self, command: list[str], spawn: Spawn) -> None:
        if self._relay is None:
            spawn(command, {})
            return
        flags = [f"--proxy-server={await self._relay.serve_proxy()}", *_NO_WAY_ROUND]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")  # Chrome refuses to start as root with it on.
        if shared_memory_is_small():
            flags.append("--disable-dev-shm-usage")
        spawn([*command, *flags], {})

    def hide_port(self, port: int) -> None:
        self._closed_ports.enter_context(self._network.closing_port(port))

    async def devtools_socket(self) -> socket.socket:
        return socket.socket()

    def beside(self, program: Path, traffic: Redirected) -> "ProcessSandbox":
        return ProcessSandbox(self.root, None, self._network)

    async def close(self) -> None:
        self._closed_ports.close()
