"""Logins that an agent can type without seeing them."""

from fastapi import Response
from pydantic import Field

from tabyard.api.bodies import Body
from tabyard.console.guard import project_router
from tabyard.console.visits import AtDesk
from tabyard.credentials.model import DEFAULT_NAMESPACE

router = project_router()


class NewCredential(Body):
    origin: str
    username: str = Field("", repr=False)
    password: str = Field(repr=False)
    totp_secret: str | None = Field(None, repr=False)
    label: str | None = None
    namespace: str = DEFAULT_NAMESPACE


class CredentialChanges(Body):
    """The form shows the label and the username, so emptying one removes it. An empty secret is kept."""

    label: str = ""
    username: str = Field("", repr=False)
    password: str | None = Field(None, repr=False)
    totp_secret: str | None = Field(None, repr=False)
    remove_totp: bool = False


@router.get("/credentials")
async def list_credentials(desk: AtDesk) -> Response:
    return await desk.page(
        "credentials.html",
        "credentials",
        credentials=await desk.services.credentials.of_project(desk.caller),
        profiles=await desk.services.profiles.of_project(desk.caller),
        default_namespace=DEFAULT_NAMESPACE,
    )


@router.post("/credentials")
async def create_credential(desk: AtDesk) -> Response:
    await desk.services.credentials.create(desk.caller, **desk.visit.read(NewCredential).model_dump())
    return desk.go("credentials", "The credential is stored.")


@router.post("/credentials/{credential_id}/edit")
async def edit_credential(credential_id: str, desk: AtDesk) -> Response:
    changes = desk.visit.read(CredentialChanges).model_dump()
    if changes.pop("remove_totp"):
        changes["totp_secret"] = ""
    await desk.services.credentials.update(desk.caller, credential_id, **changes)
    return desk.go("credentials", "The credential is changed.")


@router.post("/credentials/{credential_id}/delete")
async def delete_credential(credential_id: str, desk: AtDesk) -> Response:
    await desk.services.credentials.delete(desk.caller, credential_id)
    return desk.go("credentials", "The credential is deleted.")
