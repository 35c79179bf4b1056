"""Create, list, read and release sessions."""

import dataclasses
from typing import Annotated

from fastapi import APIRouter, Query, Request

from tabyard.api.auth import Reader, Writer, check_project
from tabyard.api.bodies import CamelAnswer
from tabyard.api.filters import MetadataFilter
from tabyard.api.hangup import unless_hung_up
from tabyard.api.services import Served
from tabyard.api.steel.provider_request import read_request
from tabyard.api.steel.session_answer import Presenter, SessionAnswer, Status
from tabyard.api.steel.session_request import CreateSession
from tabyard.core.states import State
from tabyard.hosts.commands.pages import ListPages
from tabyard.sessions.addresses import Grant
from tabyard.sessions.model import LIVE, SessionFilter
from tabyard.sessions.providing import require_own

router = APIRouter(prefix="/v1/sessions", tags=["Sessions"])

_FILTERS: dict[Status | None, SessionFilter] = {
    None: SessionFilter(),
    "live": SessionFilter(LIVE),
    "hibernated": SessionFilter(frozenset({State.HIBERNATED})),
    "released": SessionFilter(frozenset({State.ENDED}), failed=False),
    "failed": SessionFilter(frozenset({State.ENDED}), failed=True),
}


class SessionList(CamelAnswer):
    sessions: list[SessionAnswer]
    next_cursor: str | None
    total_count: int | None


class Outcome(CamelAnswer):
    success: bool = True
    message: str


class LivePage(CamelAnswer):
    id: str
    url: str
    title: str
    favicon: str | None = None
    session_viewer_url: str
    session_viewer_fullscreen_url: str


class LiveDetails(CamelAnswer):
    ws_url: str
    session_viewer_url: str
    session_viewer_fullscreen_url: str
    pages: list[LivePage]


@router.post("", status_code=201)
async def create_session(
    body: CreateSession, request: Request, caller: Writer, services: Served, present: Presenter
) -> SessionAnswer:
    """Start a browser of the session's own, with one blank tab."""
    check_project(caller, body.project_id)
    wanted = await read_request(body, caller, services)
    return present.new_session(
        caller, await unless_hung_up(request, services.sessions.create(caller, wanted))
    )


@router.get("")
async def list_sessions(
    caller: Reader,
    services: Served,
    present: Presenter,
    metadata: MetadataFilter,
    status: Status | None = None,
    limit: Annotated[int, Query(ge=1, le=100)] = 50,
    cursor_id: Annotated[str | None, Query(alias="cursorId")] = None,
    cursor: Annotated[str | None, Query(description="Another name for `cursorId`.")] = None,
) -> SessionList:
    """The project's sessions, newest first. `metadata[KEY]=VALUE` filters them too."""
    wanted = dataclasses.replace(_FILTERS[status], metadata=metadata)
    found = await services.sessions.page(caller, wanted, cursor_id or cursor, limit + 1)
    return SessionList(
        sessions=await present.sessions(caller, found[:limit]),
        next_cursor=found[limit - 1].id if len(found) > limit else None,
        total_count=await services.sessions.count(caller, wanted) if status or metadata else None,
    )


@router.post("/release")
async def release_all_sessions(caller: Writer, services: Served) -> Outcome:
    """Release every live session of the project, except those that /v1/browsers made."""
    count = await services.sessions.release_all(caller)
    return Outcome(message=f"Released {count} session{'' if count == 1 else 's'}.")


@router.get("/{session_id}")
async def get_session(session_id: str, caller: Reader, services: Served, present: Presenter) -> SessionAnswer:
    session = await services.sessions.counted(await services.sessions.get(caller, session_id))
    return await present.session(caller, session)


@router.post("/{session_id}/release")
async def release_session(session_id: str, caller: Writer, services: Served) -> Outcome:
    """End the session and destroy its browser. Repeating the call is harmless."""
    session = await services.sessions.get(caller, session_id)
    await services.sessions.release(session)
    return Outcome(message=f"Session {session.id} has ended.")


@router.get("/{session_id}/live-details")
async def get_live_details(
    session_id: str, caller: Reader, services: Served, present: Presenter
) -> LiveDetails:
    """The session's open tabs, each with a viewer address."""
    session = require_own(await services.sessions.get(caller, session_id), "live-details")
    hibernated = session.shown_state is State.HIBERNATED
    pages = [] if hibernated else await services.sessions.perform(session, ListPages())
    viewer = present.address(caller, session, Grant.WATCH)
    return LiveDetails(
        ws_url=present.address(caller, session, Grant.CONNECT),
        session_viewer_url=viewer,
        session_viewer_fullscreen_url=viewer and f"{viewer}?showControls=false",
        pages=[
            LivePage(
                id=page.id,
                url=page.url,
                title=page.title,
                session_viewer_url=viewer and f"{viewer}?pageId={page.id}",
                session_viewer_fullscreen_url=viewer and f"{viewer}?pageId={page.id}&showControls=false",
            )
            for page in pages
        ],
    )
