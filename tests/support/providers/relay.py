"""A stand-in's browsers: real Chromes, each behind a secret address on one WebSocket relay."""

import contextlib
import shutil
import ssl
import subprocess
import tempfile
import threading
import time
import uuid
from dataclasses import dataclass, field
from pathlib import Path

import psutil
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect
from websockets.sync.server import serve

from tabyard.browser.programs import find_program
from tabyard.core.settings import Settings
from tabyard.core.spec import Kind
from tests.support.waiting import PATIENCE

_FLAGS = ("--remote-debugging-port=0", "--no-sandbox", "--no-proxy-server", "--disable-gpu")
_RESOLVE = "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


@dataclass
class Browser:
    """Its Chrome starts with the first connection, which most tests never make."""

    id: str
    label: str | None
    asked: dict
    token: str = field(default_factory=lambda: uuid.uuid4().hex)
    running: bool = True
    chrome: psutil.Popen | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)

    def devtools(self):
        with self.lock:
            if self.chrome is None and self.running:
                self._folder = Path(tempfile.mkdtemp())
                program = find_program(Kind.SHELL, Settings())
                self.chrome = psutil.Popen(
                    [program, *_FLAGS, _RESOLVE, f"--user-data-dir={self._folder}", "about:blank"],
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                )
            announced, deadline = self._folder / "DevToolsActivePort", time.monotonic() + PATIENCE
            while not (announced.exists() and len(lines := announced.read_text().split()) == 2):
                assert time.monotonic() < deadline, "Chrome did not start"
                time.sleep(0.02)
            return f"ws://127.0.0.1:{lines[0]}{lines[1]}"

    def end(self):
        with self.lock:
            if self.running and self.chrome:
                for process in [self.chrome, *self.chrome.children(recursive=True)]:
                    with contextlib.suppress(psutil.NoSuchProcess):
                        process.kill()
                self.chrome.wait()
                shutil.rmtree(self._folder, ignore_errors=True)
            self.running = False


class Relay:
    """`admit` maps a request's path to a browser or None, and `left` hears of each disconnect."""

    def __init__(self, admit, left, authority=None):
        self._admit, self._left = admit, left
        self.connections = []
        tls = None
        if authority:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            authority.issue_cert("127.0.0.1").configure_cert(tls)
        self._server = serve(self._carry, "127.0.0.1", 0, ssl=tls, process_request=self._check, max_size=None)
        self.url = f"{'wss' if tls else 'ws'}://127.0.0.1:{self._server.socket.getsockname()[1]}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def ping(self):
        """Pings every connection and cuts those that send no pong. Returns how many answered."""
        answered = 0
        for connection in tuple(self.connections):
            if connection.ping().wait(PATIENCE):
                answered += 1
            else:
                connection.close(1011, "No pong.")
        return answered

    def cut(self):
        for connection in tuple(self.connections):
            connection.close(1012, "Restarting.")

    def close(self):
        self._server.shutdown()

    def _check(self, connection, request):
        connection.browser = self._admit(request.path)
        return None if connection.browser else connection.respond(401, f"Not valid: {request.path}")

    def _carry(self, client):
        self.connections.append(client)
        try:
            with connect(client.browser.devtools(), proxy=None, max_size=None, ping_interval=None) as chrome:
                threading.Thread(target=_pour, args=(chrome, client), daemon=True).start()
                _pour(client, chrome)
        finally:
            self._left(client.browser, client.request.path)
            self.connections.remove(client)


def _pour(source, sink):
    with contextlib.suppress(ConnectionClosed):
        for message in source:
            sink.send(message)
    sink.close()
