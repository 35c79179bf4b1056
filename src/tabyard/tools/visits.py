"""A browser that is lent to one call, and destroyed straight afterwards."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

from tabyard.accounts.callers import Caller
from tabyard.core.actions import Action
from tabyard.core.spec import BrowserSpec
from tabyard.hosts.commands.agent import Act, Read
from tabyard.page.agent.reading import PageRead
from tabyard.page.agent.replies import Acted
from tabyard.page.content.models import Format
from tabyard.page.navigation import NAVIGATION_TIMEOUT
from tabyard.sessions.model import Session
from tabyard.sessions.service import Sessions

_SECONDS = 115  # Just short of a lent session's own timeout.


@dataclass(frozen=True)
class Visit:
    sessions: Sessions
    session: Session
    timeout_ms: int
    respect_robots: bool

    async def act(self, actions: Sequence[Action], *, look: bool = True) -> Acted:
        command = Act(
            actions=list(actions),
            timeout_ms=self.timeout_ms,
            respect_robots=self.respect_robots,
            look_on_error=look,
            attend_seconds=_SECONDS,
        )
        return await self.sessions.perform(self.session, command)

    async def read(self, formats: tuple[Format, ...], selectors: dict[str, str] | None = None) -> PageRead:
        command = Read(formats=formats, selectors=selectors or {}, attend_seconds=_SECONDS)
        return await self.sessions.perform(self.session, command)


@contextlib.asynccontextmanager
async def visiting(
    sessions: Sessions, caller: Caller, spec: BrowserSpec, timeout_ms: int, respect_robots: bool
) -> AsyncIterator[Visit]:
    try:
        async with asyncio.timeout(_SECONDS), sessions.borrow(caller, spec) as session:
            yield Visit(sessions, session, timeout_ms, respect_robots)
    except TimeoutError:
        raise NAVIGATION_TIMEOUT(
            f"The visit took over {_SECONDS} s. Use browser_session for long work."
        ) from None
