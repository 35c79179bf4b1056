"""Hibernate, resume and fork sessions."""

from fastapi import APIRouter, Request
from pydantic import Field

from tabyard.api.auth import Writer
from tabyard.api.bodies import CamelAnswer, CamelBody
from tabyard.api.hangup import unless_hung_up
from tabyard.api.services import Served
from tabyard.api.steel.session_answer import Presenter, SessionAnswer

router = APIRouter(prefix="/v1/sessions", tags=["Sessions"])


class ForkSession(CamelBody):
    count: int = Field(1, ge=1, le=50)


class Forks(CamelAnswer):
    sessions: list[SessionAnswer]
    warnings: list[str]
    """What the forks did not get."""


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
