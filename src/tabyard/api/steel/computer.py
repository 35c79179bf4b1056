"""Drive a session by mouse, keyboard and screenshots."""

from fastapi import APIRouter, Request

from tabyard.api.auth import Writer
from tabyard.api.hangup import unless_hung_up
from tabyard.api.services import Served
from tabyard.core.computer import Action, ActionResult
from tabyard.hosts.commands.computer import UseComputer

router = APIRouter(prefix="/v1/sessions", tags=["Sessions"])


@router.post("/{session_id}/computer", response_model_exclude_none=True)
async def use_computer(
    session_id: str, action: Action, request: Request, caller: Writer, services: Served
) -> ActionResult:
    """Carry out one action on the active tab."""
    session = await services.sessions.get(caller, session_id)
    await services.handoffs.require_none(session)
    return await unless_hung_up(request, services.sessions.perform(session, UseComputer(action=action)))
