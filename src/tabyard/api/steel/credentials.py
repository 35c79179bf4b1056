"""Routes that store credentials. Steel's calls name one by its origin and namespace, and ours by its ID."""

from datetime import datetime
from typing import Annotated, Literal, Self

from fastapi import APIRouter, Query
from pydantic import Field

from tabyard.accounts.callers import Caller
from tabyard.api.auth import Reader, Writer, check_project
from tabyard.api.bodies import CamelAnswer, CamelBody
from tabyard.api.services import Served, Services
from tabyard.credentials.model import DEFAULT_NAMESPACE, Credential, checked_origin

router = APIRouter(prefix="/v1/credentials", tags=["Credentials"])


class LoginValue(CamelBody):
    """Write-only."""

    username: str = Field("", repr=False)
    password: str = Field(repr=False)
    totp_secret: str | None = Field(None, repr=False)
    """In base32, or an `otpauth://` address."""


class LoginChanges(CamelBody):
    """Write-only. What is left out stays as it is."""

    username: str | None = Field(None, repr=False)
    password: str | None = Field(None, repr=False)
    totp_secret: str | None = Field(None, repr=False)
    """An empty one removes it."""


class CredentialPlace(CamelBody):
    origin: str
    """An exact http or https origin."""
    namespace: str = DEFAULT_NAMESPACE
    project_id: str | None = None


class NewCredential(CredentialPlace):
    value: LoginValue
    label: str | None = None


class CredentialChanges(CamelBody):
    value: LoginChanges = LoginChanges()
    label: str | None = None


class PlacedCredentialChanges(CredentialPlace, CredentialChanges):
    pass


class CredentialAnswer(CamelAnswer):
    id: str
    kind: Literal["login"] = "login"
    origin: str
    namespace: str
    label: str | None
    has_totp: bool
    created_at: datetime
    updated_at: datetime

    @classmethod
    def of(cls, credential: Credential) -> Self:
        return cls.model_validate(credential, from_attributes=True)


class CredentialList(CamelAnswer):
    credentials: list[CredentialAnswer]


class CredentialDeleted(CamelAnswer):
    id: str
    success: bool = True


@router.post("", status_code=201)
async def create_credential(body: NewCredential, caller: Writer, services: Served) -> CredentialAnswer:
    """Store a login. No route answers with any part of `value`."""
    check_project(caller, body.project_id)
    made = await services.credentials.create(
        caller, origin=body.origin, namespace=body.namespace, label=body.label, **body.value.model_dump()
    )
    return CredentialAnswer.of(made)


@router.get("")
async def list_credentials(
    caller: Reader,
    services: Served,
    namespace: Annotated[str | None, Query(description="By default, every namespace.")] = None,
    origin: str | None = None,
    project_id: Annotated[str | None, Query(alias="projectId")] = None,
) -> CredentialList:
    """The project's credentials, newest first."""
    check_project(caller, project_id)
    exact = checked_origin(origin) if origin else None
    return CredentialList(
        credentials=[
            CredentialAnswer.of(each)
            for each in await services.credentials.of_project(caller)
            if exact in (None, each.origin) and (namespace or None) in (None, each.namespace)
        ]
    )


@router.put("")
async def update_credential_by_origin(
    body: PlacedCredentialChanges, caller: Writer, services: Served
) -> CredentialAnswer:
    """Change the credential that this origin has in this namespace."""
    return await update_credential(await _id_at(body, caller, services), body, caller, services)


@router.delete("")
async def delete_credential_by_origin(
    body: CredentialPlace, caller: Writer, services: Served
) -> CredentialDeleted:
    """Delete the credential that this origin has in this namespace."""
    return await delete_credential(await _id_at(body, caller, services), caller, services)


@router.get("/{credential_id}")
async def get_credential(credential_id: str, caller: Reader, services: Served) -> CredentialAnswer:
    return CredentialAnswer.of(await services.credentials.get(caller, credential_id))


@router.patch("/{credential_id}")
async def update_credential(
    credential_id: str, body: CredentialChanges, caller: Writer, services: Served
) -> CredentialAnswer:
    """Change the fields that are sent, in running sessions too. The origin cannot change."""
    changes = body.value.model_dump()
    return CredentialAnswer.of(
        await services.credentials.update(caller, credential_id, label=body.label, **changes)
    )


@router.delete("/{credential_id}")
async def delete_credential(credential_id: str, caller: Writer, services: Served) -> CredentialDeleted:
    """Running sessions lose it, and profiles are unbound from it."""
    await services.credentials.delete(caller, credential_id)
    return CredentialDeleted(id=credential_id)


async def _id_at(place: CredentialPlace, caller: Caller, services: Services) -> str:
    check_project(caller, place.project_id)
    return (await services.credentials.at(caller, place.origin, place.namespace)).id
