"""The timeline on a session's page: its errors, a page of its events, and its exports."""

import asyncio
from dataclasses import dataclass, replace
from typing import Annotated

from fastapi import Query, Response

from tabyard.api.timeline_export import exported
from tabyard.console.formats import described
from tabyard.console.guard import project_router
from tabyard.console.requests import AdminInProject, ProjectRequest
from tabyard.core.errors import INVALID_REQUEST, TabyardError
from tabyard.core.timeline import EventKind, EventLevel, TimelineEvent
from tabyard.sessions.model import Session
from tabyard.timelines.causes import is_action, is_redirect, with_causes
from tabyard.timelines.exports.formats import EXPORTERS, ExportFormat
from tabyard.timelines.problems import find_problems, is_error, is_routine
from tabyard.timelines.reading import TimelineFilter, position

router = project_router()

_ROWS = 200
_ROWS_BEFORE_CHOSEN = 50


def _kinds(*kinds: EventKind) -> TimelineFilter:
    return TimelineFilter(frozenset(kinds))


def _explains_errors(event: TimelineEvent) -> bool:
    return is_error(event) or is_action(event) or is_redirect(event) or event.kind is EventKind.DROPPED


_VIEWS = {
    "main": ("Main events", TimelineFilter(test=lambda event: not is_routine(event))),
    "all": ("Everything", TimelineFilter()),
    "causes": ("Actions and errors", TimelineFilter(test=_explains_errors)),
    "errors": ("Errors", TimelineFilter(level=EventLevel.ERROR)),
    "warnings": ("Warnings and errors", TimelineFilter(level=EventLevel.WARNING)),
    "input": ("Input and tool calls", _kinds(EventKind.INPUT, EventKind.TOOL)),
    "pages": (
        "Pages and tabs",
        _kinds(EventKind.NAVIGATION, EventKind.TAB, EventKind.DIALOG, EventKind.DOWNLOAD),
    ),
    "requests": ("Requests", _kinds(EventKind.REQUEST)),
    "console": ("Console", _kinds(EventKind.CONSOLE, EventKind.EXCEPTION)),
}


@dataclass(frozen=True)
class _Rows:
    events: list[TimelineEvent]
    cursor: str | None
    has_earlier: bool
    has_later: bool

    @property
    def with_causes(self) -> list[tuple[TimelineEvent, TimelineEvent | None]]:
        return list(with_causes(self.events))


@router.get("/browsers/{session_id}/timeline")
async def timeline_rows(
    session_id: str,
    request: AdminInProject,
    view: str = "main",
    text: Annotated[str, Query(max_length=500)] = "",
    after: str | None = None,
    before: str | None = None,
    around: str | None = None,
) -> Response:
    """The newest rows, or those after, before or around an event."""
    if view not in _VIEWS:
        raise INVALID_REQUEST(f"view must be one of {', '.join(_VIEWS)}.", param="view")
    session = await request.services.sessions.get(request.caller, session_id)
    wanted = replace(_VIEWS[view][1], text=text.strip() or None)
    if after:
        rows = await _after(request, session, wanted, after)
    elif around:
        head = await _before(request, session, wanted, around, _ROWS_BEFORE_CHOSEN)
        rest = await _after(request, session, wanted, head.events[-1].id if head.events else None)
        rows = replace(rest, events=head.events + rest.events, has_earlier=head.has_earlier)
    else:
        rows = await _before(request, session, wanted, before)
    return await request.dashboard.render("timeline_rows.html", rows=rows)


@router.get("/browsers/{session_id}/timeline/problems")
async def timeline_problems(session_id: str, request: AdminInProject) -> Response:
    session = await request.services.sessions.get(request.caller, session_id)
    return await request.dashboard.render("timeline_problems.html", **await _problems(request, session))


@router.get("/browsers/{session_id}/timeline/export")
async def export_timeline(
    session_id: str, request: AdminInProject, export_format: Annotated[ExportFormat, Query(alias="format")]
) -> Response:
    session = await request.services.sessions.get(request.caller, session_id)
    answer = await exported(request.services, session, export_format)
    await request.record("timeline.exported", described(session))
    return answer


async def timeline_parts(request: ProjectRequest, session: Session) -> dict[str, object]:
    """What the session's page shows of the timeline at first, or else why it shows none."""
    if not request.member.is_admin:
        return {"no_timeline": "Owners and admins can read its timeline."}
    try:
        parts = await _problems(request, session)
        rows = await _before(request, session, _VIEWS["main"][1], None)
    except TabyardError as error:
        return {"no_timeline": error.message.replace(f"Session {session.id}", "It")}
    await request.record("timeline.opened", described(session))
    views = [(name, label) for name, (label, _) in _VIEWS.items()]
    return parts | {"rows": rows, "views": views, "exporters": EXPORTERS}


async def _problems(request: ProjectRequest, session: Session) -> dict[str, object]:
    found = await request.services.sessions.timelines.read(session, _VIEWS["causes"][1])
    return {
        "problems": await asyncio.to_thread(find_problems, found.events),
        "dropped": sum(each.count or 0 for each in found.events if each.kind is EventKind.DROPPED),
        "is_behind": found.is_behind,
    }


async def _after(
    request: ProjectRequest, session: Session, wanted: TimelineFilter, after: str | None
) -> _Rows:
    found = await request.services.sessions.timelines.read(session, wanted, after, limit=_ROWS)
    return _Rows(found.events, found.cursor, has_earlier=after not in (None, "0.0"), has_later=found.has_more)


async def _before(
    request: ProjectRequest, session: Session, wanted: TimelineFilter, before: str | None, limit: int = _ROWS
) -> _Rows:
    end = position(before) if before else None
    earlier = TimelineFilter(
        test=lambda event: (not end or position(event.id) < end) and wanted.admits(event)
    )
    found = await request.services.sessions.timelines.read(session, earlier, limit=limit, newest=True)
    cursor = found.events[-1].id if before and found.events else found.cursor
    return _Rows(found.events, cursor, has_earlier=found.has_more, has_later=bool(before))
