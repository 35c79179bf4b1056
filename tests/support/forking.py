"""`tabyard serve` in a fork of a process that has done its imports, which are most of a start's work."""

import multiprocessing
import os
import signal
import subprocess
import sys

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload([__name__, "tabyard.cli.main", "tabyard.cli.serve", "tabyard.cli.server"])


def _serve(environment, log_path):
    os.environ.clear()
    os.environ.update(environment)
    with log_path.open("ab") as log:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())
    sys.argv = ["tabyard", "serve"]

    from tabyard.cli.main import main

    main()


class Forked:
    """As much of `subprocess.Popen` as the tests use."""

    def __init__(self, environment, log_path):
        self._process = _CONTEXT.Process(target=_serve, args=(environment, log_path), daemon=True)
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, seconds):
        self._process.join(seconds)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("tabyard serve", seconds)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)
