"""Sums up what went wrong in a timeline, and tells what matters from what is routine."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tabyard.core.states import State
from tabyard.core.timeline import EventKind, EventLevel, TimelineEvent
from tabyard.timelines.causes import with_causes

_MAX_PROBLEMS = 10
_MAX_ERRORS_EACH = 5
_TRAFFIC = ("Document", "Fetch", "XHR", "WebSocket", "EventSource")


@dataclass
class Problem:
    """The errors that followed one action, or the tool calls that failed, or all other errors."""

    cause: TimelineEvent | None
    errors: list[TimelineEvent] = field(default_factory=list)
    """The first few and the last: each text once, with its `count`."""

    @property
    def title(self) -> str:
        """For a problem with no cause."""
        is_tool = self.errors[0].kind is EventKind.TOOL
        return "Tool calls that failed" if is_tool else "Not tied to an input or a navigation"

    def add(self, error: TimelineEvent) -> None:
        for place, known in enumerate(self.errors):
            if known.text == error.text:
                self.errors[place] = known.model_copy(update={"count": times(known) + times(error)})
                return
        self.errors[_MAX_ERRORS_EACH - 1 :] = [error]


@dataclass(frozen=True)
class Problems:
    latest: list[Problem]
    """Oldest first."""
    total: int
    """How many errors there were."""

    @property
    def left_out(self) -> int:
        return self.total - sum(times(error) for problem in self.latest for error in problem.errors)


def find_problems(events: Sequence[TimelineEvent]) -> Problems:
    problems: dict[str | bool, Problem] = {}
    total = 0
    for event, cause in with_causes(events):
        if is_error(event):
            total += times(event)
            key = cause.id if cause else event.kind is EventKind.TOOL
            problems[key] = problems.pop(key, Problem(cause))  # To the end, as the latest.
            problems[key].add(event)
    return Problems(list(problems.values())[-_MAX_PROBLEMS:], total)


def times(event: TimelineEvent) -> int:
    return event.count or 1


def is_error(event: TimelineEvent) -> bool:
    """Why the session ended is told apart from these."""
    is_ending = event.kind is EventKind.SESSION and event.type == State.ENDED
    return event.level is EventLevel.ERROR and not is_ending


def is_routine(event: TimelineEvent) -> bool:
    """A debug message, or an image, script or the like that loaded."""
    is_resource = event.request is not None and event.request.type not in _TRAFFIC
    return event.level is EventLevel.DEBUG or (is_resource and event.level is EventLevel.INFO)
