"""The routes of /v1/sessions: create, list, read, drive, hibernate, fork, release and erase sessions."""

import dataclasses
from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from tabyard.api.auth import Connector, Reader, Writer, check_project
from tabyard.api.bodies import CamelAnswer, CamelBody
from tabyard.api.filters import MetadataFilter
from tabyard.api.hangup import unless_hung_up
from tabyard.api.services import Served
from tabyard.api.steel.provider_request import read_request
from tabyard.api.steel.session_answer import Presenter, SessionAnswer, Status
from tabyard.api.steel.session_request import CreateSession
from tabyard.api.streams import events_answer
from tabyard.core.computer import Action, ActionResult
from tabyard.core.context import SessionContext
from tabyard.core.effects import guard_effects, unrepeatable
from tabyard.core.errors import NOT_FOUND, TabyardError
from tabyard.core.logs import log_about
from tabyard.core.states import State
from tabyard.core.timeline import Actor
from tabyard.core.traffic import Refuser
from tabyard.hosts.commands.agent import UseComputer
from tabyard.hosts.commands.pages import ListPages
from tabyard.hosts.commands.state import ReadContext
from tabyard.sessions.access import Grant
from tabyard.sessions.model import LIVE, SessionFilter, require_unended
from tabyard.sessions.requests import require_local_browser
from tabyard.sessions.saving import profile_warnings
from tabyard.tools.call_events import CallEvent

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


class ErasedSession(Outcome):
    complete: bool
    """False while some of its blobs, which nothing can read any more, wait for the background's sweep."""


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


class ForkSession(CamelBody):
    count: int = Field(1, ge=1, le=50)


class Forks(CamelAnswer):
    sessions: list[SessionAnswer]
    warnings: list[str]
    """What the forks did not get."""


class HostAnswer(CamelAnswer):
    host: str
    port: int
    connections: int
    bytes_sent: int
    bytes_received: int
    refused: int
    """Connections and requests that were blocked."""
    failed: int
    """Connections that the site or the proxy did not take."""
    refused_by: Refuser | None
    rule: str | None
    """Null for a refusal if no allow rule matched, or if the server's own policy refused."""
    reason: str | None
    """Why the latest refusal or failure happened."""
    last_at: datetime


class NetworkAnswer(CamelAnswer):
    hosts: list[HostAnswer]
    egress_bytes: int
    proxy_bytes: int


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
async def release_session(
    session_id: str,
    caller: Writer,
    services: Served,
    save_profile: Annotated[bool, Query(alias="saveProfile")] = True,
) -> Outcome:
    """End the session and destroy its browser. Repeating the call is harmless.

    The message says if its profile was not saved whole. `saveProfile=false` skips that save.
    """
    session = await services.sessions.get(caller, session_id)
    ended = await services.sessions.release(session, save_profile=save_profile)
    about_profile = profile_warnings(ended) if save_profile else []
    if ended.profile_sync == "failed":
        about_profile.insert(0, "Its profile was not saved.")
    return Outcome(message=" ".join([f"Session {session.id} has ended.", *about_profile, *ended.losses]))


@router.delete("/{session_id}")
async def erase_session(session_id: str, caller: Writer, services: Served) -> ErasedSession:
    """Erase an ended session with its files, recording, timeline, results and runs. Usage totals stay."""
    session = await services.sessions.get(caller, session_id)
    complete = await services.eraser.session(caller, session)
    return ErasedSession(message=f"Session {session.id} is erased.", complete=complete)


@router.get("/{session_id}/live-details")
async def get_live_details(
    session_id: str, caller: Reader, services: Served, present: Presenter
) -> LiveDetails:
    """The session's open tabs, each with a viewer address."""
    session = require_local_browser(await services.sessions.get(caller, session_id), "live-details")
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


@router.post("/{session_id}/computer", response_model_exclude_none=True)
async def use_computer(
    session_id: str, action: Action, request: Request, caller: Writer, services: Served
) -> ActionResult:
    """Carry out one action on the active tab."""
    session = await services.sessions.get(caller, session_id)
    log_about(tool="computer", operation=action.action)
    event = CallEvent(services.sessions.timelines, "computer", action.action, Actor.COMPUTER)

    async def act() -> ActionResult:
        with guard_effects():
            return await unrepeatable(services.sessions.perform(session, UseComputer(action=action)))

    try:
        await services.handoffs.require_none(session)
        result = await unless_hung_up(request, act())
    except TabyardError as error:
        event.refused(session, error, error.kind.code)
        raise
    event.used_computer(session, action, result)
    return result


@router.get("/{session_id}/context", response_model=SessionContext)
async def get_context(session_id: str, request: Request, caller: Connector, services: Served) -> Response:
    """Cookies, localStorage, sessionStorage and IndexedDB, in the shape that `sessionContext` takes."""
    session = await services.sessions.get(caller, session_id)
    if require_unended(session).provider:
        context = await unless_hung_up(request, services.provider_host.context(session.id))
    else:
        context = await unless_hung_up(request, services.sessions.perform(session, ReadContext()))
    return Response(context, headers={"cache-control": "no-store"}, media_type="application/json")


@router.post("/{session_id}/hibernate")
async def hibernate_session(
    session_id: str, caller: Writer, services: Served, present: Presenter
) -> SessionAnswer:
    """Save the session's cookies, storage and tabs, and destroy its browser."""
    session = await services.sessions.get(caller, session_id)
    return await present.session(caller, await services.sessions.hibernate(session))


@router.post("/{session_id}/resume")
async def resume_session(
    session_id: str, caller: Writer, services: Served, present: Presenter
) -> SessionAnswer:
    """Give a hibernated session a browser again, with the same ID and addresses. Connecting does so too."""
    session = await services.sessions.get(caller, session_id)
    return await present.session(caller, await services.sessions.resume(session))


@router.post("/{session_id}/fork", status_code=201)
async def fork_session(
    session_id: str, body: ForkSession, request: Request, caller: Writer, services: Served, present: Presenter
) -> Forks:
    """Start independent sessions with this one's cookies, storage and tabs: all of them, or none."""
    source = await services.sessions.get(caller, session_id)
    await services.runs.require_unowned(source)
    forks = await unless_hung_up(request, services.sessions.fork(caller, source, body.count))
    return Forks(sessions=await present.sessions(caller, forks), warnings=forks[0].warnings)


@router.get("/{session_id}/network")
async def get_session_network(session_id: str, caller: Reader, services: Served) -> NetworkAnswer:
    """The 500 hosts most recently contacted or refused, newest first. It wakes nothing."""
    traffic = await services.sessions.traffic(await services.sessions.get(caller, session_id))
    return NetworkAnswer.model_validate(traffic.model_dump())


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
