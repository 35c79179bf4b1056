"""The dashboard's pages for credentials, the logins that an agent can type without seeing them."""

from fastapi import Response
from pydantic import Field

from tabyard.api.bodies import Body
from tabyard.console.guard import project_router
from tabyard.console.requests import InProject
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
async def list_credentials(request: InProject) -> Response:
    return await request.page(
        "credentials.html",
        "credentials",
        credentials=await request.services.credentials.of_project(request.caller),
        profiles=await request.services.profiles.of_project(request.caller),
        default_namespace=DEFAULT_NAMESPACE,
    )


@router.post("/credentials")
async def create_credential(request: InProject) -> Response:
    await request.services.credentials.create(
        request.caller, **request.dashboard.read(NewCredential).model_dump()
    )
    return request.go("credentials", "The credential is stored.")


@router.post("/credentials/{credential_id}/edit")
async def edit_credential(credential_id: str, request: InProject) -> Response:
    changes = request.dashboard.read(CredentialChanges).model_dump()
    if changes.pop("remove_totp"):
        changes["totp_secret"] = ""
    await request.services.credentials.update(request.caller, credential_id, **changes)
    return request.go("credentials", "The credential is changed.")


@router.post("/credentials/{credential_id}/delete")
async def delete_credential(credential_id: str, request: InProject) -> Response:
    await request.services.credentials.delete(request.caller, credential_id)
    return request.go("credentials", "The credential is deleted.")
