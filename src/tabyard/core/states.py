"""The session lifecycle: one enum, and one table of permitted moves."""

from enum import StrEnum


class State(StrEnum):
    STARTING = "starting"  # It holds a slot, and its browser is on the way.
    AWAKE = "awake"
    ASLEEP = "asleep"
    HIBERNATED = "hibernated"
    RESUMING = "resuming"  # Like STARTING. Callers see it as hibernated.
    ENDED = "ended"


MOVES: dict[State, frozenset[State]] = {
    State.STARTING: frozenset({State.AWAKE}),
    State.AWAKE: frozenset({State.ASLEEP, State.HIBERNATED, State.ENDED}),
    State.ASLEEP: frozenset({State.AWAKE, State.HIBERNATED, State.ENDED}),
    State.HIBERNATED: frozenset({State.RESUMING, State.ENDED}),
    State.RESUMING: frozenset({State.AWAKE, State.HIBERNATED}),
    State.ENDED: frozenset(),
}


class EndReason(StrEnum):
    USER_REQUESTED = "user_requested"
    TIMEOUT = "timeout"
    INACTIVITY_TIMEOUT = "inactivity_timeout"
    HIBERNATION_EXPIRED = "hibernation_expired"
    BUDGET_EXCEEDED = "budget_exceeded"
    BROWSER_CRASHED = "browser_crashed"
    NODE_LOST = "node_lost"

    @property
    def is_failure(self) -> bool:
        return self in (EndReason.BROWSER_CRASHED, EndReason.NODE_LOST)
