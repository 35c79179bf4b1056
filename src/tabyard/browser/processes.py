"""Handles a program and all the processes that it starts as one tree."""

import asyncio
import contextlib
import fcntl
import os
import signal
import socket
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import psutil

_POLL_SECONDS = 0.005
_REAP_SECONDS = 10
_FIRST_SPARE_DESCRIPTOR = 10
_NOT_RUNNING = (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD)


def _status(thread: int) -> str:
    try:
        return psutil.Process(thread).status()
    except psutil.NoSuchProcess:
        return psutil.STATUS_DEAD


def pids_by_leader() -> dict[int, list[int]]:
    """Every process of the machine, under the leader of its tree. This blocks for a moment."""
    trees = defaultdict(list)
    for pid in psutil.pids():
        with contextlib.suppress(OSError):
            trees[os.getsid(pid)].append(pid)
    return trees


class ProcessTree:
    """Starts `command` as the leader of a new Unix session, with `sockets` at the given descriptors.

    Make it on the event loop's thread: Linux ends a sandbox when the thread that started it ends.
    """

    def __init__(
        self, command: list[str], environment: Mapping[str, str], sockets: Mapping[int, socket.socket]
    ) -> None:
        self.status: int | None = None
        """The leader's exit code, or the negated signal that ended it."""
        self.keystone: psutil.Process | None = None
        """The first process of a PID namespace, whose death takes all the others with it."""
        self._gone = False
        self._stopped = False
        self._paused = False
        self._killed = False
        with contextlib.ExitStack() as copies:
            actions: list[tuple[object, ...]] = [(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)]
            for descriptor, source in sockets.items():
                # From a high copy, so that placing one socket cannot overwrite the next.
                copy = fcntl.fcntl(source, fcntl.F_DUPFD_CLOEXEC, _FIRST_SPARE_DESCRIPTOR)
                copies.callback(os.close, copy)
                actions.append((os.POSIX_SPAWN_DUP2, copy, descriptor))
            self.pid = os.posix_spawn(
                command[0], command, environment, file_actions=actions, setsid=True, setsigmask=()
            )

    def pids(self) -> list[int]:
        """The processes as they are now, but for Chrome's crash handlers, which set themselves apart.

        Those never touch the profile, and quit with Chrome. This blocks for a moment.
        """
        return [] if self._gone else pids_by_leader()[self.pid]

    def find(self, argument: str) -> psutil.Process | None:
        """One of the processes that has this in its command line. This blocks for a moment."""
        for pid in self.pids():
            with contextlib.suppress(psutil.Error):
                if argument in " ".join((process := psutil.Process(pid)).cmdline()).split():
                    return process
        return None

    @property
    def is_gone(self) -> bool:
        return self._gone

    def set_stopped(self, stopped: bool) -> None:
        if (stopped or self._stopped) and not self._killed:
            self._signal(signal.SIGSTOP if stopped or self._paused else signal.SIGCONT)
        self._stopped = stopped

    def set_paused(self, paused: bool) -> None:
        """A second reason to stop. The processes run only while there is neither."""
        if not (self._stopped or self._killed):
            self._signal(signal.SIGSTOP if paused else signal.SIGCONT)
        self._paused = paused

    def pids_without_pages(self) -> list[int]:
        """All but Chrome's renderers. This blocks for a moment."""
        found = []
        for pid in self.pids():
            with contextlib.suppress(psutil.Error):
                if "--type=renderer" not in " ".join(psutil.Process(pid).cmdline()):
                    found.append(pid)
        return found

    def continue_only(self, pids: list[int]) -> None:
        """The tree still counts as stopped."""
        for pid in pids:
            with contextlib.suppress(OSError):
                if os.getsid(pid) == self.pid and not self._paused:
                    os.kill(pid, signal.SIGCONT)

    def all_stopped(self) -> bool:
        """A signal takes a moment to reach a thread that is writing. This blocks for a moment too."""
        for pid in self.pids():
            with contextlib.suppress(OSError):
                # Linux has a status for each thread.
                threads = [int(task.name) for task in Path(f"/proc/{pid}/task").glob("*")] or [pid]
                if any(_status(thread) not in _NOT_RUNNING for thread in threads):
                    return False
        return True

    def kill(self) -> None:
        self._killed = True
        if self.keystone is None:
            self._signal(signal.SIGKILL)
            return
        # The leader is spared to reap the keystone, which would otherwise be left to the machine's init.
        with contextlib.suppress(psutil.NoSuchProcess):
            self.keystone.kill()
        self._signal(signal.SIGCONT)

    async def exit_status(self, timeout: float) -> int | None:
        """Waits for the leader's exit status. None if the leader still runs after `timeout` seconds."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while self._reap() and self.status is None:  # noqa: ASYNC110
                    await asyncio.sleep(_POLL_SECONDS)
        return self.status

    async def destroy(self) -> None:
        self.kill()
        await self.exit_status(_REAP_SECONDS)
        self._signal(signal.SIGKILL)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_REAP_SECONDS):
                while self._reap() and await asyncio.to_thread(self._any_running):  # noqa: ASYNC110
                    await asyncio.sleep(_POLL_SECONDS)
        self._reap()
        self._gone = True

    def set_background(self, background: bool) -> bool:
        """Yield the processor to other trees, or stop doing so. False asks for another try shortly.

        An ordinary user cannot undo `nice`, but can undo this, which Linux applies to a whole Unix session.
        """
        try:
            if not self._gone:
                Path(f"/proc/{self.pid}/autogroup").write_text("19" if background else "0")
        except BlockingIOError:  # Ordinary users get ten changes a second between them.
            return False
        except OSError:
            pass
        return True

    def _any_running(self) -> bool:
        for pid in self.pids():
            with contextlib.suppress(psutil.NoSuchProcess):
                if psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                    return True
        return False

    def _reap(self) -> bool:
        """Whether any process is left. Orphans are ours to reap too when the server is a container's init."""
        with contextlib.suppress(ChildProcessError):
            while not self._gone and (reaped := os.waitpid(-self.pid, os.WNOHANG))[0]:
                if reaped[0] == self.pid:
                    self.status = os.waitstatus_to_exitcode(reaped[1])
        self._signal(0)
        return not self._gone

    def _signal(self, number: int) -> None:
        try:
            if not self._gone:
                os.killpg(self.pid, number)
        except ProcessLookupError:
            self._gone = True  # From now on, the number may be someone else's.
        except PermissionError:
            pass  # macOS says so of a group that holds only zombies.
