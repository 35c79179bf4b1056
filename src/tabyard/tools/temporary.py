"""Runs one call in a temporary session, which is destroyed straight afterwards."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

from tabyard.accounts.callers import Caller
from tabyard.core.actions import Action, Navigate
from tabyard.core.effects import unrepeatable
from tabyard.core.spec import BrowserSpec
from tabyard.hosts.commands.agent import Act, Read
from tabyard.page.agent.reading import PageRead
from tabyard.page.agent.replies import Acted
from tabyard.page.content.models import Format
from tabyard.page.navigation import NAVIGATION_TIMEOUT
from tabyard.sessions.model import Session
from tabyard.sessions.service import Sessions
from tabyard.tools.answers import first_failure
from tabyard.tools.errors import as_refusal

_SECONDS = 115  # Just short of a temporary session's own timeout.


@dataclass(frozen=True)
class TemporarySession:
    sessions: Sessions
    session: Session
    timeout_ms: int
    respect_robots: bool

    async def load(self, navigate: Navigate, *, or_file: bool = False) -> Acted:
        """Loads the first page. If that fails, the call fails, unless a file will do and one was found."""

        async def arrive() -> Acted:
            arrival = await self._perform([navigate], look=False)
            failed = first_failure(arrival.outcomes)
            if failed and not (or_file and (failed.result or {}).get("isFile")):
                raise as_refusal(failed, "url")
            return arrival

        return await unrepeatable(arrive())

    async def act(self, actions: Sequence[Action], *, look: bool = True) -> Acted:
        return await unrepeatable(self._perform(actions, look=look))

    async def _perform(self, actions: Sequence[Action], *, look: bool) -> Acted:
        command = Act(
            actions=list(actions),
            timeout_ms=self.timeout_ms,
            respect_robots=self.respect_robots,
            look_on_error=look,
            dialog_seconds=_SECONDS,
        )
        return await self.sessions.perform(self.session, command)

    async def read(self, formats: tuple[Format, ...], selectors: dict[str, str] | None = None) -> PageRead:
        command = Read(formats=formats, selectors=selectors or {}, dialog_seconds=_SECONDS)
        return await self.sessions.perform(self.session, command)


@contextlib.asynccontextmanager
async def temporary_session(
    sessions: Sessions,
    caller: Caller,
    spec: BrowserSpec,
    timeout_ms: int,
    respect_robots: bool,
    *,
    only_reads: str | None = None,
) -> AsyncIterator[TemporarySession]:
    try:
        async with (
            asyncio.timeout(_SECONDS),
            sessions.temporary(caller, spec, only_reads=only_reads) as session,
        ):
            yield TemporarySession(sessions, session, timeout_ms, respect_robots)
    except TimeoutError:
        raise NAVIGATION_TIMEOUT(
            f"The call took over {_SECONDS} s. Use browser_session for long work."
        ) from None
