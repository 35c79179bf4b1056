"""The route that reads a session's timeline, and follows it by waiting for news."""

import asyncio
import time
from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import AfterValidator, BeforeValidator

from tabyard.api.auth import Writer, identify
from tabyard.api.bodies import CamelAnswer
from tabyard.api.hangup import unless_hung_up
from tabyard.api.services import Served
from tabyard.core.errors import INVALID_REQUEST, UNKNOWN_FIELD
from tabyard.core.states import EndReason, State
from tabyard.core.timeline import EventKind, EventLevel, TimelineEvent
from tabyard.sessions.model import Session
from tabyard.sessions.timeline import BEHIND
from tabyard.timelines.reading import Timeline, TimelineFilter

router = APIRouter(prefix="/v1/sessions", tags=["Sessions"])

MAX_EVENTS = 1000
_DEFAULT_EVENTS = 200
_POLL_SECONDS = 0.5
_PARAMETERS = {"kind", "level", "since", "until", "text", "cursor", "limit", "last", "wait", "projectId"}

Moment = Annotated[datetime, AfterValidator(lambda at: at if at.tzinfo else at.replace(tzinfo=UTC))]
_Kinds = Annotated[
    list[EventKind],
    BeforeValidator(lambda given: [kind.strip() for each in given for kind in each.split(",")]),
]


class TimelinePage(CamelAnswer):
    events: list[TimelineEvent]
    """Oldest first."""
    next_cursor: str | None = None
    """Gives what comes after this answer, now or later."""
    has_more: bool
    """More events that fit are there already."""
    ended: bool
    """The session has ended."""
    end_reason: EndReason | None = None
    dropped: dict[str, int]
    """How many of the oldest events made room for newer ones: `routine`, `pages`, `errors` or `actions`."""
    note: str | None = None
    """Why the answer is empty, or may be incomplete."""


@router.get("/{session_id}/timeline", response_model=TimelinePage)
async def get_timeline(
    session_id: str,
    request: Request,
    caller: Writer,
    services: Served,
    kind: Annotated[_Kinds | None, Query(description="Repeat it, or use commas, for several.")] = None,
    level: Annotated[EventLevel, Query(description="This level and those above it.")] = EventLevel.DEBUG,
    since: Annotated[Moment | None, Query(description="ISO 8601, in UTC unless it has an offset.")] = None,
    until: Moment | None = None,
    text: Annotated[str | None, Query(max_length=500, description="Literal text, in any case.")] = None,
    cursor: Annotated[str | None, Query(description="A `nextCursor`, or an event's `id`.")] = None,
    limit: Annotated[int | None, Query(ge=1, le=MAX_EVENTS, description="By default 200.")] = None,
    last: Annotated[int | None, Query(ge=1, le=MAX_EVENTS, description="Only the newest so many.")] = None,
    wait: Annotated[float, Query(ge=0, le=30, description="Seconds to wait if no event fits yet.")] = 0,
) -> Response:
    """What happened in the session, while it is live and after it has ended. It wakes nothing."""
    if unknown := next((name for name in request.query_params if name not in _PARAMETERS), None):
        # A misspelt filter would answer everything, as if it all fitted.
        raise UNKNOWN_FIELD(f"{unknown[:80]} is not a parameter that this call takes.", param=unknown[:80])
    if limit and last:
        raise INVALID_REQUEST("limit gives the first events and last the newest. Send one.", param="last")
    if since and until and since > until:
        raise INVALID_REQUEST("since is later than until.", param="since")
    wanted = TimelineFilter(frozenset(kind or ()), level, since, until, text)
    deadline = time.monotonic() + wait

    async def read() -> TimelinePage:
        after = cursor
        while True:
            # The session first: once it has ended, the timeline that is read next is whole.
            session = await services.sessions.get(caller, session_id)
            found = await services.sessions.timelines.read(
                session, wanted, after, limit=last or limit or _DEFAULT_EVENTS, newest=bool(last)
            )
            ended, left = session.state is State.ENDED, deadline - time.monotonic()
            if found.events or ended or left <= 0 or request.app.state.is_stopping:
                return TimelinePage(
                    events=found.events,
                    next_cursor=found.cursor,
                    has_more=found.has_more and not last,
                    ended=ended,
                    end_reason=session.end_reason,
                    dropped={tier.value: count for tier, count in found.dropped.items()},
                    note=_note(session, found, wanted, cursor),
                )
            after = found.cursor
            await asyncio.sleep(min(left, _POLL_SECONDS))
            await services.accounts.recheck([caller.key_id])
            await identify(request)

    return await json_answer(await unless_hung_up(request, read()))


async def json_answer(answer: CamelAnswer) -> Response:
    """Written in a thread, since a page of events can be megabytes."""
    written = await asyncio.to_thread(answer.model_dump_json, exclude_none=True)
    return Response(written, media_type="application/json")


def _note(session: Session, found: Timeline, wanted: TimelineFilter, cursor: str | None) -> str | None:
    if found.is_behind:
        return BEHIND
    if found.events:
        return None
    which = "No event" + (" after the cursor" if cursor else "")
    what = "has been noted" if wanted == TimelineFilter() else "fits the filters"
    return f"{which} {what}. The session {'has ended' if session.ended_at else 'has not ended'}."
