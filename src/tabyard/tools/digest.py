"""Implements browser_session's `timeline` operation: a session's events as a few lines for a model."""

import asyncio
from collections.abc import Sequence

from tabyard.core.timeline import EventKind, EventLevel, TimelineEvent
from tabyard.sessions.lifecycle import why_ended
from tabyard.sessions.model import Session
from tabyard.sessions.timeline import BEHIND, SessionTimelines
from tabyard.timelines.problems import Problems, find_problems, is_error, times
from tabyard.timelines.reading import TimelineFilter
from tabyard.tools.answers import Data, present
from tabyard.tools.requests import SessionCall

_LINES = 50
_LINE_CHARS = 200
_CONSIDERED = 2000
_PROBLEMS_SHOWN = 3
_STEPS_SHOWN = 8
_FROM_PAGES = (EventKind.REQUEST, EventKind.CONSOLE, EventKind.EXCEPTION)


async def read_timeline(
    timelines: SessionTimelines, session: Session, call: SessionCall, warnings: list[str]
) -> Data:
    """The digest, or with any filter or a cursor the events themselves."""
    if call.level or call.kinds or call.query or call.cursor:
        wanted = TimelineFilter(frozenset(call.kinds), call.level or EventLevel.DEBUG, text=call.query)
        found = await timelines.read(session, wanted, call.cursor, limit=_LINES)
        data = {"lines": [_line(event) for event in found.events], "hasMore": found.has_more}
        data |= present(note=None if found.events else "No event fits.")
    else:
        notable = TimelineFilter(test=lambda event: event.kind not in _FROM_PAGES or is_error(event))
        found = await timelines.read(session, notable, limit=_CONSIDERED, newest=True)
        data = {"digest": await asyncio.to_thread(digest, found.events, is_whole=not found.has_more)}
    if found.is_behind:
        warnings.append(BEHIND)
    ending = present(endReason=session.end_reason and session.end_reason.value, endDetail=why_ended(session))
    place = {"sessionId": session.id, "state": session.shown_state.value}
    return place | ending | data | present(cursor=found.cursor)


def digest(events: Sequence[TimelineEvent], *, is_whole: bool = True) -> str:
    """The latest errors, each under the action that it followed, and then the last steps."""
    problems = find_problems(events)
    latest = Problems(problems.latest[-_PROBLEMS_SHOWN:], problems.total)
    left_out = f", of which {latest.left_out} are left out" if latest.left_out else ""
    lines = [f"Errors ({latest.total}{left_out}):" if latest.total else "No errors."]
    for problem in latest.latest:
        if problem.cause:
            lines.append(f"  After {_line(problem.cause)}")
        lines += [("    " if problem.cause else "  ") + _line(error) for error in problem.errors]
    if steps := [each for each in events if each.kind not in (*_FROM_PAGES, EventKind.DROPPED)]:
        lines += ["Last steps:", *(f"  {_line(each)}" for each in steps[-_STEPS_SHOWN:])]
    if dropped := sum(times(each) for each in events if each.kind is EventKind.DROPPED):
        lines.append(f"{dropped} events were dropped to keep the timeline small.")
    if not is_whole:
        lines.append(f"Only the newest {len(events)} errors and steps were looked at.")
    return "\n".join([*lines, "Times are UTC. For the events themselves, call again with level or query."])


def _line(event: TimelineEvent) -> str:
    # A page's line break must not begin what looks like another event.
    text = " ".join(event.text.split())
    text = text if len(text) <= _LINE_CHARS else f"{text[:_LINE_CHARS]}…"
    level = f" {event.level}" if event.level.rank >= EventLevel.WARNING.rank else ""
    repeats = f" ({event.count} times)" if times(event) > 1 and event.kind is not EventKind.DROPPED else ""
    return f"{event.time:%H:%M:%S} {event.kind}{level}: {text}{repeats}"
