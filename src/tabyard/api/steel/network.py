"""The hosts that a session contacted."""

from datetime import datetime

from fastapi import APIRouter

from tabyard.api.auth import Reader
from tabyard.api.bodies import CamelAnswer
from tabyard.api.services import Served
from tabyard.core.traffic import Refuser

router = APIRouter(prefix="/v1/sessions", tags=["Sessions"])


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


@router.get("/{session_id}/network")
async def get_session_network(session_id: str, caller: Reader, services: Served) -> NetworkAnswer:
    """The 500 hosts most recently contacted or refused, newest first. It wakes nothing."""
    traffic = await services.sessions.traffic(await services.sessions.get(caller, session_id))
    return NetworkAnswer.model_validate(traffic.model_dump())
