"""What a change of state does to a session's times."""

from datetime import datetime, timedelta
from typing import Any

from tabyard.core.states import State
from tabyard.sessions.model import LIVE, MILLISECOND, Face, Idle, Session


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
    elif session.face is Face.TOOLS and session.state is not State.STARTING:
        pass  # Its ttl runs on through hibernation, so that the expiry it was told stays true.
    elif to is State.AWAKE and session.state not in LIVE:
        times["deadline"] = at + (session.time_left_ms or 0) * MILLISECOND
    elif to is State.HIBERNATED and session.state in LIVE and session.deadline:
        times["time_left_ms"] = max((session.deadline - at) // MILLISECOND, 0)
        times["deadline"] = at + hibernation
    return times
