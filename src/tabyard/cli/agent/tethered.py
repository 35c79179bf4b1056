"""Runs `tabyard serve` as a child process that stops when its standard input closes.

The parent holds the other end, which the system closes however the parent dies.
"""

import os
import signal
import threading
import time

from tabyard.cli.main import main

GRACE_SECONDS = 30
"""How long the server may take to save its browsers."""


def _stop_with_parent() -> None:
    while os.read(0, 1):
        pass
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(GRACE_SECONDS)
    os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    main()
