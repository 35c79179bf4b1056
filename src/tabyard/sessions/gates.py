"""Keeps track of each session's commands in flight, so that a change of state can wait for them."""

import asyncio
import contextlib
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from tabyard.core.errors import TabyardError
from tabyard.hosts.protocol import Host, Interruption

FINISH_SECONDS = 10.0
"""How long sleep, hibernation, a fork and a stopping server wait for running commands."""
_UNWIND_SECONDS = 2


@dataclass(eq=False)
class Call:
    """One command, from its arrival to its answer."""

    id: str | None
    drives_page: bool
    interruption: Interruption = field(default_factory=Interruption)
    host: Host | None = None
    """Set once it is through the gate, and so running."""
    done: asyncio.Event = field(default_factory=asyncio.Event)


class Gate:
    """It is open only while the session is known to be awake, so that most commands need no lock.

    Only the holder of the session's lock opens it. A command that finds it closed waits for that lock. It
    counts as running only once it is through, or it would deadlock with the save that it waits behind.
    """

    def __init__(self) -> None:
        self.host: Host | None = None
        """Where its browser is, while it is open."""
        self._calls: set[Call] = set()

    @property
    def is_busy(self) -> bool:
        return bool(self._calls)

    @contextlib.contextmanager
    def tracking(self, call: Call) -> Iterator[None]:
        self._calls.add(call)
        try:
            yield
        finally:
            self._calls.remove(call)
            call.done.set()

    def interrupt(self, reason: TabyardError, which: Callable[[Call], bool] = lambda _: True) -> None:
        """Those that are still waiting to get through are told too."""
        for call in filter(which, self._calls):
            call.interruption.set(reason)

    async def stop(self, reason: TabyardError, which: Callable[[Call], bool]) -> None:
        """Interrupts, and waits for the running ones, since one may take a last step before it notices."""
        self.interrupt(reason, which)
        await _wait_for([call for call in self._calls if call.host and which(call)], _UNWIND_SECONDS)

    async def finish(self, seconds: float, reason: TabyardError) -> None:
        """Wait for the running commands, and interrupt those that take longer than `seconds`."""
        running = {call for call in self._calls if call.host}
        await _wait_for(running, seconds)
        self.interrupt(reason, running.__contains__)
        await _wait_for(running, _UNWIND_SECONDS)  # They let go of keys and buttons.


class Gates:
    """A gate exists while it is open, or a command is at it."""

    def __init__(self) -> None:
        self.finish_seconds = FINISH_SECONDS
        self._gates: WeakValueDictionary[str, Gate] = WeakValueDictionary()
        self._open: dict[str, Gate] = {}

    def of(self, session_id: str) -> Gate:
        return self._gates.get(session_id) or self._gates.setdefault(session_id, Gate())

    def open(self, session_id: str, host: Host) -> None:
        self._open[session_id] = self.of(session_id)
        self._open[session_id].host = host

    def close(self, session_id: str) -> Gate:
        """Always safe: the next command opens it again if the session is awake."""
        gate = self.of(session_id)
        gate.host = None
        self._open.pop(session_id, None)
        return gate

    def close_all(self, but: Collection[str] = ()) -> None:
        for session_id in self._open.keys() - but:
            self.close(session_id)

    async def finish(self, session_id: str, reason: TabyardError) -> None:
        await self.close(session_id).finish(self.finish_seconds, reason)

    def session_ids(self) -> list[str]:
        return list(self._gates)


async def _wait_for(calls: Collection[Call], seconds: float) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            for call in calls:
                await call.done.wait()
