"""Making, listing and revoking keys. Only a key's digest is stored."""

import hashlib
import secrets
from collections.abc import Callable, Collection
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Row, func, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.accounts.audit import Audit
from tabyard.accounts.callers import FORBIDDEN, UNAUTHORIZED, Caller, Scope
from tabyard.accounts.grants import Grant
from tabyard.core.errors import CONFLICT, NOT_FOUND
from tabyard.core.ids import new_id, now
from tabyard.core.tasks import Tasks
from tabyard.store.database import Database, upsert
from tabyard.store.tables.accounts import keys, projects

MAX_CHILDREN = 1000
_SHORTEST_HINTED = 24
_BUILT_IN = "key_dashboard_"
_ISSUED = ~keys.c.id.startswith(_BUILT_IN, autoescape=True)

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


class Keys:
    def __init__(self, database: Database, on_revoked: Callable[[list[str]], None]) -> None:
        self._database = database
        self._on_revoked = on_revoked
        self._audit = Audit(database)
        self._tasks = Tasks()

    async def built_in(self, project_id: str) -> str:
        """The ID of the key that members' work is put down to. No secret fits it, and no list shows it."""
        key_id = _BUILT_IN + project_id.partition("_")[2]
        if not await self._database.row(select(keys.c.id).where(keys.c.id == key_id)):
            unusable = {"digest": key_id, "hint": "", "scopes": [], "operator": False}
            values = {"id": key_id, "project_id": project_id, "name": "dashboard", "created_at": now()}
            async with self._database.transaction() as transaction:
                await upsert(transaction, keys, values | unusable, hint="")
        return key_id

    async def names(self, organisation_id: str, key_ids: Collection[str]) -> dict[str, str]:
        query = KEYS.where(projects.c.organisation_id == organisation_id, keys.c.id.in_(key_ids))
        return {row.id: row.name for row in await self._database.rows(query)}

    async def own(self, caller: Caller) -> Key:
        (row,) = await self._database.rows(KEYS.where(keys.c.id == caller.key_id))
        return _key(row)

    async def of_project(self, caller: Caller) -> list[Key]:
        """Child keys come and go by the thousand, so only those that still work are listed."""
        caller.require(Scope.ADMIN)
        query = KEYS.where(keys.c.project_id == caller.project_id, keys.c.parent_id.is_(None) | _working())
        query = query.where(_ISSUED).order_by(keys.c.created_at, keys.c.id)
        return [_key(row) for row in await self._database.rows(query)]

    async def create(self, caller: Caller, name: str, grant: Grant) -> tuple[Key, str]:
        """Returns the key and its secret, which cannot be had again."""
        secret = new_secret()
        async with self._database.transaction() as transaction:
            # Asked again under the write lock, or a child made during a revocation would survive it.
            if not await _count(transaction, keys.c.id == caller.key_id):
                raise UNAUTHORIZED("This key has been revoked or has expired.")
            if grant.root_id and await _count(transaction, keys.c.root_id == grant.root_id) >= MAX_CHILDREN:
                raise CONFLICT(f"A key may have {MAX_CHILDREN} working child keys. Revoke some first.")
            key_id = await add_key(transaction, name, secret, grant)
            made = (await transaction.execute(KEYS.where(keys.c.id == key_id))).one()
        await self._record(caller, "key.created", made)
        return _key(made), secret

    async def revoke(self, caller: Caller, key_id: str) -> Key:
        """Revoke a key and its descendants. Doing so again changes nothing."""
        # A caller that hangs up must not leave a key revoked on disk but still remembered as good.
        return await self._tasks.finish(self._revoke(caller, key_id))

    async def _revoke(self, caller: Caller, key_id: str) -> Key:
        family = select(keys.c.id).where(keys.c.id == key_id).cte(recursive=True)
        family = family.union_all(select(keys.c.id).where(keys.c.parent_id == family.c.id))
        async with self._database.transaction() as transaction:
            target = (await transaction.execute(KEYS.where(keys.c.id == key_id, _ISSUED))).first()
            if target is None or not (caller.operator or target.project_id == caller.project_id):
                raise NOT_FOUND("There is no such key in this project.")
            _check_may_revoke(caller, target)
            lasting_operators = keys.c.operator & keys.c.expires_at.is_(None) & (keys.c.id != key_id)
            if target.operator and not await _count(transaction, lasting_operators):
                raise CONFLICT(
                    "This is the last operator's key that never expires. "
                    'Make another ("operator": true) before revoking it.'
                )
            revoked = await transaction.scalars(
                update(keys)
                .where(keys.c.id.in_(select(family.c.id)), keys.c.revoked_at.is_(None))
                .values(revoked_at=now())
                .returning(keys.c.id)
            )
            ended = list(revoked)
            key = _key((await transaction.execute(KEYS.where(keys.c.id == key_id))).one())
        self._on_revoked(ended)
        if ended:
            await self._record(caller, "key.revoked", target)
        return key

    async def _record(self, caller: Caller, action: str, key: Row[Any]) -> None:
        """In the log of the key's organisation, not the caller's. Child keys would drown it."""
        if key.parent_id is None:
            actor, subject = caller.member or caller.key_id, f"{key.name} ({key.id})"
            await self._audit.add(key.organisation_id, actor, action, subject, key.project_id)


def new_secret() -> str:
    return f"tby_{secrets.token_hex(24)}"


def digest(secret: str) -> str:
    """A fast hash will do, since a key is random and too long to guess."""
    return hashlib.sha256(secret.encode()).hexdigest()


async def add_key(transaction: AsyncConnection, name: str, secret: str, grant: Grant) -> str:
    key_id = new_id("key")
    hint = f"…{secret[-4:]}" if len(secret) >= _SHORTEST_HINTED else "…"
    values = vars(grant) | {"scopes": [scope for scope in Scope if scope in grant.scopes]}
    await transaction.execute(
        insert(keys).values(
            id=key_id, name=name, digest=digest(secret), hint=hint, created_at=now(), **values
        )
    )
    return key_id


def _check_may_revoke(caller: Caller, target: Row[Any]) -> None:
    if target.operator and not caller.operator:
        raise FORBIDDEN("Only an operator's key may revoke an operator's key.")
    own_child = target.parent_id and caller.key_id in (target.id, target.parent_id, target.root_id)
    if not own_child:
        caller.require(Scope.ADMIN)


def _working() -> ColumnElement[bool]:
    return keys.c.revoked_at.is_(None) & (keys.c.expires_at.is_(None) | (keys.c.expires_at > now()))


async def _count(transaction: AsyncConnection, condition: ColumnElement[bool]) -> int:
    """How many working keys meet the condition."""
    return await transaction.scalar(select(func.count()).select_from(keys).where(condition, _working())) or 0


def _key(row: Row[Any]) -> Key:
    values = {field.name: getattr(row, field.name) for field in fields(Key)}
    values["scopes"] = [Scope(scope) for scope in row.scopes]
    return Key(**values)
