"""Manages an organisation's members, the people who use its projects through the dashboard."""

from dataclasses import dataclass, field, replace

from sqlalchemy import ColumnElement, delete, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.accounts.callers import Caller
from tabyard.accounts.invitations import Invitations, withdraw_made_by
from tabyard.accounts.passwords import Passwords
from tabyard.accounts.projects import NOT_ERASED
from tabyard.accounts.roles import MEMBERS, Manager, Member, Role, find_member
from tabyard.accounts.service import Accounts
from tabyard.accounts.sign_ins import SignIns, sign_out_everywhere
from tabyard.core.errors import CONFLICT, NOT_FOUND
from tabyard.core.settings import Settings
from tabyard.store.database import GLOBAL_LOCK, Database
from tabyard.store.keyring import Keyring
from tabyard.store.tables.accounts import organisations, projects
from tabyard.store.tables.members import invitations, members


@dataclass(frozen=True)
class MemberChange:
    member: Member
    signed_out: bool
    """Their sign-ins, open views and links have ended."""
    invitations_withdrawn: list[str]
    """Whom the unused links that they made were for. Only an owner may make one."""
    keys_revoked: list[str] = field(default_factory=list)
    keys_left: list[str] = field(default_factory=list)
    """The IDs of the keys that a removed member made, and that still work."""


class Members:
    def __init__(self, database: Database, keyring: Keyring, accounts: Accounts, settings: Settings) -> None:
        self._database = database
        self._accounts = accounts
        self._passwords = Passwords(database, keyring)
        self.sign_ins = SignIns(database, keyring, self._passwords, accounts.audit, settings)
        self.invitations = Invitations(database, self._passwords, self.sign_ins, accounts.audit)

    async def is_new_installation(self) -> bool:
        return await self._database.row(select(organisations.c.id).limit(1)) is None

    async def of_organisation(self, organisation_id: str) -> list[Member]:
        query = MEMBERS.where(members.c.organisation_id == organisation_id).order_by(members.c.email)
        return [Member.of(row) for row in await self._database.rows(query)]

    async def organisation_of(self, member_id: str) -> str:
        if row := await self._database.row(select(members).where(members.c.id == member_id)):
            return str(row.organisation_id)
        raise NOT_FOUND("There is no such member. They may have been removed.")

    async def projects(self, member: Member) -> dict[str, str]:
        """The IDs of the projects that a member may act in, by name, oldest first."""
        query = select(projects).where(projects.c.organisation_id == member.organisation_id, NOT_ERASED)
        return {row.name: row.id for row in await self._database.rows(query.order_by(projects.c.created_at))}

    async def caller(self, member: Member, project_name: str) -> Caller:
        project_id = (await self.projects(member)).get(project_name)
        if project_id is None:
            raise NOT_FOUND("Your organisation has no such project.")
        return Caller(
            key_id=await self._accounts.keys.built_in(project_id),
            project_id=project_id,
            project_name=project_name,
            organisation_id=member.organisation_id,
            scopes=member.role.scopes,
            operator=False,
            member=member.email,
            link_holder=member.link_holder,
        )

    async def set_role(self, manager: Manager, member_id: str, role: Role) -> MemberChange:
        """A lower role ends their sign-ins and links, which the higher one may have led to."""
        async with self._database.transaction(lock=GLOBAL_LOCK) as transaction:
            member = await find_member(transaction, manager, member_id)
            withdrawn = [] if role is Role.OWNER else await _give_up_owning(transaction, member)
            await transaction.execute(update(members).where(members.c.id == member.id).values(role=role))
            await transaction.execute(update(invitations).where(_is_for(member)).values(role=role))
            if lowered := role.is_below(member.role):
                await sign_out_everywhere(transaction, member.id)
        if role is not member.role:
            await self._record(manager, "member.role_changed", f"{member.email} ({member.role} to {role})")
        await self.invitations.record_withdrawn(manager, withdrawn)
        return MemberChange(replace(member, role=role), lowered, withdrawn)

    async def remove(
        self, manager: Manager, member_id: str, *, revoke_keys_as: Caller | None = None
    ) -> MemberChange:
        """Their sign-ins and links end. So do the keys that they made, given a caller to revoke them."""
        async with self._database.transaction(lock=GLOBAL_LOCK) as transaction:
            member = await find_member(transaction, manager, member_id)
            withdrawn = await _give_up_owning(transaction, member)
            # Their link for a new password would now be an invitation.
            await transaction.execute(delete(invitations).where(_is_for(member)))
            await transaction.execute(delete(members).where(members.c.id == member.id))
        await self._record(manager, "member.removed", member.email)
        await self.invitations.record_withdrawn(manager, withdrawn)
        made = await self._accounts.keys.made_by_members(member.organisation_id, [member.email])
        if revoke_keys_as is None:
            return MemberChange(member, True, withdrawn, keys_left=[key.id for key in made])
        revoked = []
        for key in made:
            caller = replace(revoke_keys_as, project_id=key.project_id)
            done = await self._accounts.revocations.revoke(
                caller, key.id, withdraw_links=True, created_keys=True
            )
            revoked += [key.id, *done.also_revoked]
        return MemberChange(member, True, withdrawn, keys_revoked=revoked)

    async def sweep(self) -> None:
        await self._passwords.sweep()
        await self.sign_ins.sweep()
        await self.invitations.sweep()

    async def _record(self, manager: Manager, action: str, subject: str) -> None:
        await self._accounts.audit.add(manager.organisation_id, manager.actor, action, subject)


async def _give_up_owning(transaction: AsyncConnection, member: Member) -> list[str]:
    """Checks that another owner remains, and withdraws the links that only an owner may make."""
    if not member.is_owner:
        return []
    others = (members.c.organisation_id == member.organisation_id, members.c.id != member.id)
    if not await transaction.scalar(select(members.c.id).where(*others, members.c.role == Role.OWNER)):
        raise CONFLICT("An organisation needs an owner. Make someone else an owner first.")
    return await withdraw_made_by(transaction, member.organisation_id, member.email)


def _is_for(member: Member) -> ColumnElement[bool]:
    return (invitations.c.organisation_id == member.organisation_id) & (invitations.c.email == member.email)
