"""Makes and accepts one-time links, with which a new or an existing member chooses a password."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Row, delete, func, insert, select
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.accounts.audit import SERVER, Audit
from tabyard.accounts.keys import digest
from tabyard.accounts.passwords import Passwords
from tabyard.accounts.roles import Manager, Role, checked_email, find_member
from tabyard.accounts.sign_ins import SignIns, new_token, sign_out_everywhere
from tabyard.core.errors import CONFLICT, INVALID_LINK, NOT_FOUND
from tabyard.core.ids import new_id, now
from tabyard.store.database import GLOBAL_LOCK, Database
from tabyard.store.tables.accounts import audit_log, organisations
from tabyard.store.tables.members import invitations, members

_MAX_PENDING = 200
_INVITATION_TIME = timedelta(days=7)
_SHORT_TIME = timedelta(days=1)
"""For a link that names nobody, or that replaces a password."""
_ANYONE = "anyone"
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
        return (await self.invite(Manager(only.id, SERVER), None, Role.OWNER))[1]

    async def invite(self, manager: Manager, email: str | None, role: Role | None) -> tuple[Invitation, str]:
        """For a member's address it is a reset. Without a role, it makes an owner."""
        email = None if email is None else checked_email(email)
        async with self._database.transaction(lock=GLOBAL_LOCK) as transaction:
            held = await _role_of(transaction, manager.organisation_id, email)
            # With no role, this is also how a forgotten password is asked for.
            if not (held or role) and email and await _was_removed(transaction, manager, email):
                raise CONFLICT(f"{email} was removed. To invite them again, give a role.", param="role")
            made, token = await _issue(transaction, manager, email, held, role or Role.OWNER)
        await self._record_made(manager, made)
        return made, token

    async def reset(
        self, manager: Manager, member_id: str, *, revoke_password: bool = False
    ) -> tuple[Invitation, str]:
        """A link for a new password. With `revoke_password` the old one, and all it led to, ends now."""
        unknown = await self._passwords.hash(new_token()) if revoke_password else None
        async with self._database.transaction(lock=GLOBAL_LOCK) as transaction:
            member = await find_member(transaction, manager, member_id)
            withdrawn = []
            if unknown:
                await sign_out_everywhere(transaction, member.id, password_hash=unknown)
                withdrawn = await withdraw_made_by(transaction, member.organisation_id, member.email)
            made, token = await _issue(transaction, manager, member.email, member.role, member.role)
        if unknown:
            await self._audit.add(
                member.organisation_id, manager.actor, "member.password_revoked", member.email
            )
        await self.record_withdrawn(manager, withdrawn)
        await self._record_made(manager, made)
        return made, token

    async def pending(self, organisation_id: str) -> list[Invitation]:
        wanted = (invitations.c.organisation_id == organisation_id, invitations.c.expires_at > now())
        return [_invitation(row) for row in await self._database.rows(_INVITATIONS.where(*wanted))]

    async def withdraw(self, manager: Manager, invitation_id: str) -> None:
        async with self._database.transaction(lock=GLOBAL_LOCK) as transaction:
            withdrawn = await _withdraw(
                transaction, manager.organisation_id, invitations.c.id == invitation_id
            )
        if not withdrawn:
            raise NOT_FOUND("That link has already been used or withdrawn.")
        await self.record_withdrawn(manager, withdrawn)

    async def record_withdrawn(self, manager: Manager, recipients: Iterable[str]) -> None:
        for recipient in recipients:
            await self._audit.add(manager.organisation_id, manager.actor, "invitation.withdrawn", recipient)

    async def find(self, token: str) -> Invitation:
        """Looking spends nothing, since chat programs fetch the links that people paste."""
        async with self._database.snapshot() as connection:
            return await _find(connection, token)

    async def accept(self, token: str, email: str, password: str) -> str:
        """Spends the link, and returns a sign-in's token."""
        email = (await self.find(token)).email or checked_email(email)
        hashed = await self._passwords.hash(password)
        async with self._database.transaction(lock=GLOBAL_LOCK) as transaction:
            invitation = await _find(transaction, token)
            spent = await transaction.execute(delete(invitations).where(invitations.c.id == invitation.id))
            if not spent.rowcount:
                raise INVALID_LINK(_SPENT)
            member_id = invitation.member_id or await _add_member(transaction, invitation, email, hashed)
            signed_in = await self._sign_ins.begin_afresh(transaction, member_id, hashed)
            # Whoever had the old password may have made them.
            withdrawn = await withdraw_made_by(transaction, invitation.organisation_id, email)
        await self.record_withdrawn(Manager(invitation.organisation_id, email), withdrawn)
        action = "member.password_reset" if invitation.member_id else "member.joined"
        await self._audit.add(invitation.organisation_id, email, action, f"{email} ({invitation.role})")
        return signed_in

    async def sweep(self) -> None:
        async with self._database.transaction(lock=GLOBAL_LOCK) as transaction:
            await transaction.execute(delete(invitations).where(invitations.c.expires_at <= now()))

    async def _record_made(self, manager: Manager, made: Invitation) -> None:
        action = "member.reset_link_made" if made.member_id else "member.invited"
        subject = f"{made.email or _ANYONE} ({made.role})"
        await self._audit.add(manager.organisation_id, manager.actor, action, subject)


async def withdraw_made_by(transaction: AsyncConnection, organisation_id: str, email: str) -> list[str]:
    """Withdraws the unused links that a member made, and answers whom they were for."""
    return await _withdraw(transaction, organisation_id, invitations.c.made_by == email)


async def _withdraw(
    transaction: AsyncConnection, organisation_id: str, which: ColumnElement[bool]
) -> list[str]:
    unused = (invitations.c.organisation_id == organisation_id, invitations.c.expires_at > now(), which)
    emails = await transaction.scalars(delete(invitations).where(*unused).returning(invitations.c.email))
    return sorted(email or _ANYONE for email in emails)


async def _issue(
    transaction: AsyncConnection, manager: Manager, email: str | None, held: str | None, role: Role
) -> tuple[Invitation, str]:
    """It replaces any earlier link for the address. Someone who is a member keeps the role `held`."""
    token, here = new_token(), invitations.c.organisation_id == manager.organisation_id
    await transaction.execute(delete(invitations).where(here, invitations.c.email == email))
    if (await transaction.scalar(select(func.count()).where(here)) or 0) >= _MAX_PENDING:
        raise CONFLICT(f"An organisation may have {_MAX_PENDING} unused links. Withdraw some first.")
    await transaction.execute(
        insert(invitations).values(
            id=new_id("inv"),
            digest=digest(token),
            organisation_id=manager.organisation_id,
            email=email,
            role=held or role,
            made_by=manager.actor,
            expires_at=now() + (_SHORT_TIME if held or not email else _INVITATION_TIME),
        )
    )
    return await _find(transaction, token), token


async def _was_removed(transaction: AsyncConnection, manager: Manager, email: str) -> bool:
    removal = {"organisation_id": manager.organisation_id, "action": "member.removed", "subject": email}
    return await transaction.scalar(select(audit_log.c.id).filter_by(**removal).limit(1)) is not None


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
