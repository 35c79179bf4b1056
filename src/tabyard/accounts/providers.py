"""Stores an organisation's keys to hosted providers, and each project's choice among them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal
from urllib.parse import urlsplit

from sqlalchemy import Row, bindparam, delete, insert, select
from sqlalchemy.exc import IntegrityError

from tabyard.accounts.callers import FORBIDDEN, Caller, Scope
from tabyard.accounts.projects import NOT_ERASED
from tabyard.accounts.service import Accounts
from tabyard.core.errors import CONFLICT, INVALID_REQUEST, NOT_AVAILABLE, NOT_FOUND, ErrorCode, TabyardError
from tabyard.core.ids import new_id, now
from tabyard.core.providers import OWN_BROWSERS, ProviderAccount
from tabyard.egress.network import UNREACHABLE
from tabyard.hosts.providers.api import ProviderError
from tabyard.hosts.providers.catalog import ADAPTERS, Adapters
from tabyard.store.database import GLOBAL_LOCK, Database, upsert
from tabyard.store.keyring import Keyring
from tabyard.store.tables.accounts import projects
from tabyard.store.tables.providers import provider_choices, provider_keys

PROVIDER_MISSING = ErrorCode("provider_missing", 409, "The project's provider key was removed. Choose again.")
Verdict = Literal["ok", "invalid", "unreachable"]
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,62}")
_TOKEN = re.compile(r"[!-~]{1,4096}")
_CHOSEN = (
    select(provider_choices.c.name.label("chosen_name"), provider_keys)
    .outerjoin_from(provider_choices, provider_keys, provider_keys.c.id == provider_choices.c.key_id)
    .where(provider_choices.c.project_id == bindparam("project"))
)


@dataclass(frozen=True)
class ProviderKey:
    id: str
    name: str
    kind: str
    fields: dict[str, str]
    projects: list[str] | None
    """The names of those that may use it. Null is all of the organisation's."""
    created_at: datetime


@dataclass(frozen=True)
class Choice:
    provider: str
    missing: bool = False
    """Its key was removed, so the project's sessions are refused."""


