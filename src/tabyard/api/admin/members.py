"""Routes with which the operator manages an organisation's members and makes invitation links."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Depends, Query
from pydantic import BaseModel, Field

from tabyard.accounts.invitations import Invitation, join_path
from tabyard.accounts.members import MemberChange
from tabyard.accounts.roles import Manager, Member, Role
from tabyard.api.auth import Operator
from tabyard.api.bodies import Body
from tabyard.api.services import Served
from tabyard.api.urls import PublicUrls, Urls

router = APIRouter(prefix="/v1/admin", tags=["Accounts"])


class MemberList(BaseModel):
    data: list[Member]


class NewInvitation(Body):
    email: str | None = Field(None, max_length=254)
    """By default, whoever opens the link gives an address. A member's link replaces their password."""
    role: Role = Role.OWNER
    """Someone who is already a member keeps their role. For someone who was removed, it must be given."""
    organisation: str | None = Field(None, max_length=100)
    """A name or an ID. By default, the caller's."""


class RoleChoice(Body):
    role: Role


class Reset(Body):
    revoke_password: bool = False
    """End the old password, with its sign-ins and links, now and not when the link is used."""


class InvitationLink(BaseModel):
    url: str
    organisation: str
    email: str | None
    role: Role
    resets_password: bool
    expires_at: datetime


async def _manager(member_id: str, caller: Operator, services: Served) -> Manager:
    return Manager.operator(caller, await services.members.organisation_of(member_id))


Managing = Annotated[Manager, Depends(_manager)]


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
    role = body.role if "role" in body.model_fields_set else None
    made = await services.members.invitations.invite(Manager.operator(caller, found.id), body.email, role)
    return _link(urls, *made)


@router.patch("/members/{member_id}")
async def change_member(
    member_id: str, body: RoleChoice, manager: Managing, services: Served
) -> MemberChange:
    """A lower role ends the member's sign-ins, open views and links."""
    return await services.members.set_role(manager, member_id, body.role)


@router.delete("/members/{member_id}")
async def remove_member(
    member_id: str,
    caller: Operator,
    manager: Managing,
    services: Served,
    revoke_created_keys: Annotated[
        bool, Query(description="Also revoke the keys that they made, and withdraw those keys' links.")
    ] = False,
) -> MemberChange:
    """The member's sign-ins, open views and links end."""
    return await services.members.remove(
        manager, member_id, revoke_keys_as=caller if revoke_created_keys else None
    )


@router.post("/members/{member_id}/reset", status_code=201)
async def reset_password(
    member_id: str, manager: Managing, services: Served, urls: Urls, body: Reset | None = None
) -> InvitationLink:
    """A one-time link, on which the member chooses a new password. It is shown this once."""
    revoke = bool(body and body.revoke_password)
    return _link(urls, *await services.members.invitations.reset(manager, member_id, revoke_password=revoke))


def _link(urls: PublicUrls, made: Invitation, token: str) -> InvitationLink:
    return InvitationLink(
        url=urls.http(join_path(token)),
        organisation=made.organisation,
        email=made.email,
        role=made.role,
        resets_password=made.member_id is not None,
        expires_at=made.expires_at,
    )
