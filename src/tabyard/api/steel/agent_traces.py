"""Steel's agent traces: the input, navigations and errors of a timeline, in Steel's shape."""

import asyncio
from datetime import datetime, timedelta
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from tabyard.api.auth import Writer
from tabyard.api.bodies import CamelAnswer
from tabyard.api.services import Served
from tabyard.api.timeline import MAX_EVENTS, Moment, json_answer
from tabyard.core.errors import INVALID_REQUEST
from tabyard.core.timeline import Actor, EventKind, EventLevel, EventTarget, InputDetails, TimelineEvent
from tabyard.timelines.reading import TimelineFilter

router = APIRouter(prefix="/v1/sessions", tags=["Sessions"])

_TYPES = {
    "type": "input",
    "select": "change",
    "check": "change",
    "upload": "change",
    "press": "keyPress",
}


class TraceTarget(CamelAnswer):
    role: str | None = None
    accessible_name: str | None = None
    tag_name: str | None = None
    selector: dict[str, str] | None = None


class Activity(CamelAnswer):
    type: str
    """`click`, `input`, `change`, `keyPress`, `scroll`, `drag`, `navigate` or `error`."""
    timestamp: datetime
    end_timestamp: datetime | None = None
    page: dict[str, str]
    actor: Actor | None = None
    target: TraceTarget | None = None
    pointer: dict[str, Any] | None = None
    value: dict[str, Any] | None = None
    keyboard: dict[str, Any] | None = None
    navigation: dict[str, str] | None = None
    error: dict[str, Any] | None = None


class AgentTraces(CamelAnswer):
    events: list[Activity]
    total: int
    """How many are in this answer."""
    has_more: bool
    next_cursor: str | None = None


@router.get("/{session_id}/agent-traces", response_model=AgentTraces)
async def get_agent_traces(
    session_id: str,
    caller: Writer,
    services: Served,
    start_time: Annotated[Moment | None, Query(alias="startTime")] = None,
    end_time: Annotated[Moment | None, Query(alias="endTime")] = None,
    limit: Annotated[int, Query(ge=1, le=MAX_EVENTS)] = MAX_EVENTS,
    cursor: Annotated[str | None, Query(description="The last answer's `nextCursor`.")] = None,
) -> Response:
    """The session's input, navigations and errors, in the order in which they began."""
    if start_time and end_time and start_time > end_time:
        raise INVALID_REQUEST("startTime is later than endTime.", param="startTime")

    def fits(event: TimelineEvent) -> bool:
        began = _began(event)
        is_shown = event.kind in (EventKind.INPUT, EventKind.NAVIGATION) or event.level is EventLevel.ERROR
        return is_shown and (start_time or began) <= began <= (end_time or began)

    session = await services.sessions.get(caller, session_id)
    found = await services.sessions.timelines.read(session, TimelineFilter(test=fits), cursor, limit=limit)
    events = await asyncio.to_thread(lambda: [_activity(each) for each in sorted(found.events, key=_began)])
    return await json_answer(
        AgentTraces(events=events, total=len(events), has_more=found.has_more, next_cursor=found.cursor)
    )


def _began(event: TimelineEvent) -> datetime:
    if event.tool:  # Its failure comes after the input that it sent.
        return event.time
    return event.time - timedelta(milliseconds=round(event.duration_ms or 0))


def _activity(event: TimelineEvent) -> Activity:
    details: dict[str, Any]
    if event.input:
        details = _input(event.input)
    elif event.level is EventLevel.ERROR or event.kind is not EventKind.NAVIGATION:
        url = event.request.url if event.request else event.url
        details = {"type": "error", "error": _present(message=event.text, stack=event.stack, url=url)}
    else:
        details = {"type": "navigate", "navigation": _present(url=event.url)}
    arrived = event.url if details["type"] == "navigate" and not event.source else None
    return Activity(
        timestamp=_began(event),
        end_timestamp=event.time if _began(event) < event.time else None,
        page=_present(url=arrived or event.page_url),
        actor=event.actor,
        target=event.target and _target(event.target),
        **details,
    )


def _input(given: InputDetails) -> dict[str, Any]:
    details: dict[str, Any] = {"type": _TYPES.get(given.type, given.type)}
    details["pointer"] = _present(x=given.x, y=given.y, button=given.button, clickCount=given.click_count)
    if given.type == "press":
        details["keyboard"] = _present(key=given.value, modifiers=given.modifiers)
    else:
        details["value"] = _present(
            text=given.value, values=given.values, checked=given.checked, redacted=given.secret
        )
    return {name: value for name, value in details.items() if value}


def _target(target: EventTarget) -> TraceTarget:
    selector = _present(css=target.selector) or None
    return TraceTarget(role=target.role, accessible_name=target.name, tag_name=target.tag, selector=selector)


def _present(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
