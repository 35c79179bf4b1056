"""The routes by which gateways reach a node's session manager."""

import hmac
from types import ModuleType
from urllib.parse import parse_qsl

from fastapi import APIRouter, Depends, Request, Response, WebSocket
from starlette.requests import HTTPConnection

from tabyard.api.auth import presented_key
from tabyard.api.handover import accept_raw
from tabyard.api.hangup import unless_hung_up
from tabyard.api.services import Served, Services
from tabyard.cluster import protocol_1, wire
from tabyard.core.errors import ErrorCode, TabyardError
from tabyard.core.logs import log_about
from tabyard.sessions.manager import Access

CLUSTER_SECRET_REFUSED = ErrorCode(
    "cluster_secret_refused", 502, "A gateway and a node have different cluster secrets."
)


async def _from_a_gateway(connection: HTTPConnection, services: Served) -> None:
    secret = services.settings.cluster_secret
    presented = (presented_key(connection) or "").encode()
    if not (secret and hmac.compare_digest(presented, secret.get_secret_value().strip().encode())):
        raise CLUSTER_SECRET_REFUSED("The node refused this gateway's TABYARD_CLUSTER_SECRET.")
    log_about(**dict(parse_qsl(connection.headers.get(wire.LOG_HEADER, ""))))


router = APIRouter(prefix="/node", include_in_schema=False, dependencies=[Depends(_from_a_gateway)])


@router.post("/run/{name}")
async def run_operation(name: str, request: Request, services: Served) -> Response:
    return await _answer(wire, name, request, services)


@router.post("/{name}")
async def run_for_an_earlier_gateway(name: str, request: Request, services: Served) -> Response:
    return await _answer(protocol_1, name, request, services)


@router.websocket("/link/{session_id}")
async def link(
    websocket: WebSocket,
    session_id: str,
    services: Served,
    key: str | None = None,
    salt: str = "",
    bidi: bool = False,
) -> None:
    log_about(session=session_id)
    async with services.manager.connect(session_id, Access(key, salt, bidi)) as opened:
        await opened.serve(await accept_raw(websocket, {}))


async def _answer(protocol: ModuleType, name: str, request: Request, services: Services) -> Response:
    try:
        session_id, operation = protocol.read_call(name, await request.body())
        log_about(session=session_id)
        if isinstance(operation, wire.Create):
            work = services.manager.create(operation.caller, operation.request)
        else:
            work = services.manager.run(session_id, operation)
        value = await unless_hung_up(request, work)
    except TabyardError as error:
        return Response(protocol.write_error(error), error.kind.status, media_type="application/json")
    return Response(wire.to_json(protocol.write_result(operation, value)), media_type="application/json")
