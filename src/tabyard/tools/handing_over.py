"""browser_session's operations for asking a person to take over."""

from tabyard.accounts.callers import Caller, Scope
from tabyard.core.errors import ErrorCode
from tabyard.sessions.handoffs import Handoff, Handoffs
from tabyard.sessions.model import Session
from tabyard.tools.answers import Data, epoch_ms
from tabyard.tools.requests import SessionCall, required

NO_HANDOFF = ErrorCode("no_handoff", 409, "The session has not been handed to a person.")
LINK = "handoffUrl"
"""It holds a path until the answer is otherwise complete."""


async def hand_over(
    handoffs: Handoffs, caller: Caller, session: Session, call: SessionCall, warnings: list[str]
) -> Data:
    if not (reason := (call.reason or "").strip()):
        raise required("reason", "handoff")
    handoff = await handoffs.begin(session, reason, call.expires_in)
    if Scope.URL in caller.scopes:
        return _described(handoff) | {LINK: handoffs.path(session, handoff)}
    warnings.append(
        "This key lacks the url scope, so it gets no link. The person needs the interactive view."
    )
    return _described(handoff) | {LINK: None}


async def wait_or_cancel(handoffs: Handoffs, session: Session, call: SessionCall) -> Data:
    if (handoff := await handoffs.latest(session)) is None:
        raise NO_HANDOFF("This session has had no handoff. Begin one with the handoff operation.")
    if call.operation == "wait_handoff":
        return _described(await handoffs.wait(handoff, call.timeout / 1000))
    await handoffs.cancel(handoff)
    return _described(await handoffs.wait(handoff, 0))


def _described(handoff: Handoff) -> Data:
    return {"handoffState": handoff.state.value, "handoffExpiresAt": epoch_ms(handoff.expires_at)}
