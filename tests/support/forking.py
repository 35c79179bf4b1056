"""`tabyard` in a fork of a process that has done its imports, which are most of a start's work."""

import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.support.preloaded"])


def _run(arguments, environment, streams):
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, path in enumerate(streams):
        os.dup2(
            os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT if descriptor else os.O_RDONLY), descriptor
        )
    sys.stdin = open(0, closefd=False)  # noqa: SIM115
    sys.argv = ["tabyard", *arguments]

    from tabyard.cli.main import main

    main()


def run_forked(arguments, environment, seconds, input=None):
    """Like `subprocess.run`, with the output captured as text."""
    with tempfile.TemporaryDirectory() as folder:
        given, *printed = streams = [Path(folder, name) for name in ("in", "out", "err")]
        given.write_text(input or "")
        process = Forked(arguments, environment, streams)
        try:
            status = process.wait(seconds)
        finally:
            process.kill()
        return subprocess.CompletedProcess(arguments, status, *(path.read_text() for path in printed))


class Forked:
    """As much of `subprocess.Popen` as the tests use. `streams` are the paths of its input and outputs."""

    def __init__(self, arguments, environment, streams):
        self._process = _CONTEXT.Process(target=_run, args=(arguments, environment, streams), daemon=True)
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, seconds):
        self._process.join(seconds)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("tabyard", seconds)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)
