"""A PostgreSQL of the test's own, from Debian's package."""

import contextlib
import itertools
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from tests.support.ports import free_port
from tests.support.waiting import PATIENCE

_QUICK = ("fsync=off", "shared_buffers=32MB", "max_connections=200", "unix_socket_directories=")


class Postgres:
    def __init__(self, folder, *settings):
        programs = sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: float(path.parent.name))
        self._programs = programs[-1] if programs else Path(shutil.which("initdb")).parent
        self._folder, self._settings, self.port = folder, settings or _QUICK, free_port()
        self._names = itertools.count()
        # It refuses to run as root.
        self._as = {"user": "nobody", "group": "nogroup", "extra_groups": []} if os.geteuid() == 0 else {}
        if self._as:
            shutil.chown(folder, "nobody")
        self._run(
            "initdb", "-D", folder / "data", "-U", "tabyard", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"
        )

    def start(self):
        settings = [
            f"--{each}" for each in (*self._settings, f"port={self.port}", "listen_addresses=127.0.0.1")
        ]
        with (self._folder / "log").open("ab") as log:
            command = [self._programs / "postgres", "-D", self._folder / "data", *settings]
            self._process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self._folder, **self._as)
        deadline = time.monotonic() + PATIENCE
        while self._run("pg_isready", *self._address, check=False).returncode:
            assert self._process.poll() is None and time.monotonic() < deadline, (
                self._folder / "log"
            ).read_text()
            time.sleep(0.03)

    @property
    def pid(self):
        return self._process.pid

    def stop(self):
        self._process.send_signal(signal.SIGINT)
        self._process.wait(PATIENCE)

    def new_database(self):
        """Returns its URL."""
        name = f"yard{next(self._names)}"
        self._run("createdb", *self._address, name)
        return f"postgresql://tabyard@127.0.0.1:{self.port}/{name}"

    @property
    def _address(self):
        return "-h", "127.0.0.1", "-p", str(self.port), "-U", "tabyard"

    def _run(self, program, *arguments, check=True):
        command = [self._programs / program, *arguments]
        return subprocess.run(command, check=check, capture_output=True, cwd=self._folder, **self._as)


@contextlib.contextmanager
def running_postgres(*settings):
    with tempfile.TemporaryDirectory() as folder:
        postgres = Postgres(Path(folder), *settings)
        postgres.start()
        try:
            yield postgres
        finally:
            postgres.stop()
