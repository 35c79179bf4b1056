"""Quick actions: one page, in a browser context that is destroyed straight afterwards."""

import asyncio

from tabyard.accounts.callers import Caller
from tabyard.core.effects import guard_effects, unrepeatable
from tabyard.core.spec import BrowserSpec
from tabyard.hosts.commands.capture import Capture, Captured
from tabyard.page.navigation import NAVIGATION_TIMEOUT
from tabyard.sessions.service import Sessions
from tabyard.usage.ledger import Ledger
from tabyard.usage.meters import Account, Meter

_ANSWER_SECONDS = 55  # Steel's SDKs give up after 60, and repeat the call.


async def capture(
    sessions: Sessions, ledger: Ledger, caller: Caller, spec: BrowserSpec, command: Capture
) -> Captured:
    ledger.require_room()
    with guard_effects():
        try:
            async with (
                asyncio.timeout(_ANSWER_SECONDS),
                sessions.temporary(caller, spec, own=True, only_reads=command.url) as session,
            ):
                captured = await unrepeatable(sessions.perform(session, command))
        except TimeoutError:
            raise NAVIGATION_TIMEOUT(f"The page was not captured within {_ANSWER_SECONDS} s.") from None
    await ledger.charge_now(Account.of(caller), Meter.QUICK_ACTIONS, 1)
    return captured
