"""Defines a member of an organisation, and what each role may do."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import Row, select
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.accounts.callers import FORBIDDEN, Caller, Scope
from tabyard.accounts.grants import ALL_SCOPES, DEFAULT_SCOPES
from tabyard.core.errors import INVALID_REQUEST, NOT_FOUND
from tabyard.store.tables.accounts import organisations
from tabyard.store.tables.members import members

MEMBERS = select(members, organisations.c.name.label("organisation")).join(organisations)
_EMAIL = re.compile(r"[^\s@]{1,64}@[^\s@]{1,189}")


class Role(StrEnum):
    OWNER = "owner"
    ADMIN = "admin"
    MEMBER = "member"

    @property
    def scopes(self) -> frozenset[Scope]:
        return DEFAULT_SCOPES if self is Role.MEMBER else ALL_SCOPES

    def is_below(self, other: "Role") -> bool:
        return list(Role).index(self) > list(Role).index(other)


@dataclass(frozen=True)
class Member:
    id: str
    organisation_id: str
    organisation: str
    email: str
    role: Role
    created_at: datetime
    signed_in_at: datetime | None
    link_holder: str = field(metadata={"exclude": True})
    """What the links that they are given name. It changes when those are withdrawn."""

    @classmethod
    def of(cls, row: Row[Any]) -> "Member":
        columns = row._asdict()
        del columns["password_hash"]
        columns["link_holder"] = row.link_holder or row.id
        columns["role"] = Role(row.role)
        return cls(**columns)

    @property
    def is_owner(self) -> bool:
        return self.role is Role.OWNER

    @property
    def is_admin(self) -> bool:
        return self.role is not Role.MEMBER

    def require_owner(self) -> None:
        if not self.is_owner:
            raise FORBIDDEN("Only an owner may do this.")

    def require_admin(self) -> None:
        if not self.is_admin:
            raise FORBIDDEN("Only an owner or an admin may do this.")


@dataclass(frozen=True)
class Manager:
    """Someone who may manage an organisation's members: one of its owners, or the operator."""

    organisation_id: str
    actor: str

    @classmethod
    def owner(cls, member: Member) -> "Manager":
        member.require_owner()
        return cls(member.organisation_id, member.email)

    @classmethod
    def operator(cls, caller: Caller, organisation_id: str) -> "Manager":
        caller.require_operator()
        return cls(organisation_id, caller.key_id)


async def find_member(transaction: AsyncConnection, manager: Manager, member_id: str) -> Member:
    query = MEMBERS.where(members.c.organisation_id == manager.organisation_id, members.c.id == member_id)
    if row := (await transaction.execute(query)).first():
        return Member.of(row)
    raise NOT_FOUND("The organisation has no such member. They may have been removed.")


def checked_email(text: str) -> str:
    email = text.strip().lower()
    if not (_EMAIL.fullmatch(email) and email.isprintable()):
        raise INVALID_REQUEST("Give an email address, such as name@example.com.", param="email")
    return email
