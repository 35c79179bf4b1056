"""Keeps a recent save of each session that asked to recover from a crash."""

import time
from dataclasses import dataclass

import structlog

from tabyard.core.errors import TabyardError
from tabyard.hosts.commands.state import ReadUnsaved
from tabyard.hosts.protocol import Host
from tabyard.sessions.lifecycle import Lifecycle
from tabyard.sessions.model import Session

log = structlog.get_logger()

_SUMMARY_SECONDS = 1.5
_ARCHIVE_SECONDS = 15


@dataclass
class _Schedule:
    look: float = 0
    archive: float = 0
    failed: bool = False


class Checkpoints:
    def __init__(self, host: Host, lifecycle: Lifecycle) -> None:
        self._host = host
        self._lifecycle = lifecycle
        self._schedules: dict[str, _Schedule] = {}

    def keep_only(self, session_ids: set[str]) -> None:
        self._schedules = {each: self._schedules[each] for each in self._schedules.keys() & session_ids}

    def is_due(self, session: Session) -> bool:
        first = _Schedule(look=time.monotonic() + _SUMMARY_SECONDS)
        return session.recovers and time.monotonic() >= self._schedules.setdefault(session.id, first).look

    async def take(self, session: Session) -> None:
        schedule = self._schedules.setdefault(session.id, _Schedule())
        try:
            unsaved = await self._host.perform(session.id, ReadUnsaved())
            archive = schedule.failed or (unsaved.archive and time.monotonic() >= schedule.archive)
            if unsaved.summary or archive:
                # The host counts changes from its own save, whether or not the row comes to refer to it.
                schedule.failed = True
                await self._lifecycle.checkpoint(session, archive=archive)
                schedule.failed = False
            if archive:
                schedule.archive = time.monotonic() + _ARCHIVE_SECONDS
        except TabyardError as error:
            log.warning("no checkpoint", session=session.id, reason=error.message)
        finally:
            schedule.look = time.monotonic() + _SUMMARY_SECONDS
