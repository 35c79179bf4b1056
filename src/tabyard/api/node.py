"""What gateways ask of a node."""

import dataclasses
import hmac

from fastapi import APIRouter, Depends, Request, Response, WebSocket
from starlette.requests import HTTPConnection

from tabyard.api.auth import presented_key
from tabyard.api.handover import accept_raw
from tabyard.api.hangup import unless_hung_up
from tabyard.api.services import Served
from tabyard.cluster import wire
from tabyard.core.errors import NOT_FOUND, ErrorCode, TabyardError

CLUSTER_SECRET_REFUSED = ErrorCode(
    "cluster_secret_refused", 502, "A gateway and a node have different cluster secrets."
)


async def _from_a_gateway(connection: HTTPConnection, services: Served) -> None:
    secret = services.settings.cluster_secret
    presented = (presented_key(connection) or "").encode()
    if not (secret and hmac.compare_digest(presented, secret.get_secret_value().strip().encode())):
        raise CLUSTER_SECRET_REFUSED("The node refused this gateway's TABYARD_CLUSTER_SECRET.")


router = APIRouter(prefix="/node", include_in_schema=False, dependencies=[Depends(_from_a_gateway)])


@router.post("/{name}")
async def call_steward(name: str, request: Request, services: Served) -> Response:
    if name not in wire.CALLS:
        raise NOT_FOUND("This node does not know that call. Finish upgrading the cluster.")
    arguments = wire.read_call(name, await request.body())
    try:
        value = await unless_hung_up(request, getattr(services.steward, name)(**arguments))
    except TabyardError as error:
        return Response(wire.write_error(error), error.kind.status, media_type="application/json")
    return Response(wire.write_result(name, arguments, value), media_type="application/json")


@router.websocket("/link/{session_id}")
async def link(
    websocket: WebSocket, session_id: str, services: Served, key: str | None = None, salt: str = ""
) -> None:
    if (session := await services.sessions.addresses.session(session_id)) is None:
        raise NOT_FOUND("There is no such session.")
    async with services.steward.link(dataclasses.replace(session, link_salt=salt), key) as opened:
        await opened.serve(await accept_raw(websocket, {}))