class Providers:
    def __init__(self, database: Database, keyring: Keyring, accounts: Accounts, adapters: Adapters) -> None:
        self._database = database
        self._keyring = keyring
        self._accounts = accounts
        self._adapters = adapters

    async def keys(self, caller: Caller, *, usable: bool = False) -> list[ProviderKey]:
        """Those that the project may use, or all for whoever governs the organisation."""
        names = await self._project_names(caller)
        rows = await self._rows(caller)
        whole = caller.governs_organisation and not usable
        return [_key(row, names) for row in rows if whole or _is_shared(row, caller)]

    async def add(
        self,
        caller: Caller,
        kind: str,
        key: str,
        name: str | None,
        shared_with: Sequence[str] | None,
        fields: Mapping[str, str],
    ) -> ProviderKey:
        caller.require(Scope.ADMIN)
        if kind not in ADAPTERS:
            raise INVALID_REQUEST(f"kind must be one of {', '.join(ADAPTERS)}.", param="kind")
        if not _NAME.fullmatch(name := name or kind) or name in OWN_BROWSERS:
            message = (
                "name must be up to 63 ASCII letters, digits, '.', '_' or '-', and not tabyard or kuiper."
            )
            raise INVALID_REQUEST(message, param="name")
        if not _TOKEN.fullmatch(key := key.strip()):
            raise INVALID_REQUEST("key must be one word of ASCII, as the provider gave it.", param="key")
        key_id, names = new_id("pvk"), await self._project_names(caller)
        row = {
            "id": key_id,
            "organisation_id": caller.organisation_id,
            "name": name,
            "kind": kind,
            "fields": await self._checked_fields(kind, fields),
            "project_ids": _project_ids(caller, shared_with, names),
            "sealed_key": self._keyring.seal(key.encode(), f"providers/{key_id}"),
            "created_at": now(),
        }
        try:
            async with self._database.transaction(lock=GLOBAL_LOCK) as transaction:
                made = (
                    await transaction.execute(insert(provider_keys).values(row).returning(provider_keys))
                ).one()
        except IntegrityError:
            raise CONFLICT(f"There is already a provider key named {name}.", param="name") from None
        await self._accounts.audit.record(caller, "provider.added", name)
        return _key(made, names)

    async def remove(self, caller: Caller, name: str) -> ProviderKey:
        """Running sessions go on, and are still released at the provider."""
        row = await self._managed(caller, name)
        if not caller.governs_organisation and row.project_ids != [caller.project_id]:
            raise FORBIDDEN("Other projects share this key, so this key's admin scope cannot remove it.")
        async with self._database.transaction(lock=GLOBAL_LOCK) as transaction:
            await transaction.execute(delete(provider_keys).where(provider_keys.c.id == row.id))
        await self._accounts.audit.record(caller, "provider.removed", name)
        return _key(row, await self._project_names(caller))

    async def test(self, caller: Caller, name: str) -> tuple[Verdict, str | None]:
        account = self._account(await self._managed(caller, name))
        await self._accounts.audit.record(caller, "provider.tested", name)
        try:
            async with self._adapters.use(account) as adapter:
                await adapter.test()
        except ProviderError as error:
            return ("invalid" if error.status in (401, 403) else "unreachable"), error.message
        return "ok", None

    async def choice(self, project_id: str) -> Choice:
        row = await self._chosen(project_id)
        return Choice(row.chosen_name, row.id is None) if row else Choice(OWN_BROWSERS[0])

    async def choose(self, caller: Caller, name: str) -> Choice:
        caller.require(Scope.ADMIN)
        row = None if name in OWN_BROWSERS else await self._usable(caller, name, "provider")
        async with self._database.transaction(lock=GLOBAL_LOCK) as transaction:
            if row:
                chosen = {"key_id": row.id, "name": row.name}
                await upsert(
                    transaction, provider_choices, {"project_id": caller.project_id, **chosen}, **chosen
                )
            else:
                await transaction.execute(
                    delete(provider_choices).where(provider_choices.c.project_id == caller.project_id)
                )
        await self._accounts.audit.record(caller, "provider.chosen", name)
        return await self.choice(caller.project_id)

    async def account_for(
        self, caller: Caller, name: str | None, param: str = "provider"
    ) -> ProviderAccount | None:
        """Where a new session runs: on the named key, or else the project's. None is our own browsers."""
        if name in OWN_BROWSERS:
            return None
        if name is not None:
            row = await self._usable(caller, name, param)
        elif (chosen := await self._chosen(caller.project_id)) is None:
            return None
        elif (row := chosen).id is None:
            raise PROVIDER_MISSING(
                f"This project runs on the provider key {row.chosen_name}, which has been removed. "
                "Choose again with `tabyard browsers provider`."
            )
        if (await self._accounts.projects.get(caller.project_id)).egress:
            raise NOT_AVAILABLE(
                "This project has network rules, which a provider could not keep.", param=param
            )
        return self._account(row)

    async def _rows(self, caller: Caller) -> list[Row[Any]]:
        own = provider_keys.c.organisation_id == caller.organisation_id
        return await self._database.rows(select(provider_keys).where(own).order_by(provider_keys.c.name))

    async def _chosen(self, project_id: str) -> Row[Any] | None:
        return await self._database.row(_CHOSEN, project=project_id)

    async def _usable(self, caller: Caller, name: str, param: str) -> Row[Any]:
        row = next((row for row in await self._rows(caller) if row.name == name), None)
        if row is None:
            raise INVALID_REQUEST(f"{param} names no provider key. See `tabyard providers`.", param=param)
        if not _is_shared(row, caller):
            raise FORBIDDEN(f"The provider key {name} is not shared with this project.", param=param)
        return row

    async def _managed(self, caller: Caller, name: str) -> Row[Any]:
        caller.require(Scope.ADMIN)
        for row in await self._rows(caller):
            if row.name == name and (caller.governs_organisation or _is_shared(row, caller)):
                return row
        raise NOT_FOUND("There is no provider key of that name.")

    async def _project_names(self, caller: Caller) -> dict[str, str]:
        rows = await self._database.rows(
            select(projects).where(projects.c.organisation_id == caller.organisation_id, NOT_ERASED)
        )
        return {row.id: row.name for row in rows}

    def _account(self, row: Row[Any]) -> ProviderAccount:
        key = self._keyring.unseal(row.sealed_key, f"providers/{row.id}").decode()
        return ProviderAccount(name=row.name, kind=row.kind, key=key, fields=row.fields)

    async def _checked_fields(self, kind: str, fields: Mapping[str, str]) -> dict[str, str]:
        known = (*ADAPTERS[kind].support.fields, "base_url")
        checked = {name: value.strip() for name, value in fields.items()}
        for name, value in checked.items():
            if name not in known or not _TOKEN.fullmatch(value):
                raise INVALID_REQUEST(
                    f"A {kind} key takes {' and '.join(known)}, each as one word.", param="fields"
                )
        if checked.get("region", "eu") != "eu":
            raise INVALID_REQUEST("region is eu, or is left out.", param="fields.region")
        if "base_url" in checked:
            checked["base_url"] = await self._checked_address(checked["base_url"].rstrip("/"))
        return checked

    async def _checked_address(self, url: str) -> str:
        try:
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname or re.search("[@?#]", url):
                raise ValueError
            await self._adapters.network.permitted(
                parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
            )
        except ValueError:
            message = "base_url must be an http or https address with no query or password."
            raise INVALID_REQUEST(message, param="fields.base_url") from None
        except TabyardError as error:
            if error.kind is not UNREACHABLE:
                raise INVALID_REQUEST(
                    f"base_url is closed. {error.message}", param="fields.base_url"
                ) from None
        return url


def _is_shared(row: Row[Any], caller: Caller) -> bool:
    return row.project_ids is None or caller.project_id in row.project_ids


def _project_ids(
    caller: Caller, references: Sequence[str] | None, names: Mapping[str, str]
) -> list[str] | None:
    if not references:
        return None if caller.governs_organisation else [caller.project_id]
    known = {
        project_id: name
        for project_id, name in names.items()
        if caller.governs_organisation or project_id == caller.project_id
    }
    by_reference = {
        reference: project_id for project_id, name in known.items() for reference in (project_id, name)
    }
    if unknown := [reference for reference in references if reference not in by_reference]:
        raise NOT_FOUND(f"There is no project {unknown[0][:64]} that this key governs.", param="projects")
    return sorted({by_reference[reference] for reference in references})


def _key(row: Row[Any], names: Mapping[str, str]) -> ProviderKey:
    shared = row.project_ids and [names[each] for each in row.project_ids]
    return ProviderKey(row.id, row.name, row.kind, row.fields, shared, row.created_at)
