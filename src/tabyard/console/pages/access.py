"""The dashboard's pages for keys, members and the audit log."""

from typing import Annotated

from fastapi import Depends, Query, Response

from tabyard.accounts.grants import decide_grant
from tabyard.accounts.invitations import Invitation, join_path
from tabyard.accounts.keys import Key
from tabyard.accounts.members import MemberChange
from tabyard.accounts.roles import Manager
from tabyard.api.admin.keys import NewKey
from tabyard.api.admin.members import Reset, RoleChoice
from tabyard.api.bodies import Body
from tabyard.console.formats import relative
from tabyard.console.guard import project_router
from tabyard.console.requests import AdminInProject, InProject, ProjectRequest
from tabyard.core.ids import now

router = project_router()
_AUDIT_PAGE = 50


class NewMember(RoleChoice):
    email: str


class Removal(Body):
    revoke_created_keys: bool = False


class KeyRevocation(Removal):
    withdraw_links: bool = False


async def _owner(request: InProject) -> Manager:
    return Manager.owner(request.member)


Owner = Annotated[Manager, Depends(_owner)]


@router.get("/keys")
async def list_keys(request: AdminInProject) -> Response:
    keys = await request.services.accounts.keys.of_project(request.caller)
    ordinary = [key for key in reversed(keys) if key.parent_id is None]
    ordinary.sort(key=lambda key: key.revoked_at is not None)
    working = [
        key for key in ordinary if not (key.revoked_at or (key.expires_at and key.expires_at <= now()))
    ]
    shown = {each for key in ordinary for each in (key.id, key.created_by) if each}
    return await request.page(
        "keys.html",
        "keys",
        keys=ordinary,
        working={key.id for key in working},
        made=_working_by_maker(ordinary, working),
        names=await request.services.accounts.keys.names(request.member.organisation_id, shown),
        children=len(keys) - len(ordinary),
    )


@router.post("/keys")
async def create_key(request: AdminInProject) -> Response:
    asked = request.dashboard.read(NewKey, scopes=request.dashboard.form.getlist("scopes"))
    grant = decide_grant(request.caller, scopes=asked.scopes, expires_in_seconds=asked.expires_in_seconds)
    key, secret = await request.services.accounts.keys.create(request.caller, asked.name, grant)
    advice = "Copy it now. It is stored only as a digest, so it cannot be shown again."
    return await request.reveal(secret, label=f"The key {key.name}", advice=advice, back="keys")


@router.post("/keys/{key_id}/revoke")
async def revoke_key(key_id: str, request: AdminInProject) -> Response:
    asked = request.dashboard.read(KeyRevocation)
    done = await request.services.accounts.revocations.revoke(
        request.caller, key_id, withdraw_links=asked.withdraw_links, created_keys=asked.revoke_created_keys
    )
    said = [
        "The key is revoked, and its links are withdrawn." if asked.withdraw_links else "The key is revoked."
    ]
    if done.also_revoked:
        said.append(f"Keys revoked with it: {len(done.also_revoked)}.")
    return request.go("keys", " ".join(said + done.warnings()))


@router.get("/members")
async def list_members(request: InProject) -> Response:
    services, organisation_id, owns = (
        request.services,
        request.member.organisation_id,
        request.member.is_owner,
    )
    members = await services.members.of_organisation(organisation_id)
    emails = [each.email for each in members]
    keys = await services.accounts.keys.made_by_members(organisation_id, emails) if owns else []
    return await request.page(
        "members.html",
        "members",
        members=members,
        invitations=await services.members.invitations.pending(organisation_id) if owns else [],
        keys=keys,
        names=await services.accounts.keys.names(organisation_id, {key.id for key in keys}),
    )


@router.post("/invitations")
async def invite(request: InProject, manager: Owner) -> Response:
    asked = request.dashboard.read(NewMember)
    return await _reveal(
        request, *await request.services.members.invitations.invite(manager, asked.email, asked.role)
    )


@router.post("/invitations/{invitation_id}/withdraw")
async def withdraw_invitation(invitation_id: str, request: InProject, manager: Owner) -> Response:
    await request.services.members.invitations.withdraw(manager, invitation_id)
    return request.go("members", "The link no longer works.")


@router.post("/members/{member_id}/reset")
async def reset_password(member_id: str, request: InProject, manager: Owner) -> Response:
    revoke = request.dashboard.read(Reset).revoke_password
    made = await request.services.members.invitations.reset(manager, member_id, revoke_password=revoke)
    return await _reveal(request, *made)


@router.post("/members/{member_id}/role")
async def change_role(member_id: str, request: InProject, manager: Owner) -> Response:
    done = await request.services.members.set_role(
        manager, member_id, request.dashboard.read(RoleChoice).role
    )
    signed_out = ", and is signed out" if done.signed_out else ""
    return _tell(request, done, f"{done.member.email} now has the {done.member.role} role{signed_out}.")


@router.post("/members/{member_id}/remove")
async def remove_member(member_id: str, request: InProject, manager: Owner) -> Response:
    revoker = request.caller if request.dashboard.read(Removal).revoke_created_keys else None
    done = await request.services.members.remove(manager, member_id, revoke_keys_as=revoker)
    return _tell(request, done, f"{done.member.email} is no longer a member.")


@router.get("/audit")
async def audit_log(
    request: AdminInProject, before: Annotated[int | None, Query(ge=1, lt=2**31)] = None
) -> Response:
    accounts, organisation_id = request.services.accounts, request.member.organisation_id
    found = await accounts.audit.page(organisation_id, before, _AUDIT_PAGE + 1)
    entries = found[:_AUDIT_PAGE]
    projects = await request.services.members.projects(request.member)
    return await request.page(
        "audit.html",
        "audit",
        entries=entries,
        before=before,
        older=entries[-1].id if len(found) > _AUDIT_PAGE else None,
        key_names=await accounts.keys.names(organisation_id, {entry.actor for entry in entries}),
        project_names={project_id: name for name, project_id in projects.items()},
    )


def _working_by_maker(keys: list[Key], working: list[Key]) -> dict[str, list[str]]:
    """For each key, the IDs of the working keys that it made, itself or through others."""
    makers = {key.id: key.created_by for key in keys}
    made: dict[str, list[str]] = {key.id: [] for key in keys}
    for key in working:
        maker = key.created_by
        while maker in makers:
            made[maker].append(key.id)
            maker = makers[maker]
    return made


async def _reveal(request: ProjectRequest, made: Invitation, token: str) -> Response:
    return await request.reveal(
        request.dashboard.urls.http(join_path(token)),
        label=f"{'Password' if made.member_id else 'Invitation'} link for {made.email}",
        advice=f"Send it to them yourself. It works once, and expires {relative(made.expires_at)}.",
        back="members",
    )


def _tell(request: ProjectRequest, done: MemberChange, outcome: str) -> Response:
    for label, count in (("Keys revoked", done.keys_revoked), ("Their keys that still work", done.keys_left)):
        outcome += f" {label}: {len(count)}." if count else ""
    if done.invitations_withdrawn:
        outcome += f" The links that they made are withdrawn, for {', '.join(done.invitations_withdrawn)}."
    if done.signed_out and done.member.id == request.member.id:
        return request.dashboard.go(request.dashboard.url("sign-in"), outcome)
    return request.go("members", outcome)
