"""One-time links. Whoever opens one chooses a password: as a new member, or as the member that it names."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Row, delete, func, insert, select
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.accounts.audit import Audit
from tabyard.accounts.callers import Caller
from tabyard.accounts.keys import digest
from tabyard.accounts.passwords import Passwords
from tabyard.accounts.roles import Member, Role, checked_email
from tabyard.accounts.sign_ins import SignIns, new_token
from tabyard.core.errors import CONFLICT, INVALID_LINK, NOT_FOUND
from tabyard.core.ids import new_id, now
from tabyard.store.database import Database
from tabyard.store.tables.accounts import organisations
from tabyard.store.tables.members import invitations, members

_MAX_PENDING = 200
_INVITATION_TIME = timedelta(days=7)
_SHORT_TIME = timedelta(days=1)
"""For a link that names nobody, or that replaces a password."""
_SPENT = "This link has been used, has expired or was withdrawn. Ask an owner for a new one."
_SAME_PERSON = (members.c.organisation_id == invitations.c.organisation_id) & (
    members.c.email == invitations.c.email
)
_INVITATIONS = (
    select(invitations, organisations.c.name.label("organisation"), members.c.id.label("member_id"))
    .select_from(invitations.join(organisations).outerjoin(members, _SAME_PERSON))
    .order_by(invitations.c.expires_at)
)


@dataclass(frozen=True)
class Invitation:
    id: str
    organisation_id: str
    organisation: str
    email: str | None
    """None lets whoever has the link give an address."""
    role: Role
    made_by: str
    expires_at: datetime
    member_id: str | None
    """The member whose password it replaces."""


def join_path(token: str) -> str:
    return f"/dashboard/join/{token}"


class Invitations:
    def __init__(self, database: Database, passwords: Passwords, sign_ins: SignIns, audit: Audit) -> None:
        self._database = database
        self._passwords = passwords
        self._sign_ins = sign_ins
        self._audit = audit

    async def first(self) -> str:
        """The token that makes the first owner of a new installation's one organisation."""
        (only,) = await self._database.rows(select(organisations.c.id))
        return (await self._issue(only.id, "server", None, Role.OWNER))[1]

    async def from_owner(self, owner: Member, email: str, role: Role) -> tuple[Invitation, str]:
        owner.require_owner()
        return await self._issue(owner.organisation_id, owner.email, checked_email(email), role)

    async def from_operator(
        self, caller: Caller, organisation_id: str, email: str | None, role: Role
    ) -> tuple[Invitation, str]:
        caller.require_operator()
        email = None if email is None else checked_email(email)
        return await self._issue(organisation_id, caller.key_id, email, role)

    async def pending(self, organisation_id: str) -> list[Invitation]:
        wanted = (invitations.c.organisation_id == organisation_id, invitations.c.expires_at > now())
        return [_invitation(row) for row in await self._database.rows(_INVITATIONS.where(*wanted))]

    async def withdraw(self, owner: Member, invitation_id: str) -> None:
        owner.require_owner()
        own = (invitations.c.id == invitation_id, invitations.c.organisation_id == owner.organisation_id)
        async with self._database.transaction() as transaction:
            row = (await transaction.execute(delete(invitations).where(*own).returning(invitations))).first()
        if row is None:
            raise NOT_FOUND("That link has already been used or withdrawn.")
        await self._audit.add(
            owner.organisation_id, owner.email, "invitation.withdrawn", row.email or "anyone"
        )

    async def find(self, token: str) -> Invitation:
        """Looking spends nothing, since chat programs fetch the links that people paste."""
        async with self._database.snapshot() as connection:
            return await _find(connection, token)

    async def accept(self, token: str, email: str, password: str) -> str:
        """Spends the link, and returns a sign-in's token."""
        email = (await self.find(token)).email or checked_email(email)
        hashed = await self._passwords.hash(password)
        async with self._database.transaction() as transaction:
            invitation = await _find(transaction, token)
            spent = await transaction.execute(delete(invitations).where(invitations.c.id == invitation.id))
            if not spent.rowcount:
                raise INVALID_LINK(_SPENT)
            member_id = invitation.member_id or await _add_member(transaction, invitation, email, hashed)
            signed_in = await self._sign_ins.begin_afresh(transaction, member_id, hashed)
        action = "member.password_reset" if invitation.member_id else "member.joined"
        await self._audit.add(invitation.organisation_id, email, action, f"{email} ({invitation.role})")
        return signed_in

    async def sweep(self) -> None:
        async with self._database.transaction() as transaction:
            await transaction.execute(delete(invitations).where(invitations.c.expires_at <= now()))

    async def _issue(
        self, organisation_id: str, actor: str, email: str | None, role: Role
    ) -> tuple[Invitation, str]:
        """It replaces any earlier link for the address. Someone who is a member keeps their role."""
        token, here = new_token(), invitations.c.organisation_id == organisation_id
        async with self._database.transaction() as transaction:
            await transaction.execute(delete(invitations).where(here, invitations.c.email == email))
            if (await transaction.scalar(select(func.count()).where(here)) or 0) >= _MAX_PENDING:
                raise CONFLICT(f"An organisation may have {_MAX_PENDING} unused links. Withdraw some first.")
            held = await _role_of(transaction, organisation_id, email)
            await transaction.execute(
                insert(invitations).values(
                    id=new_id("inv"),
                    digest=digest(token),
                    organisation_id=organisation_id,
                    email=email,
                    role=held or role,
                    made_by=actor,
                    expires_at=now() + (_SHORT_TIME if held or not email else _INVITATION_TIME),
                )
            )
            made = await _find(transaction, token)
        action = "member.reset_link_made" if held else "member.invited"
        await self._audit.add(organisation_id, actor, action, f"{email or 'anyone'} ({made.role})")
        return made, token


async def _find(connection: AsyncConnection, token: str) -> Invitation:
    good = (invitations.c.digest == digest(token), invitations.c.expires_at > now())
    if row := (await connection.execute(_INVITATIONS.where(*good))).first():
        return _invitation(row)
    raise INVALID_LINK(_SPENT)


async def _role_of(transaction: AsyncConnection, organisation_id: str, email: str | None) -> str | None:
    same = (members.c.organisation_id == organisation_id, members.c.email == email)
    role: str | None = await transaction.scalar(select(members.c.role).where(*same))
    return role


async def _add_member(transaction: AsyncConnection, invitation: Invitation, email: str, hashed: str) -> str:
    if await _role_of(transaction, invitation.organisation_id, email):
        raise CONFLICT(f"{email} is already a member. Sign in instead.", param="email")
    member_id = new_id("mem")
    await transaction.execute(
        insert(members).values(
            id=member_id,
            organisation_id=invitation.organisation_id,
            email=email,
            role=invitation.role,
            password_hash=hashed,
            created_at=now(),
        )
    )
    # Another invitation to this address would now be a way to replace its password.
    others = (invitations.c.organisation_id == invitation.organisation_id, invitations.c.email == email)
    await transaction.execute(delete(invitations).where(*others))
    return member_id


def _invitation(row: Row[Any]) -> Invitation:
    columns = row._asdict()
    del columns["digest"]
    columns["role"] = Role(row.role)
    return Invitation(**columns)
