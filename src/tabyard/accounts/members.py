"""The people of an organisation, who act in its projects through the dashboard."""

from sqlalchemy import delete, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.accounts.callers import Caller
from tabyard.accounts.invitations import Invitations
from tabyard.accounts.passwords import Passwords
from tabyard.accounts.roles import MEMBERS, Member, Role
from tabyard.accounts.service import Accounts
from tabyard.accounts.sign_ins import SignIns
from tabyard.core.errors import CONFLICT, NOT_FOUND
from tabyard.core.settings import Settings
from tabyard.store.database import Database
from tabyard.store.keyring import Keyring
from tabyard.store.tables.accounts import organisations, projects
from tabyard.store.tables.members import invitations, members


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

    async def projects(self, member: Member) -> dict[str, str]:
        """The IDs of the projects that a member may act in, by name, oldest first."""
        query = select(projects).where(projects.c.organisation_id == member.organisation_id)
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
        )

    async def set_role(self, owner: Member, member_id: str, role: Role) -> Member:
        async with self._database.transaction() as transaction:
            member = await _give_up_role(transaction, owner, member_id, stays_owner=role is Role.OWNER)
            await transaction.execute(update(members).where(members.c.id == member_id).values(role=role))
        change = f"{member.email} ({member.role} to {role})"
        await self._accounts.audit.add(owner.organisation_id, owner.email, "member.role_changed", change)
        return member

    async def remove(self, owner: Member, member_id: str) -> Member:
        """Their sign-ins end with them."""
        async with self._database.transaction() as transaction:
            member = await _give_up_role(transaction, owner, member_id, stays_owner=False)
            await transaction.execute(delete(members).where(members.c.id == member_id))
        await self._accounts.audit.add(owner.organisation_id, owner.email, "member.removed", member.email)
        return member

    async def sweep(self) -> None:
        await self._passwords.sweep()
        await self.sign_ins.sweep()
        await self.invitations.sweep()


async def _give_up_role(
    transaction: AsyncConnection, owner: Member, member_id: str, *, stays_owner: bool
) -> Member:
    """Checks that the change may be made, and withdraws the links that would undo it."""
    owner.require_owner()
    query = MEMBERS.where(members.c.organisation_id == owner.organisation_id).with_for_update(of=members)
    everyone = {row.id: Member.of(row) for row in await transaction.execute(query)}
    if (member := everyone.pop(member_id, None)) is None:
        raise NOT_FOUND("Your organisation has no such member.")
    if not stays_owner and not any(other.is_owner for other in everyone.values()):
        raise CONFLICT("An organisation needs an owner. Make someone else an owner first.")
    if not (stays_owner and member.is_owner):
        theirs = (invitations.c.email == member.email) | (invitations.c.made_by == member.email)
        await transaction.execute(
            delete(invitations).where(invitations.c.organisation_id == owner.organisation_id, theirs)
        )
    return member
