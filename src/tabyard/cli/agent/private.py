"""Runs a private server for one command. It starts when it is first needed and ends with the command."""

import contextlib
import os
import re
import select
import subprocess
import sys
import threading
from pathlib import Path

from tabyard.cli.agent.folders import claimed_folder, key_of
from tabyard.cli.agent.tethered import GRACE_SECONDS
from tabyard.cli.flags import load_settings
from tabyard.cli.output import Mistake, note

_START_SECONDS = 60
_LINES_QUOTED = 10
# The user's own variables outrank these. There is one caller, on this machine.
_DEFAULTS = {"ALLOW_JAVASCRIPT": "true", "WARM": "0", "LOG_LEVEL": "warning", "RATE_LIMIT": "100000"}
_FIXED = {"HOST": "127.0.0.1", "PORT": "0"}
# With an installation's values for these, it would join that installation, or could not be reached.
_LEFT_AT_DEFAULT = ("PUBLIC_URL", "TLS_CERT", "TLS_KEY", "ROLE", "DATABASE_URL", "BLOB_URL", "CLUSTER_SECRET")


class PrivateServer:
    def __init__(self, allow_private: list[str] | None) -> None:
        self._settings = load_settings({"allow_private": allow_private or None})
        self._turn = threading.Lock()
        self._held = contextlib.ExitStack()
        self._running: tuple[subprocess.Popen[bytes], str, str] | None = None

    def reach(self) -> tuple[str, str]:
        """Starts the server if need be. Answers its URL and key. A server that has died is replaced."""
        with self._turn:
            if self._running is None or self._running[0].poll() is not None:
                self.close()
                try:
                    self._running = self._start()
                except OSError as error:
                    where = error.filename or self._settings.data_dir
                    raise Mistake(
                        f"{where} cannot be used: {error.strerror}. Set TABYARD_DATA_DIR."
                    ) from None
            return self._running[1:]

    def close(self) -> None:
        self._running = None
        self._held.close()

    def _start(self) -> tuple[subprocess.Popen[bytes], str, str]:
        folder = self._held.enter_context(claimed_folder(self._settings.data_dir))
        key, log_path = key_of(folder), folder / "server.log"
        # The log is a file, since a pipe would break just as a killed command's server has saving to do.
        with log_path.open("wb") as log:
            process = subprocess.Popen(
                # -P keeps the working folder's files from standing in for modules.
                [sys.executable, "-P", "-m", "tabyard.cli.agent.tethered", "serve"],
                env=self._environment(folder, key),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,  # Ctrl-C, or a kill of the group, must not cut that saving short.
            )
        self._held.callback(_stop, process)
        url = _announced_url(process)
        said = log_path.read_text(errors="replace").splitlines()[-_LINES_QUOTED:]
        if url is None:
            reason = "\n".join(said).removeprefix("Error: ") or f"It gave no reason in {log_path}."
            self.close()
            raise Mistake(f"The private server did not start. {reason}")
        for warning in said:
            note(warning)
        return process, url, key

    def _environment(self, folder: Path, key: str) -> dict[str, str]:
        defaults = {name: value for name, value in _DEFAULTS.items() if not os.environ.get(f"TABYARD_{name}")}
        ranges = ",".join(map(str, self._settings.allow_private))
        own = defaults | _FIXED | {"DATA_DIR": str(folder), "API_KEY": key, "ALLOW_PRIVATE": ranges}
        own |= dict.fromkeys(_LEFT_AT_DEFAULT, "")
        return os.environ | {f"TABYARD_{name}": value for name, value in own.items()}


def _announced_url(process: subprocess.Popen[bytes]) -> str | None:
    assert process.stdout
    if not select.select([process.stdout], [], [], _START_SECONDS)[0]:
        return None
    found = re.search(rb"listening on (http://\S+)", process.stdout.readline())
    return found[1].decode() if found else None


def _stop(process: subprocess.Popen[bytes]) -> None:
    try:
        process.communicate(timeout=GRACE_SECONDS + 5)  # This closes its input, which is its sign to stop.
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait(5)
