"""Decides a new key's scopes and limits, which never exceed those of the key that asks for it."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from tabyard.accounts.callers import FORBIDDEN, Caller, Scope
from tabyard.core.errors import INVALID_REQUEST
from tabyard.core.ids import now
from tabyard.core.settings import DAY

DEFAULT_SCOPES = frozenset({Scope.READ, Scope.WRITE, Scope.URL})
ALL_SCOPES = frozenset(Scope)


@dataclass(frozen=True)
class Grant:
    project_id: str
    scopes: frozenset[Scope]
    operator: bool = False
    expires_at: datetime | None = None
    parent_id: str | None = None
    root_id: str | None = None


def decide_grant(
    caller: Caller,
    *,
    scopes: Collection[Scope] | None = None,
    expires_in_seconds: int | None = None,
    child: bool = False,
    operator: bool = False,
) -> Grant:
    if operator:
        caller.require_operator()
        if child:
            raise INVALID_REQUEST("A child key cannot be an operator's key.", param="operator")
        if scopes is not None and set(scopes) != ALL_SCOPES:
            raise INVALID_REQUEST("An operator's key has every scope. Leave out scopes.", param="scopes")
    if not child and (caller.root_id or not caller.can(Scope.ADMIN)):
        holder = "A child key" if caller.root_id else "A key without the admin scope"
        raise FORBIDDEN(f'{holder} can make only child keys ("child": true).')
    return Grant(
        project_id=caller.project_id,
        scopes=ALL_SCOPES if operator else _scopes(caller, scopes),
        operator=operator,
        expires_at=_expiry(caller, expires_in_seconds, child),
        parent_id=caller.key_id if child else None,
        root_id=(caller.root_id or caller.key_id) if child else None,
    )


def _scopes(caller: Caller, asked: Collection[Scope] | None) -> frozenset[Scope]:
    scopes = DEFAULT_SCOPES & caller.scopes if asked is None else frozenset(asked)
    if not scopes:
        raise INVALID_REQUEST("scopes: name at least one of read, write, url and admin.", param="scopes")
    if beyond := scopes - caller.scopes:
        names = ", ".join(sorted(beyond))
        raise FORBIDDEN(f"This key cannot give a scope that it lacks: {names}.", param="scopes")
    return scopes


def _expiry(caller: Caller, seconds: int | None, child: bool) -> datetime | None:
    if seconds is None and not child:
        return caller.expires_at
    asked = now() + timedelta(seconds=seconds or DAY)
    if caller.expires_at is None or asked <= caller.expires_at:
        return asked
    if child:
        return caller.expires_at
    message = (
        f"This key expires at {caller.expires_at:%Y-%m-%d %H:%M:%S} UTC and cannot make one that outlives it."
    )
    raise FORBIDDEN(message, param="expires_in_seconds")
