"""Runs an application on loopback, with a home and data of its own."""

import contextlib
import os
import signal
import socket
import subprocess
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx2

from tests.support.waiting import until

FILES = Path(__file__).with_name("files")
Command = Sequence[str | Path]


@dataclass(frozen=True)
class App:
    folder: Path
    port: int

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def place(self) -> dict[str, Any]:
        """Arguments for `subprocess` that keep the user's own settings and keys from the application."""
        return {"cwd": self.folder, "env": {"PATH": os.environ["PATH"], "HOME": str(self.folder)}}

    def run(self, *command: str | Path) -> None:
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **self.place)

    async def get(self, path: str) -> httpx2.Response:
        async with httpx2.AsyncClient(trust_env=False, timeout=60) as http:
            return await http.get(self.url + path)


@contextlib.asynccontextmanager
async def serving(prepare: Callable[[App], Command], folder: Path) -> AsyncIterator[App]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        app = App(folder, free.getsockname()[1])
    log = folder / ".log"

    async def is_up() -> bool:
        assert process.poll() is None, log.read_text()
        with contextlib.suppress(httpx2.TransportError):
            return (await app.get("/")).status_code < 400
        return False

    with log.open("w") as output:
        process = _start(prepare(app), stdout=output, stderr=output, **app.place)
    try:
        await until(is_up, "the application to start")
        yield app
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
        process.wait(30)


def _start(command: Command, **options: Any) -> subprocess.Popen[bytes]:
    return subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True, **options)
