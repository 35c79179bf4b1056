"""The operator's way into any organisation's dashboard."""

from datetime import datetime

from fastapi import APIRouter
from pydantic import BaseModel, Field

from tabyard.accounts.invitations import join_path
from tabyard.accounts.roles import Member, Role
from tabyard.api.auth import Operator
from tabyard.api.bodies import Body
from tabyard.api.services import Served
from tabyard.api.urls import Urls

router = APIRouter(prefix="/v1/admin", tags=["Accounts"])


class MemberList(BaseModel):
    data: list[Member]


class NewInvitation(Body):
    email: str | None = Field(None, max_length=254)
    """By default, whoever opens the link gives an address. A member's link replaces their password."""
    role: Role = Role.OWNER
    """Someone who is already a member keeps their role."""
    organisation: str | None = Field(None, max_length=100)
    """A name or an ID. By default, the caller's."""


class InvitationLink(BaseModel):
    url: str
    organisation: str
    email: str | None
    role: Role
    resets_password: bool
    expires_at: datetime


@router.get("/members")
async def list_members(caller: Operator, services: Served, organisation: str | None = None) -> MemberList:
    """The people who can sign in to an organisation's dashboard."""
    found = await services.accounts.projects.organisation(caller, organisation)
    return MemberList(data=await services.members.of_organisation(found.id))


@router.post("/invitations", status_code=201)
async def create_invitation(
    body: NewInvitation, caller: Operator, services: Served, urls: Urls
) -> InvitationLink:
    """A one-time link, on which someone chooses a password for the dashboard. It is shown this once."""
    found = await services.accounts.projects.organisation(caller, body.organisation)
    made, token = await services.members.invitations.from_operator(caller, found.id, body.email, body.role)
    return InvitationLink(
        url=urls.http(join_path(token)),
        organisation=made.organisation,
        email=made.email,
        role=made.role,
        resets_password=made.member_id is not None,
        expires_at=made.expires_at,
    )
