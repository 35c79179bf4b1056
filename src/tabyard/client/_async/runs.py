"""Runs, in which the agent carries out a task."""

from asyncio import sleep
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing
from typing import Any, Unpack, cast

from tabyard.client._async import called
from tabyard.client._async.link import AsyncLink
from tabyard.client._wire import ApiError, segment
from tabyard.client.types import Run, RunAgain, RunHandoff, RunOptions, RunStep

_ENDED = ("completed", "failed", "cancelled")
_RECONNECT_PAUSES = (0.1, 0.5, 1, 2, 4, 8)


class AsyncRuns:
    def __init__(self, link: AsyncLink) -> None:
        self._link = link

    async def create(self, task: str, **options: Unpack[RunOptions]) -> Run:
        """Returns at once, while the run goes on."""
        return cast(Run, await self._link.call("POST", "/v1/runs", {"task": task, **options}))

    async def get(self, run_id: str) -> Run:
        return cast(Run, await self._link.call("GET", _path(run_id)))

    async def cancel(self, run_id: str) -> Run:
        return cast(Run, await self._link.call("POST", f"{_path(run_id)}/cancel"))

    async def retry(self, run_id: str, **limits: Unpack[RunAgain]) -> Run:
        """Starts an ended run's task afresh, and returns the new run at once."""
        return cast(Run, await self._link.call("POST", f"{_path(run_id)}/retry", {**limits}))

    async def continue_(self, run_id: str, **limits: Unpack[RunAgain]) -> Run:
        """Takes up an ended run's task in the same browser, and returns the new run at once."""
        return cast(Run, await self._link.call("POST", f"{_path(run_id)}/continue", {**limits}))

    async def steps(self, run_id: str) -> list[RunStep]:
        return cast(list[RunStep], (await self._link.call("GET", f"{_path(run_id)}/steps"))["data"])

    async def wait(
        self,
        run_id: str,
        *,
        on_step: Callable[[RunStep], object] | None = None,
        on_handoff: Callable[[RunHandoff], object] | None = None,
    ) -> Run:
        """Follows a run from its first step to its end. Each step and each handoff is told once."""
        last_step, last_handoff = 0, None
        async with aclosing(self._events(run_id)) as events:
            async for kind, data in events:
                if kind == "step" and data["number"] > last_step:
                    last_step = data["number"]
                    if on_step:
                        await called(on_step, data)
                elif kind == "run" and data["status"] in _ENDED:
                    return cast(Run, data)
                elif kind == "run" and data["handoff"] != last_handoff:
                    last_handoff = data["handoff"]
                    if on_handoff and last_handoff:
                        await called(on_handoff, last_handoff)
        raise ApiError(
            f"{self._link.url} no longer answers about the run {run_id}, which may still be going."
        )

    async def _events(self, run_id: str) -> AsyncGenerator[tuple[str, Any], None]:
        """A stream that breaks is opened again, and then repeats its steps."""
        pauses = iter(_RECONNECT_PAUSES)
        while True:
            try:
                async with aclosing(self._link.events(f"{_path(run_id)}/events")) as events:
                    async for event in events:
                        pauses = iter(_RECONNECT_PAUSES)
                        yield event
            except ApiError as error:
                if error.status and error.status < 500 and error.status != 429:
                    raise
            if (pause := next(pauses, None)) is None:
                return
            await sleep(pause)

    async def list(self, *, page_size: int | None = None) -> AsyncIterator[Run]:
        """Newest first."""
        async for run in self._link.every("/v1/runs", {"limit": page_size}):
            yield cast(Run, run)


def _path(run_id: str) -> str:
    return f"/v1/runs/{segment(run_id)}"
