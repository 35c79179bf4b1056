"""Authenticates API keys, and tells the rest of the server when a key stops working."""

import asyncio
import re
from collections.abc import Callable, Collection
from dataclasses import replace

import structlog
from sqlalchemy import select

from tabyard.accounts.audit import SERVER, Audit
from tabyard.accounts.callers import UNAUTHORIZED, Caller, Scope
from tabyard.accounts.grants import ALL_SCOPES, Grant
from tabyard.accounts.keys import KEYS, Keys, add_key, digest, new_secret
from tabyard.accounts.links import LinkHolders
from tabyard.accounts.projects import Projects, add_organisation, add_project
from tabyard.accounts.rates import RateLimit
from tabyard.accounts.revocations import Revocations
from tabyard.core.errors import SetupError
from tabyard.core.ids import now
from tabyard.core.settings import Settings
from tabyard.store.database import GLOBAL_LOCK, Database
from tabyard.store.tables.accounts import keys, organisations, projects

log = structlog.get_logger()


class Accounts:
    def __init__(self, database: Database, settings: Settings) -> None:
        self.projects = Projects(database, self._forget_callers)
        self.audit = Audit(database)
        self.keys = Keys(database)
        self.link_holders = LinkHolders(database)
        self.revocations = Revocations(database, self.keys, self.link_holders, self.end_keys)
        self._database = database
        self._first_key = settings.api_key
        self._rate_limit = RateLimit(database, settings.rate_limit)
        self._listeners: list[Callable[[str], None]] = []
        # Working keys that have been used, by digest, if every revocation passes through this process.
        self._known: dict[str, Caller] = {}
        self._expiries: dict[str, asyncio.TimerHandle] = {}
        self._revocations = 0

    async def bootstrap(self) -> str | None:
        """Give a new installation its first project and key. Returns the key if it was generated."""
        given = self._first_key.get_secret_value().strip() if self._first_key else None
        async with self._database.transaction(lock=GLOBAL_LOCK) as transaction:
            if await transaction.scalar(select(keys.c.id).limit(1)):
                working = select(keys.c.id).where(keys.c.revoked_at.is_(None))
                if given and not await transaction.scalar(working.where(keys.c.digest == digest(given))):
                    log.warning(
                        "TABYARD_API_KEY is not a key here: it sets only a new installation's first key"
                    )
                return None
            if given is not None and not re.fullmatch(r"[!-~]+", given):
                raise SetupError("TABYARD_API_KEY travels in a header, so it must be ASCII with no spaces.")
            project = await add_project(
                transaction, await add_organisation(transaction, "default"), "default"
            )
            secret = given or new_secret()
            grant = Grant(project.id, ALL_SCOPES, operator=True)
            key_id = await add_key(transaction, "operator", secret, grant, SERVER)
        await self.audit.add(
            project.organisation_id, SERVER, "key.created", f"operator ({key_id})", project.id
        )
        return None if given else secret

    async def authenticate(self, secret: str, project: str | None = None) -> Caller:
        """Finds the caller that a secret belongs to.

        `project` is the name or ID of the project to act in, by default the key's own.
        """
        hashed = digest(secret)
        caller = self._known.get(hashed) or await self._load(hashed)
        _check_expiry(caller)
        self.keys.use.note(caller)
        if project is None or project == caller.project_id:
            return caller
        found = await self.projects.find(caller, project)
        return replace(
            caller, project_id=found.id, project_name=found.name, organisation_id=found.organisation_id
        )

    async def count_request(self, caller: Caller) -> None:
        await self._rate_limit.count(caller.root_id or caller.key_id, caller.rate_limit)

    async def recheck(self, key_ids: Collection[str]) -> None:
        """Notice which of these keys another process has revoked, or have expired."""
        if key_ids:
            ended = keys.c.revoked_at.is_not(None) | (keys.c.expires_at <= now())
            if rows := await self._database.rows(select(keys.c.id).where(keys.c.id.in_(key_ids), ended)):
                self.end_keys([row.id for row in rows])

    def on_revoke(self, listener: Callable[[str], None]) -> None:
        """Registers a listener for keys that stop working.

        `listener` gets a key's ID before its revocation answers, or when a key in use expires.
        """
        self._listeners.append(listener)

    async def _load(self, hashed: str) -> Caller:
        seen = None
        while seen != self._revocations:  # A row read during a revocation may be stale.
            seen = self._revocations
            own = organisations.c.id == projects.c.organisation_id
            limits = select(organisations.c.limits).where(own).scalar_subquery().label("limits")
            row = await self._database.row(KEYS.add_columns(limits).where(keys.c.digest == hashed))
        if row is None:
            raise UNAUTHORIZED("This server does not know that key.")
        if row.revoked_at:
            raise UNAUTHORIZED("This key has been revoked.")
        caller = Caller(
            key_id=row.id,
            project_id=row.project_id,
            organisation_id=row.organisation_id,
            scopes=frozenset(map(Scope, row.scopes)),
            operator=row.operator,
            project_name=row.project,
            expires_at=row.expires_at,
            root_id=row.root_id,
            rate_limit=row.limits.get("rate_limit"),
            link_holder=row.id,
            shares_links=row.shares_links,
        )
        _check_expiry(caller)
        if not self._database.is_shared:
            self._known[hashed] = caller
        if caller.expires_at and caller.key_id not in self._expiries:
            left = (caller.expires_at - now()).total_seconds()
            self._expiries[row.id] = asyncio.get_running_loop().call_later(left, self.end_keys, [row.id])
        return caller

    def _forget_callers(self) -> None:
        self.end_keys([])  # So that a load which is under way reads again.
        self._known.clear()

    def end_keys(self, key_ids: list[str]) -> None:
        self._revocations += 1
        ended = set(key_ids)
        self._known = {hashed: each for hashed, each in self._known.items() if each.key_id not in ended}
        for key_id in key_ids:
            if timer := self._expiries.pop(key_id, None):
                timer.cancel()
            for listener in self._listeners:
                listener(key_id)


def _check_expiry(caller: Caller) -> None:
    if caller.expires_at and caller.expires_at <= now():
        raise UNAUTHORIZED("This key has expired.")
