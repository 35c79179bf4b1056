"""Routes that create, list and revoke API keys."""

from dataclasses import dataclass, replace
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field, StringConstraints

from tabyard.accounts.callers import Scope
from tabyard.accounts.grants import decide_grant
from tabyard.accounts.keys import Key
from tabyard.api.auth import Admin, AnyKey
from tabyard.api.bodies import Body
from tabyard.api.services import Served
from tabyard.core.fields import OneLine
from tabyard.core.settings import DAY

router = APIRouter(prefix="/v1", tags=["Accounts"])


class NewKey(Body):
    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100), OneLine]
    scopes: list[Scope] | None = Field(None, max_length=16)
    """By default, those of read, write and url that the asking key has. `execute` means `write`."""
    expires_in_seconds: int | None = Field(None, ge=1, le=3650 * DAY)
    """By default a child key lasts a day, and any other as long as the asking key."""
    child: bool = False
    """Make a key that dies with the asking key and shares its rate limit. Any key may."""
    operator: bool = False
    """Make another operator's key. Only an operator may."""


@dataclass(frozen=True)
class KeyWithSecret(Key):
    key: str


@dataclass(frozen=True)
class RevokedKey(Key):
    also_revoked: list[str]
    """The IDs of the keys that it made and that were revoked with it, without child keys."""
    keys_left: list[str]
    """The IDs of those that still work."""
    warnings: list[str]
    """What the revocation left working."""


class KeyList(BaseModel):
    data: list[Key]


@router.get("/me")
async def describe_own_key(caller: AnyKey, services: Served) -> Key:
    """The caller's key and scopes, and the project that the request acts in."""
    key = await services.accounts.keys.own(caller)
    return replace(key, project_id=caller.project_id, project=caller.project_name)


@router.get("/admin/keys")
async def list_keys(caller: Admin, services: Served) -> KeyList:
    """The project's keys, without child keys that have ended."""
    return KeyList(data=await services.accounts.keys.of_project(caller))


@router.post("/admin/keys", status_code=201)
async def create_key(body: NewKey, caller: AnyKey, services: Served) -> KeyWithSecret:
    """All but a child key need the `admin` scope. The answer's `key` is shown this once."""
    grant = decide_grant(
        caller,
        scopes=body.scopes,
        expires_in_seconds=body.expires_in_seconds,
        child=body.child,
        operator=body.operator,
    )
    key, secret = await services.accounts.keys.create(caller, body.name, grant)
    return KeyWithSecret(**vars(key), key=secret)


@router.delete("/admin/keys/{key_id}")
async def revoke_key(
    key_id: str,
    caller: AnyKey,
    services: Served,
    withdraw_links: Annotated[
        bool, Query(description="Also end every link that the keys were given, and those links' connections.")
    ] = False,
    revoke_created_keys: Annotated[
        bool, Query(description="Also revoke the keys that it made, and theirs, but not the asking key.")
    ] = False,
) -> RevokedKey:
    """The key and its child keys stop at once. All but one's own child key need the `admin` scope."""
    done = await services.accounts.revocations.revoke(
        caller, key_id, withdraw_links=withdraw_links, created_keys=revoke_created_keys
    )
    warnings = done.warnings(
        "To end them, revoke it again with withdraw_links=true.",
        "" if revoke_created_keys else "To end them, revoke it again with revoke_created_keys=true.",
    )
    left = [key.id for key in done.keys_left]
    return RevokedKey(**vars(done.key), also_revoked=done.also_revoked, keys_left=left, warnings=warnings)
