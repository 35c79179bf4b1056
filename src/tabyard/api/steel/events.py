"""A recorded session's events."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from tabyard.api.auth import Writer
from tabyard.api.services import Served
from tabyard.api.streams import events_answer
from tabyard.core.errors import NOT_FOUND

router = APIRouter(prefix="/v1/sessions", tags=["Sessions"])


@router.get("/{session_id}/events", response_model=list[dict[str, Any]])
async def get_events(
    session_id: str,
    caller: Writer,
    services: Served,
    limit: Annotated[int | None, Query(ge=1, description="By default, all of them.")] = None,
    pointer: Annotated[str | None, Query(description="The last answer's `Next-Cursor` header.")] = None,
    compressed: Annotated[bool, Query(description="Events are plain JSON either way.")] = False,
) -> Response:
    """The rrweb events of a recorded session, once it is released or hibernated."""
    session = await services.sessions.get(caller, session_id)
    if not session.spec.record:
        raise NOT_FOUND(f"Session {session.id} was not recorded. Create a session with tabyard.record.")
    await services.recordings.await_saving(session.id)
    return await events_answer(
        services.recordings, await services.recordings.page(session.id, pointer, limit)
    )
