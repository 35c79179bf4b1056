"""Converts HTML in child processes, each of which may be killed at any moment."""

import asyncio
import contextlib
import json
import os
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import Collection
from typing import cast

from tabyard.cdp import Json
from tabyard.core.errors import NO_CAPACITY, ErrorCode
from tabyard.core.settings import MB
from tabyard.core.tasks import Tasks

CONVERSION_FAILED = ErrorCode("conversion_failed", 422, "The page is too large or tangled to convert.")

MAX_ANSWER_BYTES = 128 * MB
_ADVICE = "The html format needs no conversion."


class Converter:
    """Runs up to `workers` conversions at once. A worker stays for `idle_seconds` after its last."""

    def __init__(
        self, *, workers: int = 2, seconds: float = 20, memory_mb: int = 1024, idle_seconds: float = 300
    ) -> None:
        self._seconds = seconds
        self._memory_mb = memory_mb
        self._idle_seconds = idle_seconds
        self._turns = asyncio.Semaphore(workers)
        self._idle: dict[Process, asyncio.TimerHandle] = {}
        self._tasks = Tasks()

    async def convert(self, html: str, formats: Collection[str]) -> Json:
        """For the format "pdf", `html` is that file in base64."""
        request = json.dumps({"html": html, "formats": list(formats)}, ensure_ascii=False).encode() + b"\n"
        try:
            async with asyncio.timeout(self._seconds):
                await self._turns.acquire()
        except TimeoutError:
            raise NO_CAPACITY("Too many pages are waiting to be converted.", retry_after=5) from None
        try:
            return await self._ask(self._take_idle() or await self._start(), request)
        finally:
            self._turns.release()

    async def _ask(self, worker: Process, request: bytes) -> Json:
        answer = b""
        try:
            # A line past the reader's limit is a ValueError.
            with contextlib.suppress(ConnectionError, ValueError):
                async with asyncio.timeout(self._seconds):
                    cast(asyncio.StreamWriter, worker.stdin).write(request)
                    answer = await cast(asyncio.StreamReader, worker.stdout).readline()
        except TimeoutError:
            raise CONVERSION_FAILED(f"Converting the page took over {self._seconds:g} s. {_ADVICE}") from None
        finally:
            if not (answered := answer.endswith(b"\n")):
                _kill(worker)
        if not answered:
            raise CONVERSION_FAILED(f"The page could not be converted in {self._memory_mb} MB. {_ADVICE}")
        self._idle[worker] = asyncio.get_running_loop().call_later(self._idle_seconds, self._retire, worker)
        return cast(Json, json.loads(answer))

    def _take_idle(self) -> Process | None:
        if not self._idle:
            return None
        worker, retirement = self._idle.popitem()
        retirement.cancel()
        return worker

    async def _start(self) -> Process:
        worker = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", f"{__package__}.worker", str(self._seconds), str(self._memory_mb)),
            stdin=PIPE,
            stdout=PIPE,
            # A parser's complaints quote the page, and the server's environment holds its keys.
            stderr=DEVNULL,
            env={name: value for name, value in os.environ.items() if name.startswith(("PYTHON", "HOME"))},
            limit=MAX_ANSWER_BYTES,
        )
        self._tasks.spawn(self._keep(worker))
        return worker

    async def _keep(self, worker: Process) -> None:
        try:
            await worker.wait()
        finally:
            self._retire(worker)
            await worker.wait()

    def _retire(self, worker: Process) -> None:
        if retirement := self._idle.pop(worker, None):
            retirement.cancel()
        _kill(worker)


def _kill(worker: Process) -> None:
    with contextlib.suppress(ProcessLookupError):
        worker.kill()


converter = Converter()
"""The limits protect the machine, so every browser on it shares this one."""
