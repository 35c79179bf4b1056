"""A real `tabyard serve` process, and the clients that talk to it."""

import contextlib
import os
import re
import signal
import ssl
import subprocess
import sys
import time
from pathlib import Path

import httpx2
import psutil
from steel import AsyncSteel, DefaultAsyncHttpxClient

from tabyard.browser.programs import find_program
from tabyard.core.settings import Settings
from tabyard.core.spec import Kind
from tests.support.forking import Forked, run_forked
from tests.support.ports import free_port
from tests.support.waiting import PATIENCE

TABYARD = str(Path(sys.executable).with_name("tabyard"))
SERVE = (TABYARD, "serve")
OPERATOR_KEY = "tby_operator_key_for_tests_0123456789"
# Browsers reach 127.0.0.1 alone, which leaves 127.0.0.2 to play a forbidden address.
DEFAULTS = {
    "port": 0,
    "warm": 0,
    "max_warm": 0,
    "allow_private": "127.0.0.1/32",
    "resolve": "*.test=127.0.0.1",
    "rate_limit": 100_000,
    "max_sessions": 50,
    "api_key": OPERATOR_KEY,
}
# The headless shell in Chrome's place starts in under half the time. It then has no screen, gives a frame no
# process of its own and trusts no `caCertificates`.
LIGHT = {"chrome": find_program(Kind.SHELL, Settings.model_construct())}
# For an HTTP client. Each would otherwise spend 30 ms loading the public roots.
LOCAL = {"trust_env": False, "verify": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)}


def clean_environment():
    return {name: value for name, value in os.environ.items() if not name.startswith(("TABYARD_", "STEEL_"))}


class Server:
    """Keyword arguments are settings; None leaves one at the product's default.

    Without a `command`, the process is a fork that has done its imports.
    """

    def __init__(self, folder, env=None, command=None, **settings):
        self.command = command
        self.data_dir = folder / "data"
        self.log_path = folder / "server.log"
        self.settings = DEFAULTS | {"data_dir": self.data_dir, "port": free_port()} | settings
        self.env = env or {}
        self.key = OPERATOR_KEY
        self.project = "default"

    @property
    def database(self):
        return self.settings.get("database_url") or self.data_dir / "tabyard.db"

    def start(self):
        """Starts the server, or starts it again on the same port and data."""
        variables = {f"TABYARD_{k.upper()}": str(v) for k, v in self.settings.items() if v is not None}
        environment = clean_environment() | self.env | variables
        with self.log_path.open("ab") as log:
            start = log.tell()
            self.process = (
                subprocess.Popen(self.command, env=environment, stdout=log, stderr=log)
                if self.command
                else Forked(["serve"], environment, (os.devnull, self.log_path, self.log_path))
            )
        deadline = time.monotonic() + PATIENCE
        ready = re.compile(rb"listening on (https?://\S+:(\d+))")
        while not (found := ready.search(self.log_path.read_bytes(), start)):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.stop(signal.SIGKILL)
                raise RuntimeError(f"The server did not start:\n{self.log()}")
            time.sleep(0.02)
        self.url, self.settings["port"] = found[1].decode(), int(found[2])
        self.connect_url = self.url.replace("http", "ws", 1) + "/connect"
        return self

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        try:
            self.process.wait(PATIENCE)
        finally:
            self.process.kill()

    def log(self):
        return self.log_path.read_text(errors="replace")

    def files_holding(self, secret):
        """Among the log and the data. A file that is renamed or deleted meanwhile starts the search anew."""
        for _ in range(20):
            with contextlib.suppress(FileNotFoundError):
                files = [path for path in (self.log_path, *self.data_dir.rglob("*")) if path.is_file()]
                return [path for path in files if secret.encode() in path.read_bytes()]
        raise AssertionError("The data directory keeps changing.")

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def chromes(self):
        """The main process of each browser."""
        found = []
        for process in self.descendants():
            with contextlib.suppress(psutil.NoSuchProcess):
                line = " ".join(process.cmdline())
                if process.name().startswith("chrom") and "--user-data-dir" in line and "--type=" not in line:
                    found.append(process)
        return found

    def _or_own(self, key):
        return self.key if key is ... else key

    def http(self, key=...):
        key = self._or_own(key)
        headers = {"steel-api-key": key} if key else {}
        return httpx2.AsyncClient(base_url=self.url, headers=headers, timeout=90, **LOCAL)

    def steel(self, key=...):
        http = DefaultAsyncHttpxClient(**LOCAL)
        return AsyncSteel(
            steel_api_key=self._or_own(key),
            base_url=self.url,
            http_client=http,
            _strict_response_validation=True,
        )

    async def new_key(self, project=None, scopes=("read", "write", "url")):
        """A key of `project`, which is made if it is new, or else of `self.project`."""
        async with self.http() as http:
            if project:
                await http.post("/v1/admin/projects", json={"name": project})
            headers = {"Tabyard-Project": project} if project else {}
            made = await http.post("/v1/admin/keys", json={"name": "test", "scopes": scopes}, headers=headers)
            return made.raise_for_status().json()["key"]

    def cli(self, *arguments, key=..., **options):
        """Runs the command in a fork, unless it runs a program or the server is another installation's."""
        arguments, key = [*map(str, arguments)], self._or_own(key)
        env = clean_environment() | {"TABYARD_URL": self.url, "TABYARD_API_KEY": key, "COLUMNS": "200"}
        if (
            arguments[0] not in ("exec", "bridge")
            and self.command in (None, SERVE)
            and options.keys() <= {"input"}
        ):
            return run_forked(arguments, env, 120, **options)
        return subprocess.run(
            [TABYARD, *arguments], env=env, capture_output=True, text=True, timeout=120, **options
        )


@contextlib.contextmanager
def running(folder, **settings):
    server = Server(folder, **settings).start()
    try:
        yield server
    finally:
        server.stop()
