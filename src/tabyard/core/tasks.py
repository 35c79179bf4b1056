"""Runs background tasks in groups that can be awaited or cancelled together."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

import structlog

from tabyard.core.errors import TabyardError

log = structlog.get_logger()
T = TypeVar("T")


class Tasks:
    """Like a task group, except that one task's failure is logged and leaves the others running."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Start work that nobody need await."""
        task = self._keep(work)
        task.add_done_callback(_log_failure)
        return task

    async def finish(self, work: Coroutine[Any, Any, T]) -> T:
        """Await work that must run to its end even if the caller is cancelled."""
        task = self._keep(work)
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            task.add_done_callback(_log_fault)
            raise

    def repeat(self, step: Callable[[], Awaitable[object]], seconds: float) -> None:
        """Run `step` now, and again `seconds` after each run, whether or not it failed."""

        async def loop() -> None:
            while True:
                try:
                    await step()
                except TabyardError as error:
                    log.warning("periodic task failed", reason=error.message)
                except Exception:
                    log.exception("periodic task failed")
                await asyncio.sleep(seconds)

        self.spawn(loop())

    async def drain(self, timeout: float) -> None:
        """Let the tasks finish, and cancel those that have not after `timeout` seconds."""
        if self._running:
            await asyncio.wait(self._running, timeout=timeout)
        await self.cancel()

    async def cancel(self) -> None:
        others = self._running - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    def _keep(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return task


async def uninterrupted(write: Callable[[], None]) -> None:
    """A thread cannot be cancelled, so wait for it, or it would write into a folder already removed."""
    writing = asyncio.get_running_loop().run_in_executor(None, contextvars.copy_context().run, write)
    try:
        await asyncio.shield(writing)
    finally:
        await asyncio.wait([writing])


def _log_fault(task: asyncio.Task[Any]) -> None:
    """A refusal was meant for a caller who has left, and is no fault."""
    if not task.cancelled() and not isinstance(task.exception(), TabyardError):
        _log_failure(task)


def _log_failure(task: asyncio.Task[Any]) -> None:
    if not task.cancelled() and (error := task.exception()):
        log.error("background task failed", exc_info=error)
