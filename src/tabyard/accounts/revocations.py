"""Revokes keys and, if asked, withdraws their links and revokes the keys that they made."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Row, Select, delete, func, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.accounts.callers import FORBIDDEN, Caller, Scope
from tabyard.accounts.keys import ISSUED, KEYS, Key, Keys, count_working, working
from tabyard.accounts.links import LinkHolders
from tabyard.core.errors import CONFLICT, NOT_FOUND
from tabyard.core.ids import now
from tabyard.core.states import State
from tabyard.core.tasks import Tasks
from tabyard.store.database import GLOBAL_LOCK, Database
from tabyard.store.tables.accounts import keys
from tabyard.store.tables.members import invitations
from tabyard.store.tables.sessions import sessions

_NAMES_SHOWN = 3


@dataclass(frozen=True)
class Revocation:
    key: Key
    also_revoked: list[str]
    """The IDs of the keys that it made and that were revoked with it, without child keys."""
    keys_left: list[Key]
    """Those that it made, itself or through others, and that still work."""
    at_providers: int
    """Running sessions whose live view is a provider's own, which cannot be withdrawn from here."""

    def warnings(self, for_links: str = "", for_keys: str = "") -> list[str]:
        """What it left. The arguments say how to take that too, in the words of whoever asks."""
        left = []
        if not self.key.links_withdrawn_at and {Scope.WRITE, Scope.URL}.intersection(self.key.scopes):
            left.append(f"Links that it was given still work, and so do their connections. {for_links}")
        if self.keys_left:
            names = ", ".join(key.name for key in self.keys_left[:_NAMES_SHOWN])
            more = f" and {rest} more" if (rest := len(self.keys_left[_NAMES_SHOWN:])) else ""
            left.append(f"Keys that it made still work: {names}{more}. {for_keys}")
        if self.at_providers:
            left.append(
                f"A provider's own live view cannot be withdrawn. Release the sessions at providers "
                f"({self.at_providers}) to end those."
            )
        return [each.strip() for each in left]


class Revocations:
    def __init__(
        self, database: Database, issued: Keys, holders: LinkHolders, on_revoked: Callable[[list[str]], None]
    ) -> None:
        self._database = database
        self._keys = issued
        self._holders = holders
        self._on_revoked = on_revoked
        self._replacers: list[Callable[[str | None], Awaitable[None]]] = []
        self._tasks = Tasks()

    def on_shared_links(self, replace: Callable[[str | None], Awaitable[None]]) -> None:
        """`replace` ends the links that name no holder, in one project or with None in all."""
        self._replacers.append(replace)

    async def revoke(
        self, caller: Caller, key_id: str, *, withdraw_links: bool = False, created_keys: bool = False
    ) -> Revocation:
        """Revokes a key and its child keys. A key that has ended can be revoked again, to take more."""
        # A caller that hangs up must not leave a key revoked on disk but still remembered as good.
        return await self._tasks.finish(self._revoke(caller, key_id, withdraw_links, created_keys))

    async def _revoke(self, caller: Caller, key_id: str, withdraw: bool, created: bool) -> Revocation:
        # Whoever replaces a key is often using one that it made.
        spared = keys.c.id != (caller.root_id or caller.key_id)
        family = keys.c.id.in_(_descendants(key_id, spared if created else None))
        async with self._database.transaction(lock=GLOBAL_LOCK) as transaction:
            target = await _target(transaction, caller, key_id)
            revoked = await _mark(transaction, family, "revoked_at")
            withdrawn = await _mark(transaction, family, "links_withdrawn_at") if withdraw else []
            ordinary = (keys.c.id == key_id) | keys.c.parent_id.is_(None)
            taken = (await transaction.execute(KEYS.where(family, ordinary))).all()
            if any(key.operator for key in taken):
                await _require_an_operator(transaction)
            if withdraw:
                theirs = invitations.c.made_by.in_([key.id for key in taken])
                await transaction.execute(delete(invitations).where(theirs))
            reach = None if target.operator else target.project_id
            revocation = Revocation(
                key=self._keys.described(next(key for key in taken if key.id == key_id)),
                also_revoked=sorted({key.id for key in taken}.intersection(revoked) - {key_id}),
                keys_left=list(map(self._keys.described, await _made_by(transaction, key_id))),
                at_providers=await _at_providers(transaction, reach) if withdraw else 0,
            )
        self._on_revoked(revoked)
        self._holders.announce(withdrawn)
        for key in taken:
            # A job's revocation of its own child key would drown the log.
            if key.id in revoked and not _is_own_child(caller, key):
                await self._keys.record(caller, "key.revoked", key)
            if key.id in withdrawn:
                await self._keys.record(caller, "key.links_withdrawn", key)
        # Also when it is repeated, in case this failed before.
        if withdraw and target.shares_links and Scope.URL in target.scopes:
            for replace in self._replacers:
                await replace(reach)
        return revocation


def _descendants(key_id: str, made: ColumnElement[bool] | None) -> Select[Any]:
    """The key and its child keys at any depth, and likewise the other keys that they made and `made` fits."""
    family = select(keys.c.id).where(keys.c.id == key_id).cte(recursive=True)
    follows = keys.c.parent_id == family.c.id
    if made is not None:
        follows |= (keys.c.created_by == family.c.id) & made
    return select(family.union_all(select(keys.c.id).where(follows)).c.id)


async def _target(transaction: AsyncConnection, caller: Caller, key_id: str) -> Row[Any]:
    target = (await transaction.execute(KEYS.where(keys.c.id == key_id, ISSUED))).first()
    if target is None or not (caller.operator or target.project_id == caller.project_id):
        raise NOT_FOUND("There is no such key in this project.")
    if target.operator and not caller.operator:
        raise FORBIDDEN("Only an operator's key may revoke an operator's key.")
    if not _is_own_child(caller, target):
        caller.require(Scope.ADMIN)
    return target


def _is_own_child(caller: Caller, key: Row[Any]) -> bool:
    return key.parent_id is not None and caller.key_id in (key.id, key.parent_id, key.root_id)


async def _mark(transaction: AsyncConnection, family: ColumnElement[bool], column: str) -> list[str]:
    """Sets a time where there is none yet, and answers the IDs of those keys."""
    unset = update(keys).where(family, keys.c[column].is_(None))
    return list(await transaction.scalars(unset.values({column: now()}).returning(keys.c.id)))


async def _require_an_operator(transaction: AsyncConnection) -> None:
    if not await count_working(transaction, keys.c.operator & keys.c.expires_at.is_(None)):
        raise CONFLICT(
            "This would revoke the last operator's key that never expires. "
            'Make another ("operator": true), and revoke with that one.'
        )


async def _made_by(transaction: AsyncConnection, key_id: str) -> list[Row[Any]]:
    ordinary = keys.c.parent_id.is_(None)
    query = KEYS.where(keys.c.id.in_(_descendants(key_id, ordinary)), ordinary, working())
    return list(await transaction.execute(query.order_by(keys.c.created_at)))


async def _at_providers(transaction: AsyncConnection, project_id: str | None) -> int:
    running = select(func.count()).where(
        sessions.c.provider_kind.is_not(None), sessions.c.state == State.AWAKE
    )
    if project_id:
        running = running.where(sessions.c.project_id == project_id)
    return await transaction.scalar(running) or 0
