"""Runs a child program with this one's streams, and passes on its signals and exit status."""

import os
import signal
import subprocess
from pathlib import Path

from tabyard.cli.output import complain

_FROM_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
_PASSED_ON = (*_FROM_KEYBOARD, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)

# The statuses that shells use.
_NOT_RUNNABLE, _NOT_FOUND, _BY_SIGNAL = 126, 127, 128


class Child:
    """From the moment it is made, signals are the program's, and none cuts short the cleaning up after it."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._early: list[int] = []
        for number in _PASSED_ON:
            # One that is ignored, as under nohup, has to stay so for the program to inherit that.
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._pass_on)

    def run(self, command: list[str], environment: dict[str, str]) -> int:
        try:
            self._process = subprocess.Popen(command, env=environment, close_fds=False)
        except OSError as error:
            complain(f"Cannot run {command[0]!r}: {error.strerror}.")
            return _NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_RUNNABLE
        for number in self._early:
            self._process.send_signal(number)
        status = self._process.wait()
        return status if status >= 0 else _BY_SIGNAL - status

    def _pass_on(self, number: int, _frame: object) -> None:
        if self._process is None:
            self._early.append(number)
        # The terminal has sent Ctrl-C to the program too, and many programs take a second as "skip cleanup".
        elif not (number in _FROM_KEYBOARD and _in_foreground()):
            self._process.send_signal(number)


def _in_foreground() -> bool:
    try:
        with Path("/dev/tty").open("rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
