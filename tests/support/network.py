"""Networks and bare TCP peers for tests of the layers below the server."""

import asyncio
import contextlib
import functools
import socket

import uvloop

from tabyard.core.settings import Settings
from tabyard.egress.network import Network


def network(allow="127.0.0.1/32", resolve="*.test=127.0.0.1"):
    return Network(Settings(allow_private=allow, resolve=resolve))


def on_uvloop(test):
    """Runs an async test on the loop that the server uses."""

    @functools.wraps(test)
    def run(*arguments, **fixtures):
        with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
            runner.run(test(*arguments, **fixtures))

    return run


@contextlib.contextmanager
def refusing_port():
    """A port on 127.0.0.1 that is ours and takes no connection."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


class Listener:
    """A TCP server that the test works by hand."""

    def __init__(self, address="127.0.0.1", port=0):
        self.socket = socket.create_server((address, port))
        self.socket.setblocking(False)
        self.port = self.socket.getsockname()[1]

    async def accept(self):
        """The next connection's reader and writer."""
        peer, _ = await asyncio.get_running_loop().sock_accept(self.socket)
        return await asyncio.open_connection(sock=peer)

    def was_dialled(self):
        try:
            self.socket.accept()[0].close()
        except BlockingIOError:
            return False
        return True

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()
