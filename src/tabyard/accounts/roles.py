"""A member, and what each role may do."""

import re
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import Row, select

from tabyard.accounts.callers import FORBIDDEN, Scope
from tabyard.accounts.grants import ALL_SCOPES, DEFAULT_SCOPES
from tabyard.core.errors import INVALID_REQUEST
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


@dataclass(frozen=True)
class Member:
    id: str
    organisation_id: str
    organisation: str
    email: str
    role: Role
    created_at: datetime
    signed_in_at: datetime | None

    @classmethod
    def of(cls, row: Row[Any]) -> "Member":
        columns = row._asdict()
        del columns["password_hash"]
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


def checked_email(text: str) -> str:
    email = text.strip().lower()
    if not (_EMAIL.fullmatch(email) and email.isprintable()):
        raise INVALID_REQUEST("Give an email address, such as name@example.com.", param="email")
    return email
