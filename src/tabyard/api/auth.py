"""Authenticates a request by its key. A route says what it needs by the type of its `caller` parameter."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends
from starlette.requests import HTTPConnection

from tabyard.accounts.callers import UNAUTHORIZED, Caller, Scope
from tabyard.accounts.projects import no_such_project
from tabyard.api.services import services_of
from tabyard.core.errors import NOT_FOUND
from tabyard.core.logs import log_about

KEY_HEADERS = ("steel-api-key", "X-API-Key")
PROJECT_HEADER = "Tabyard-Project"
CALLER = "tabyard.caller"
"""Where the ASGI scope holds the caller, once its request has been counted."""


def presented_key(connection: HTTPConnection) -> str | None:
    for name in KEY_HEADERS:
        if secret := connection.headers.get(name):
            return secret
    scheme, _, token = connection.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


async def identify(connection: HTTPConnection, secret: str | None = None) -> Caller:
    """Check `secret`, or else the key in the headers. A request is counted once, however often it asks."""
    secret = secret or presented_key(connection)
    if not secret:
        raise UNAUTHORIZED("Send a key in the steel-api-key or X-API-Key header, or as a bearer token.")
    accounts = (await services_of(connection)).accounts
    by_header = connection.headers.get(PROJECT_HEADER) or None
    by_query = connection.query_params.get("projectId") or None
    caller = await accounts.authenticate(secret, by_header or by_query)
    if CALLER not in connection.scope:
        connection.scope[CALLER] = caller
        log_about(**caller.logged)
        await accounts.count_request(caller)
    if by_header:
        check_project(caller, by_query)
    return caller


def check_project(caller: Caller, project_id: str | None) -> None:
    """A `projectId` must be the project that the request already acts in."""
    if not project_id or project_id in (caller.project_id, caller.project_name):
        return
    if caller.operator:
        message = f"projectId is not the project that this request acts in. Choose it with {PROJECT_HEADER}."
        raise NOT_FOUND(message, param="projectId")
    raise no_such_project("projectId")


@dataclass(frozen=True)
class Needs:
    scopes: tuple[Scope, ...] = ()
    operator: bool = False

    async def __call__(self, connection: HTTPConnection) -> Caller:
        caller = await identify(connection)
        caller.require(*self.scopes)
        if self.operator:
            caller.require_operator()
        return caller


AnyKey = Annotated[Caller, Depends(Needs())]
Reader = Annotated[Caller, Depends(Needs((Scope.READ,)))]
Writer = Annotated[Caller, Depends(Needs((Scope.WRITE,)))]
Connector = Annotated[Caller, Depends(Needs((Scope.WRITE, Scope.URL)))]
Admin = Annotated[Caller, Depends(Needs((Scope.ADMIN,)))]
Operator = Annotated[Caller, Depends(Needs(operator=True))]
