"""Keys, members and the audit log."""

from typing import Annotated

from fastapi import Query, Response

from tabyard.accounts.grants import decide_grant
from tabyard.accounts.invitations import join_path
from tabyard.accounts.roles import Role
from tabyard.api.admin.keys import NewKey
from tabyard.api.bodies import Body
from tabyard.console.formats import relative
from tabyard.console.guard import project_router
from tabyard.console.visits import AtAdminDesk, AtDesk
from tabyard.core.ids import now

router = project_router()
_AUDIT_PAGE = 50


class RoleChoice(Body):
    role: Role


class NewMember(RoleChoice):
    email: str


@router.get("/keys")
async def list_keys(desk: AtAdminDesk) -> Response:
    keys = await desk.services.accounts.keys.of_project(desk.caller)
    ordinary = [key for key in reversed(keys) if key.parent_id is None]
    ordinary.sort(key=lambda key: key.revoked_at is not None)
    return await desk.page("keys.html", "keys", keys=ordinary, children=len(keys) - len(ordinary), now=now())


@router.post("/keys")
async def create_key(desk: AtAdminDesk) -> Response:
    asked = desk.visit.read(NewKey, scopes=desk.visit.form.getlist("scopes"))
    grant = decide_grant(desk.caller, scopes=asked.scopes, expires_in_seconds=asked.expires_in_seconds)
    key, secret = await desk.services.accounts.keys.create(desk.caller, asked.name, grant)
    advice = "Copy it now. It is stored only as a digest, so it cannot be shown again."
    return await desk.reveal(secret, label=f"The key {key.name}", advice=advice, back="keys")


@router.post("/keys/{key_id}/revoke")
async def revoke_key(key_id: str, desk: AtAdminDesk) -> Response:
    await desk.services.accounts.keys.revoke(desk.caller, key_id)
    return desk.go("keys", "The key is revoked.")


@router.get("/members")
async def list_members(desk: AtDesk) -> Response:
    members, organisation_id = desk.services.members, desk.member.organisation_id
    return await desk.page(
        "members.html",
        "members",
        members=await members.of_organisation(organisation_id),
        invitations=await members.invitations.pending(organisation_id) if desk.member.is_owner else [],
    )


@router.post("/invitations")
async def invite(desk: AtDesk) -> Response:
    asked = desk.visit.read(NewMember)
    made, token = await desk.services.members.invitations.from_owner(desk.member, asked.email, asked.role)
    return await desk.reveal(
        desk.visit.urls.http(join_path(token)),
        label=f"{'Password' if made.member_id else 'Invitation'} link for {made.email}",
        advice=f"Send it to them yourself. It works once, and expires {relative(made.expires_at)}.",
        back="members",
    )


@router.post("/invitations/{invitation_id}/withdraw")
async def withdraw_invitation(invitation_id: str, desk: AtDesk) -> Response:
    await desk.services.members.invitations.withdraw(desk.member, invitation_id)
    return desk.go("members", "The link no longer works.")


@router.post("/members/{member_id}/role")
async def change_role(member_id: str, desk: AtDesk) -> Response:
    role = desk.visit.read(RoleChoice).role
    member = await desk.services.members.set_role(desk.member, member_id, role)
    return desk.go("members", f"{member.email} now has the {role} role.")


@router.post("/members/{member_id}/remove")
async def remove_member(member_id: str, desk: AtDesk) -> Response:
    member = await desk.services.members.remove(desk.member, member_id)
    return desk.go("members", f"{member.email} is no longer a member.")


@router.get("/audit")
async def audit_log(
    desk: AtAdminDesk, before: Annotated[int | None, Query(ge=1, lt=2**31)] = None
) -> Response:
    accounts, organisation_id = desk.services.accounts, desk.member.organisation_id
    found = await accounts.audit.page(organisation_id, before, _AUDIT_PAGE + 1)
    entries = found[:_AUDIT_PAGE]
    projects = await desk.services.members.projects(desk.member)
    return await desk.page(
        "audit.html",
        "audit",
        entries=entries,
        before=before,
        older=entries[-1].id if len(found) > _AUDIT_PAGE else None,
        key_names=await accounts.keys.names(organisation_id, {entry.actor for entry in entries}),
        project_names={project_id: name for name, project_id in projects.items()},
    )
