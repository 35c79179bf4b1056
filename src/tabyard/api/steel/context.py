"""Read a session's cookies and site storage."""

from fastapi import APIRouter, Request, Response

from tabyard.api.auth import Connector
from tabyard.api.hangup import unless_hung_up
from tabyard.api.services import Served
from tabyard.core.context import SessionContext
from tabyard.hosts.commands.context import ReadContext
from tabyard.sessions.model import require_unended

router = APIRouter(prefix="/v1/sessions", tags=["Sessions"])


@router.get("/{session_id}/context", response_model=SessionContext)
async def get_context(session_id: str, request: Request, caller: Connector, services: Served) -> Response:
    """Cookies, localStorage, sessionStorage and IndexedDB, in the shape that `sessionContext` takes."""
    session = await services.sessions.get(caller, session_id)
    if require_unended(session).provider:
        context = await unless_hung_up(request, services.provider_host.context(session.id))
    else:
        context = await unless_hung_up(request, services.sessions.perform(session, ReadContext()))
    return Response(context, headers={"cache-control": "no-store"}, media_type="application/json")
