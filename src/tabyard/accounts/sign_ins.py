"""Signs members in to the dashboard, and finds the member behind a cookie's token."""

import secrets
from datetime import timedelta

from sqlalchemy import delete, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.accounts.audit import Audit
from tabyard.accounts.keys import digest
from tabyard.accounts.passwords import Passwords
from tabyard.accounts.roles import MEMBERS, Member, checked_email
from tabyard.core.errors import INVALID_REQUEST
from tabyard.core.ids import new_id, now
from tabyard.core.settings import Settings
from tabyard.store.database import GLOBAL_LOCK, Database
from tabyard.store.keyring import Keyring
from tabyard.store.tables.members import members, sign_ins

_WRONG = "The email address or the password is wrong."


def new_token() -> str:
    return secrets.token_urlsafe(32)


async def sign_out_everywhere(transaction: AsyncConnection, member_id: str, **changes: object) -> None:
    """Ends a member's sign-ins and withdraws their links, while making `changes` to their row."""
    this = update(members).where(members.c.id == member_id)
    await transaction.execute(this.values(link_holder=new_id("mem"), **changes))
    await transaction.execute(delete(sign_ins).where(sign_ins.c.member_id == member_id))


class SignIns:
    def __init__(
        self, database: Database, keyring: Keyring, passwords: Passwords, audit: Audit, settings: Settings
    ) -> None:
        self._database = database
        self._keyring = keyring
        self._passwords = passwords
        self._audit = audit
        self._lifetime = timedelta(seconds=settings.sign_in_seconds)

    async def with_password(self, email: str, password: str, organisation: str | None = None) -> str:
        """Signs a member in, and answers the cookie's token.

        `organisation` is needed only where the address has the same password in several.
        """
        email = checked_email(email)
        query = MEMBERS.where(members.c.email == email)
        rows = await self._database.rows(query)
        fitting = await self._passwords.attempt(email, password, [row.password_hash for row in rows])
        found = [
            row for row in rows if row.password_hash in fitting and organisation in (None, row.organisation)
        ]
        if not found:
            raise INVALID_REQUEST(_WRONG)
        if len(found) > 1:
            names = ", ".join(sorted(row.organisation for row in found))
            raise INVALID_REQUEST(f"Say which organisation to open: {names}.", param="organisation")
        (row,) = found
        async with self._database.transaction(lock=GLOBAL_LOCK) as transaction:
            token = await self.begin(transaction, row.id, row.password_hash)
        await self._audit.add(row.organisation_id, email, "member.signed_in", email)
        return token

    async def begin(self, transaction: AsyncConnection, member_id: str, password_hash: str) -> str:
        """Refused if the member was removed, or the password changed, while it was being checked."""
        same = (members.c.id == member_id, members.c.password_hash == password_hash)
        if not (await transaction.execute(update(members).where(*same).values(signed_in_at=now()))).rowcount:
            raise INVALID_REQUEST(_WRONG)
        token = new_token()
        await transaction.execute(
            insert(sign_ins).values(
                digest=digest(token), member_id=member_id, expires_at=now() + self._lifetime
            )
        )
        return token

    async def begin_afresh(self, transaction: AsyncConnection, member_id: str, password_hash: str) -> str:
        """Sets a password, and ends every sign-in and link that the old one led to."""
        await sign_out_everywhere(transaction, member_id, password_hash=password_hash)
        return await self.begin(transaction, member_id, password_hash)

    async def member(self, token: str) -> Member | None:
        good = (sign_ins.c.digest == digest(token), sign_ins.c.expires_at > now())
        row = await self._database.row(
            MEMBERS.where(members.c.id.in_(select(sign_ins.c.member_id).where(*good)))
        )
        return Member.of(row) if row else None

    async def change_password(self, member: Member, current: str, new: str) -> str:
        hashed = await self._passwords.hash(new)
        rows = await self._database.rows(select(members).where(members.c.email == member.email))
        fitting = await self._passwords.attempt(member.email, current, [row.password_hash for row in rows])
        if not any(row.id == member.id and row.password_hash in fitting for row in rows):
            raise INVALID_REQUEST("The current password is wrong.", param="current")
        async with self._database.transaction(lock=GLOBAL_LOCK) as transaction:
            token = await self.begin_afresh(transaction, member.id, hashed)
        await self._audit.add(member.organisation_id, member.email, "member.password_changed", member.email)
        return token

    async def end(self, token: str) -> None:
        async with self._database.transaction(lock=GLOBAL_LOCK) as transaction:
            await transaction.execute(delete(sign_ins).where(sign_ins.c.digest == digest(token)))

    async def sign_out(self, token: str) -> None:
        member = await self.member(token)
        await self.end(token)
        if member:
            await self._audit.add(member.organisation_id, member.email, "member.signed_out", member.email)

    def form_token(self, token: str) -> str:
        """What a form must carry to show that it came from a page served to this cookie."""
        return self._keyring.sign("form", token)

    async def sweep(self) -> None:
        async with self._database.transaction(lock=GLOBAL_LOCK) as transaction:
            await transaction.execute(delete(sign_ins).where(sign_ins.c.expires_at <= now()))
