"""A session's clocks, as pure functions: what a move does to its times, and what is due at a moment."""

from datetime import datetime, timedelta
from enum import Enum, auto
from typing import Any

from tabyard.core.states import EndReason, State
from tabyard.hosts.protocol import BrowserReport
from tabyard.sessions.model import LIVE, MILLISECOND, Clock, Idle, Session

_ACTIVITY_LAG = timedelta(seconds=10)


class Due(Enum):
    ABANDON_START = auto()
    SETTLE_LOST_BROWSER = auto()
    RECORD_ACTIVITY = auto()
    EXPIRE = auto()
    END_INACTIVE = auto()
    HIBERNATE_INACTIVE = auto()
    CLOSE_QUIET_LINKS = auto()
    SLEEP = auto()


def idle_deadline(idle: Idle, last_active_at: datetime) -> datetime | None:
    seconds = idle.delete_after_idle_seconds
    return None if seconds is None else last_active_at + timedelta(seconds=seconds)


def after_move(session: Session, to: State, at: datetime, hibernation: timedelta) -> dict[str, Any]:
    times: dict[str, Any] = {
        "awake_ms": session.awake_ms_at(at),
        "awake_since": at if to is State.AWAKE else None,
        "asleep_since": at if to is State.ASLEEP else None,
        "seen_at": at,
    }
    if to is State.AWAKE:
        times["last_active_at"] = at
    if to is State.ENDED:
        times |= {"ended_at": at, "deadline": None}
    elif idle := session.options.idle:
        times["deadline"] = idle_deadline(idle, times.get("last_active_at", session.last_active_at))
    elif session.lifetime.clock is Clock.WALL and session.state is not State.STARTING:
        pass
    elif to is State.AWAKE and session.state not in LIVE:
        times["deadline"] = at + (session.time_left_ms or 0) * MILLISECOND
    elif to is State.HIBERNATED and session.state in LIVE and session.deadline:
        times["time_left_ms"] = max((session.deadline - at) // MILLISECOND, 0)
        times["deadline"] = at + hibernation
    return times


def what_is_due(session: Session, browser: BrowserReport | None, at: datetime) -> Due | None:
    """`browser` is what this machine's host says of the session's browser, if it has one."""
    options, overdue = session.options, session.is_overdue(at)
    # Whoever resumes a session holds its lock, so under the lock this state means that they failed.
    if session.state is State.RESUMING:
        return Due.ABANDON_START
    expiry = Due.EXPIRE if session.is_listed else Due.ABANDON_START
    if session.state not in LIVE or session.provider:
        return expiry if overdue else None
    if browser is None:
        return Due.SETTLE_LOST_BROWSER
    if browser.lost:
        return None
    idle, awake = options.idle, session.state is State.AWAKE
    if idle and awake:  # Use is recorded now and then, and always before idleness would end the session.
        active_at = last_use(browser, at)
        deadline = idle_deadline(idle, active_at)
        if (overdue and deadline and deadline > at) or active_at - session.last_active_at > _ACTIVITY_LAG:
            return Due.RECORD_ACTIVITY
    if overdue:
        return expiry
    if not awake and session.profile and session.profile.ending:
        return None
    if options.inactivity_ms is not None and browser.idle_seconds * 1000 >= options.inactivity_ms:
        return Due.HIBERNATE_INACTIVE if options.on_inactive == "hibernate" else Due.END_INACTIVE
    if idle and browser.quiet_link_seconds >= idle.connection_idle_seconds:
        return Due.CLOSE_QUIET_LINKS
    if idle and awake and browser.unattended_seconds >= idle.sleep_after_seconds:
        return Due.SLEEP
    return None


def idleness_allowed(session: Session, due: Due | None) -> timedelta | None:
    """How long the session may go unused, if that is why it is due to give up its browser or end."""
    options = session.options
    if due in (Due.END_INACTIVE, Due.HIBERNATE_INACTIVE) and options.inactivity_ms:
        return options.inactivity_ms * MILLISECOND
    if due is Due.EXPIRE and options.idle and options.idle.delete_after_idle_seconds:
        return timedelta(seconds=options.idle.delete_after_idle_seconds)
    return None


def last_use(browser: BrowserReport, at: datetime) -> datetime:
    return at - timedelta(seconds=browser.unattended_seconds)


def expiry_reason(session: Session) -> EndReason:
    if session.profile and session.profile.ending:
        return session.profile.ending
    clock = session.lifetime.clock
    if clock is Clock.IDLE:
        return EndReason.INACTIVITY_TIMEOUT
    timed_out = session.state in LIVE or clock is Clock.WALL
    return EndReason.TIMEOUT if timed_out else EndReason.HIBERNATION_EXPIRED
