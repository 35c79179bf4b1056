"""Runs background jobs, each with a name and a deadline, and lets a job get past an item that fails."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TypeVar

import structlog

from tabyard.core.errors import STORE_UNAVAILABLE, TabyardError
from tabyard.core.tasks import Tasks

log = structlog.get_logger()
T = TypeVar("T")
U = TypeVar("U")

_FIRST_DELAY_SECONDS = 1
_LONGEST_DELAY_SECONDS = 600


@dataclass(frozen=True)
class Job:
    name: str
    step: Callable[[], Awaitable[object]]
    interval: float
    """Seconds from the end of one step to the start of the next."""
    deadline: float
    """Seconds after which a step is cancelled, and counts as failed."""


@dataclass(frozen=True)
class _Backoff:
    delay: float
    until: float


@dataclass
class JobStatus:
    last_success: float = 0
    """In seconds since the epoch, or 0 if it has not succeeded yet."""
    failures: int = 0
    item_failures: int = 0
    backoffs: dict[str, _Backoff] = field(default_factory=dict)


_current: ContextVar[JobStatus] = ContextVar("job")


class Supervisor:
    def __init__(self) -> None:
        self.statuses: dict[str, JobStatus] = {}
        self._tasks = Tasks()

    def start(self, jobs: Iterable[Job]) -> None:
        for job in jobs:
            self.statuses[job.name] = JobStatus()
            self._tasks.spawn(_repeat(job, self.statuses[job.name]))

    async def stop(self) -> None:
        await self._tasks.cancel()


async def _repeat(job: Job, status: JobStatus) -> None:
    _current.set(status)
    while True:
        try:
            async with asyncio.timeout(job.deadline) as deadline:
                await job.step()
            status.last_success = time.time()
        except Exception as error:
            status.failures += 1
            late = {"reason": f"It took over {job.deadline:g} s."} if deadline.expired() else None
            log.warning("job failed", job=job.name, **(late or _cause(error)))
        # An item that has not failed again for this long has gone by other means.
        forgotten = time.monotonic() - _LONGEST_DELAY_SECONDS
        status.backoffs = {item: each for item, each in status.backoffs.items() if each.until > forgotten}
        await asyncio.sleep(job.interval)


async def attempt(item: str, work: Awaitable[object]) -> bool:
    """Do one item's work, and answer whether it succeeded.

    A failure is logged and counted, and the item is in `postponed()` for a time that doubles with each one.
    """
    try:
        await work
    except Exception as error:
        _skip(item, error)
        return False
    _current.get(JobStatus()).backoffs.pop(item, None)
    return True


def readable(rows: Mapping[str, T], read: Callable[[T], U]) -> Iterator[U]:
    """What `read` makes of each row, by its name. One that it cannot read is logged, counted and left out."""
    for item, row in rows.items():
        try:
            yield read(row)
        except Exception as error:
            _skip(item, error)


def postponed() -> set[str]:
    """The items that the running job should leave alone for now."""
    backoffs = _current.get(JobStatus()).backoffs
    return {item for item, backoff in backoffs.items() if backoff.until > time.monotonic()}


def _skip(item: str, error: Exception) -> None:
    status = _current.get(JobStatus())
    status.item_failures += 1
    earlier = status.backoffs.get(item)
    # An outage is not the item's fault, and it must be dealt with as soon as the outage is over.
    is_outage = isinstance(error, TabyardError) and error.kind is STORE_UNAVAILABLE
    delay = min(
        _FIRST_DELAY_SECONDS if is_outage or not earlier else 2 * earlier.delay, _LONGEST_DELAY_SECONDS
    )
    status.backoffs[item] = _Backoff(delay, time.monotonic() + delay)
    log.warning("item skipped", item=item, **_cause(error))


def _cause(error: Exception) -> dict[str, object]:
    return {"reason": error.message} if isinstance(error, TabyardError) else {"exc_info": error}
