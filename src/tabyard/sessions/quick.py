"""Quick actions: one page, in a browser that is destroyed straight afterwards."""

import asyncio

from tabyard.accounts.callers import Caller
from tabyard.core.spec import BrowserSpec
from tabyard.hosts.commands.capture import Capture, Captured
from tabyard.page.navigation import NAVIGATION_TIMEOUT
from tabyard.sessions.service import Sessions

_ANSWER_SECONDS = 55  # Steel's SDKs give up after 60, and repeat the call.


async def capture(sessions: Sessions, caller: Caller, spec: BrowserSpec, command: Capture) -> Captured:
    try:
        async with asyncio.timeout(_ANSWER_SECONDS), sessions.borrow(caller, spec) as session:
            return await sessions.perform(session, command)
    except TimeoutError:
        raise NAVIGATION_TIMEOUT(f"The page was not captured within {_ANSWER_SECONDS} s.") from None
