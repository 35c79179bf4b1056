"""Keeps credentials. Only `logins_for` opens their secrets, and that is for a browser's host."""

import json
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from sqlalchemy import Row, Select, delete, func, insert, select, update

from tabyard.accounts.audit import Audit
from tabyard.accounts.callers import Caller
from tabyard.core.errors import CONFLICT, NOT_FOUND, ErrorCode, TabyardError
from tabyard.core.ids import new_id, now
from tabyard.core.logins import Login, Logins
from tabyard.core.settings import Settings
from tabyard.core.spec import BrowserSpec
from tabyard.credentials.model import (
    DEFAULT_NAMESPACE,
    Credential,
    checked_line,
    checked_origin,
)
from tabyard.credentials.totp import checked_totp_secret
from tabyard.store.database import GLOBAL_LOCK, Database
from tabyard.store.keyring import Keyring
from tabyard.store.sealing import DATA_DAMAGED
from tabyard.store.tables.credentials import credentials

TOO_MANY_CREDENTIALS = ErrorCode(
    "too_many_credentials", 409, "The project has as many credentials as it may."
)
_FORMAT = b"\x01"


class Credentials:
    def __init__(self, database: Database, keyring: Keyring, audit: Audit, settings: Settings) -> None:
        self._database = database
        self._keyring = keyring
        self._audit = audit
        self._settings = settings
        self._listeners: list[Callable[[str], Awaitable[None]]] = []

    def on_change(self, listener: Callable[[str], Awaitable[None]]) -> None:
        """Registers a listener for changes to credentials.

        `listener` gets a project's ID, and is awaited before the change is answered.
        """
        self._listeners.append(listener)

    async def get(self, caller: Caller, credential_id: str) -> Credential:
        row = await self._database.row(_one(caller, credential_id))
        if row is None:
            raise _no_such(credential_id)
        return self._credential(row)

    async def at(self, caller: Caller, origin: str, namespace: str = DEFAULT_NAMESPACE) -> Credential:
        """Steel's way to name one."""
        origin = checked_origin(origin)
        row = await self._database.row(_at(caller, origin, checked_line(namespace, "namespace")))
        if row is None:
            raise NOT_FOUND(f"The namespace {namespace!r} has no credential for {origin}.", param="origin")
        return self._credential(row)

    async def of_project(self, caller: Caller) -> list[Credential]:
        newest_first = _own(caller.project_id).order_by(credentials.c.created_at.desc(), credentials.c.id)
        return [self._credential(row) for row in await self._database.rows(newest_first)]

    async def require(self, caller: Caller, ids: Sequence[str], param: str = "credential_ids") -> None:
        if not ids:
            return
        own = select(credentials.c.id).where(credentials.c.project_id == caller.project_id)
        known = {row.id for row in await self._database.rows(own)}
        for credential_id in ids:
            if credential_id not in known:
                raise _no_such(credential_id, param)

    async def create(
        self,
        caller: Caller,
        *,
        origin: str,
        username: str,
        password: str,
        totp_secret: str | None = None,
        label: str | None = None,
        namespace: str = DEFAULT_NAMESPACE,
    ) -> Credential:
        origin, namespace = checked_origin(origin), checked_line(namespace, "namespace")
        login = Login(id=new_id("cred"), origin=origin, **_checked(username, password, totp_secret))
        moment, most = now(), self._settings.max_credentials
        values = {
            "id": login.id,
            "project_id": caller.project_id,
            "kind": "login",
            "namespace": namespace,
            "origin": origin,
            "label": checked_line(label, "label") if label else None,
            "sealed_value": self._seal(caller.project_id, login),
            "created_at": moment,
            "updated_at": moment,
        }
        count = select(func.count()).where(credentials.c.project_id == caller.project_id)
        async with self._database.transaction(lock=GLOBAL_LOCK) as transaction:
            if (await transaction.execute(_at(caller, origin, namespace))).first():
                raise CONFLICT(  # Steel's clients look for the first three words.
                    f"Credential already exists for {origin} in the namespace {namespace!r}. "
                    "Update it, or give a second account another namespace.",
                    param="origin",
                )
            if (await transaction.execute(count)).scalar_one() >= most:
                raise TOO_MANY_CREDENTIALS(
                    f"A project may have {most} credentials (--max-credentials). Delete one first."
                )
            row = (await transaction.execute(insert(credentials).values(values).returning(credentials))).one()
        await self._announce(caller, "created", row)
        return self._credential(row)

    async def update(
        self,
        caller: Caller,
        credential_id: str,
        *,
        username: str | None = None,
        password: str | None = None,
        totp_secret: str | None = None,
        label: str | None = None,
    ) -> Credential:
        """None leaves a field, and an empty label or TOTP secret removes it.

        The origin never changes, or whoever may write could send the password to a site of their own.
        """
        changes = _checked(username, password, totp_secret)
        values: dict[str, Any] = {"updated_at": now()}
        if label is not None:
            values["label"] = checked_line(label, "label") if label else None
        async with self._database.transaction(lock=GLOBAL_LOCK) as transaction:
            row = (await transaction.execute(_one(caller, credential_id).with_for_update())).first()
            if row is None:
                raise _no_such(credential_id)
            values["sealed_value"] = self._seal(row.project_id, self._unseal(row).model_copy(update=changes))
            change = update(credentials).where(credentials.c.id == row.id).values(values)
            row = (await transaction.execute(change.returning(credentials))).one()
        await self._announce(caller, "changed", row)
        return self._credential(row)

    async def delete(self, caller: Caller, credential_id: str) -> None:
        """The database unbinds the profiles that name it."""
        this = credentials.c.project_id == caller.project_id, credentials.c.id == credential_id
        async with self._database.transaction(lock=GLOBAL_LOCK) as transaction:
            row = (await transaction.execute(delete(credentials).where(*this).returning(credentials))).first()
            if row is None:
                raise _no_such(credential_id)
        await self._announce(caller, "deleted", row)

    async def logins_for(self, project_id: str, spec: BrowserSpec) -> Logins | None:
        """Unseals the credentials that a browser is to hold.

        None for a browser that was never given any. Those that have been deleted are left out.
        """
        if not spec.has_credentials:
            return None
        namespace = spec.autofill.namespace if spec.autofill else ""
        ids = (*spec.credential_ids, *spec.concealed_ids)
        wanted = credentials.c.id.in_(ids) | (credentials.c.namespace == namespace)
        rows = await self._database.rows(_own(project_id).where(wanted).order_by(credentials.c.id))
        return Logins(
            named=tuple(self._unseal(row) for row in rows if row.id in spec.credential_ids),
            filled=tuple(self._unseal(row) for row in rows if row.namespace == namespace),
            concealed=tuple(self._unseal(row) for row in rows if row.id in spec.concealed_ids),
        )

    async def _announce(self, caller: Caller, action: str, row: Row[Any]) -> None:
        await self._audit.record(caller, f"credential.{action}", f"{row.origin} ({row.id})")
        for listener in self._listeners:
            await listener(caller.project_id)

    def _credential(self, row: Row[Any]) -> Credential:
        login = self._unseal(row)
        return Credential(
            id=row.id,
            origin=row.origin,
            namespace=row.namespace,
            label=row.label,
            username=login.username,
            has_totp=login.totp_secret is not None,
            created_at=row.created_at,
            updated_at=row.updated_at,
        )

    def _seal(self, project_id: str, login: Login) -> bytes:
        value = login.model_dump_json(exclude={"id", "origin"}).encode()
        return self._keyring.seal(_FORMAT + value, _binding(project_id, login.id, login.origin))

    def _unseal(self, row: Row[Any]) -> Login:
        stored = self._keyring.unseal(row.sealed_value, _binding(row.project_id, row.id, row.origin))
        if not stored.startswith(_FORMAT):
            raise DATA_DAMAGED(
                f"Credential {row.id} was saved by a newer Tabyard. Upgrade Tabyard to use it."
            )
        return Login(id=row.id, origin=row.origin, **json.loads(stored.removeprefix(_FORMAT)))


def _checked(username: str | None, password: str | None, totp_secret: str | None) -> dict[str, Any]:
    value: dict[str, Any] = {}
    if username is not None:
        value["username"] = checked_line(username, "value.username", may_be_empty=True)
    if password is not None:
        value["password"] = checked_line(password, "value.password")
    if totp_secret is not None:
        value["totp_secret"] = checked_totp_secret(totp_secret)
    return value


def _own(project_id: str) -> Select[Any]:
    return select(credentials).where(credentials.c.project_id == project_id)


def _one(caller: Caller, credential_id: str) -> Select[Any]:
    return _own(caller.project_id).where(credentials.c.id == credential_id)


def _at(caller: Caller, origin: str, namespace: str) -> Select[Any]:
    return _own(caller.project_id).where(credentials.c.origin == origin, credentials.c.namespace == namespace)


def _no_such(credential_id: str, param: str | None = None) -> TabyardError:
    return NOT_FOUND(f"This project has no credential {credential_id[:64]!r}.", param=param)


def _binding(project_id: str, credential_id: str, origin: str) -> str:
    """With the origin in it, editing the database cannot point a password at another site."""
    return f"credentials/{project_id}/{credential_id}/{origin}"
