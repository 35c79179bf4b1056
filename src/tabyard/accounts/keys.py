"""Making and listing keys. Only a key's digest is stored."""

import hashlib
import secrets
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Row, func, insert, select
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.accounts.audit import Audit
from tabyard.accounts.callers import UNAUTHORIZED, Caller, Scope
from tabyard.accounts.grants import Grant
from tabyard.accounts.key_use import KeyUse
from tabyard.core.errors import CONFLICT
from tabyard.core.ids import new_id, now
from tabyard.store.database import GLOBAL_LOCK, Database, upsert
from tabyard.store.tables.accounts import keys, projects

MAX_CHILDREN = 1000
_SHORTEST_HINTED = 24
_BUILT_IN = "key_dashboard_"
ISSUED = ~keys.c.id.startswith(_BUILT_IN, autoescape=True)

KEYS = select(keys, projects.c.name.label("project"), projects.c.organisation_id).join(projects)


@dataclass(frozen=True)
class Key:
    id: str
    name: str
    project_id: str
    project: str
    scopes: list[Scope]
    hint: str
    operator: bool
    parent_id: str | None
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None
    created_by: str | None
    """A key's ID, a member's email address or `server`. Null if that was not recorded."""
    last_used_at: datetime | None
    """By itself or by one of its child keys."""
    links_withdrawn_at: datetime | None


class Keys:
    def __init__(self, database: Database) -> None:
        self.use = KeyUse(database)
        self._database = database
        self._audit = Audit(database)

    async def built_in(self, project_id: str) -> str:
        """The ID of the key that members' work is put down to. No secret fits it, and no list shows it."""
        key_id = _BUILT_IN + project_id.partition("_")[2]
        if not await self._database.row(select(keys.c.id).where(keys.c.id == key_id)):
            unusable = {"digest": key_id, "hint": "", "scopes": [], "operator": False}
            values = {"id": key_id, "project_id": project_id, "name": "dashboard", "created_at": now()}
            async with self._database.transaction(lock=None) as transaction:
                await upsert(transaction, keys, values | unusable, hint="")
        return key_id

    async def names(self, organisation_id: str, key_ids: Collection[str]) -> dict[str, str]:
        """For people. A name that several keys have is followed by what tells this one apart."""
        if not key_ids:
            return {}
        own = KEYS.where(projects.c.organisation_id == organisation_id)
        rows = await self._database.rows(own.where(keys.c.id.in_(key_ids) | keys.c.parent_id.is_(None)))
        uses = Counter(row.name for row in rows)
        return {
            row.id: f"{row.name} ({row.hint or row.project})" if uses[row.name] > 1 else row.name
            for row in rows
            if row.id in key_ids
        }

    async def own(self, caller: Caller) -> Key:
        (row,) = await self._database.rows(KEYS.where(keys.c.id == caller.key_id))
        return self.described(row)

    async def of_project(self, caller: Caller) -> list[Key]:
        """Child keys come and go by the thousand, so only those that still work are listed."""
        caller.require(Scope.ADMIN)
        query = KEYS.where(keys.c.project_id == caller.project_id, keys.c.parent_id.is_(None) | working())
        query = query.where(ISSUED).order_by(keys.c.created_at, keys.c.id)
        return [self.described(row) for row in await self._database.rows(query)]

    async def made_by_members(self, organisation_id: str, emails: Collection[str]) -> list[Key]:
        """Those that still work, in all of the organisation's projects."""
        theirs = (projects.c.organisation_id == organisation_id, keys.c.created_by.in_(emails), working())
        rows = await self._database.rows(KEYS.where(*theirs).order_by(keys.c.created_at))
        return [self.described(row) for row in rows]

    async def create(self, caller: Caller, name: str, grant: Grant) -> tuple[Key, str]:
        """Returns the key and its secret, which cannot be had again."""
        secret = new_secret()
        async with self._database.transaction(lock=GLOBAL_LOCK) as transaction:
            # Asked again under the write lock, or a child made during a revocation would survive it.
            if not await count_working(transaction, keys.c.id == caller.key_id):
                raise UNAUTHORIZED("This key has been revoked or has expired.")
            siblings = keys.c.root_id == grant.root_id
            if grant.root_id and await count_working(transaction, siblings) >= MAX_CHILDREN:
                raise CONFLICT(f"A key may have {MAX_CHILDREN} working child keys. Revoke some first.")
            key_id = await add_key(transaction, name, secret, grant, caller.actor)
            made = (await transaction.execute(KEYS.where(keys.c.id == key_id))).one()
        if made.parent_id is None:  # Child keys would drown the log.
            await self.record(caller, "key.created", made)
        return self.described(made), secret

    async def record(self, caller: Caller, action: str, key: Row[Any]) -> None:
        """In the audit log of the key's organisation, not the caller's."""
        subject = f"{key.name} ({key.id})"
        await self._audit.add(key.organisation_id, caller.actor, action, subject, key.project_id)

    def described(self, row: Row[Any]) -> Key:
        values = {field.name: getattr(row, field.name) for field in fields(Key)}
        values["scopes"] = [Scope(scope) for scope in row.scopes]
        values["last_used_at"] = self.use.latest(row.id, row.last_used_at)
        return Key(**values)


def new_secret() -> str:
    return f"tby_{secrets.token_hex(24)}"


def digest(secret: str) -> str:
    """A fast hash will do, since a key is random and too long to guess."""
    return hashlib.sha256(secret.encode()).hexdigest()


async def add_key(transaction: AsyncConnection, name: str, secret: str, grant: Grant, maker: str) -> str:
    key_id = new_id("key")
    hint = f"…{secret[-4:]}" if len(secret) >= _SHORTEST_HINTED else "…"
    values = vars(grant) | {"scopes": [scope for scope in Scope if scope in grant.scopes]}
    values |= {"created_at": now(), "created_by": maker, "shares_links": False}
    await transaction.execute(
        insert(keys).values(id=key_id, name=name, digest=digest(secret), hint=hint, **values)
    )
    return key_id


def working() -> ColumnElement[bool]:
    return keys.c.revoked_at.is_(None) & (keys.c.expires_at.is_(None) | (keys.c.expires_at > now()))


async def count_working(transaction: AsyncConnection, condition: ColumnElement[bool]) -> int:
    return await transaction.scalar(select(func.count()).select_from(keys).where(condition, working())) or 0
