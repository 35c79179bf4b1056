"""Creates, finds and changes organisations and their projects."""

import contextlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from sqlalchemy import Select, bindparam, insert, select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.accounts.audit import Audit
from tabyard.accounts.callers import FORBIDDEN, Caller, Scope
from tabyard.accounts.roles import Member
from tabyard.core.errors import CONFLICT, INVALID_REQUEST, NOT_FOUND, TabyardError
from tabyard.core.ids import new_id, now
from tabyard.core.spec import Rules
from tabyard.store.database import GLOBAL_LOCK, Database
from tabyard.store.tables.accounts import organisations, projects

_PROJECTS = (
    select(*projects.c["id", "name", "organisation_id", "created_at", "egress", "record"])
    .add_columns(organisations.c.name.label("organisation"))
    .join(organisations)
    .order_by(projects.c.created_at, projects.c.id)
)
_BY_ID = _PROJECTS.where(projects.c.id == bindparam("project"))
NOT_ERASED = projects.c.erased_at.is_(None)
MAX_MADE_BY_OWNERS = 100


@dataclass(frozen=True)
class Organisation:
    id: str
    name: str
    created_at: datetime
    managed_proxy: bool = False
    limits: dict[str, int] = field(default_factory=dict)
    """Those that differ from the server's settings."""


@dataclass(frozen=True)
class Project:
    id: str
    name: str
    organisation_id: str
    organisation: str
    created_at: datetime
    egress: Rules | None = None
    record: bool = False
    """Whether a session is recorded when its request does not say."""


class Projects:
    def __init__(self, database: Database, on_limits_changed: Callable[[], None]) -> None:
        self._database = database
        self._on_limits_changed = on_limits_changed
        self._audit = Audit(database)

    async def organisations(self, caller: Caller) -> list[Organisation]:
        query = select(organisations).order_by(organisations.c.created_at, organisations.c.id)
        if not caller.operator:
            query = query.where(organisations.c.id == caller.organisation_id)
        return [Organisation(**row._asdict()) for row in await self._database.rows(query)]

    async def visible(self, caller: Caller) -> list[Project]:
        query = _PROJECTS if caller.operator else _PROJECTS.where(projects.c.id == caller.project_id)
        return await self._found(query.where(NOT_ERASED))

    async def get(self, project_id: str) -> Project:
        (project,) = await self._found(_BY_ID, project=project_id)
        return project

    async def organisation(self, caller: Caller, reference: str | None = None) -> Organisation:
        """By name or ID. By default, the caller's."""
        wanted = reference or caller.organisation_id
        for each in await self.organisations(caller):
            if wanted in (each.id, each.name):
                return each
        raise NOT_FOUND("There is no such organisation.", param="organisation")

    async def change(self, caller: Caller, reference: str, **changes: object) -> Project:
        caller.require(Scope.ADMIN)
        project = await self.find(caller, reference)
        if changes:
            async with self._database.transaction(lock=GLOBAL_LOCK) as transaction:
                await transaction.execute(update(projects).where(projects.c.id == project.id), changes)
            subject = f"{project.name}: {', '.join(sorted(changes))}"
            await self._audit.add(
                project.organisation_id, caller.actor, "project.changed", subject, project.id
            )
        return await self.get(project.id)

    async def rename(self, caller: Caller, reference: str, name: str) -> Project:
        caller.require(Scope.ADMIN)
        if not caller.governs_organisation:
            raise FORBIDDEN("Only an operator's key, or an owner in the dashboard, may rename a project.")
        project = await self.find(caller, reference)
        if name == project.name:
            return project
        with _unique(project.organisation, name):
            async with self._database.transaction(lock=GLOBAL_LOCK) as transaction:
                await transaction.execute(
                    update(projects).filter_by(id=project.id).where(NOT_ERASED), {"name": name}
                )
        self._on_limits_changed()  # Remembered callers hold the name too.
        change = f"{project.name} to {name}"
        await self._audit.add(project.organisation_id, caller.actor, "project.renamed", change, project.id)
        return await self.get(project.id)

    async def change_organisation(self, caller: Caller, reference: str, **changes: Any) -> Organisation:
        """Changes an organisation. `limits` are laid over those that it has, and None removes one."""
        caller.require_operator()
        organisation = await self.organisation(caller, reference)
        this = organisations.c.id == organisation.id
        async with self._database.transaction(lock=GLOBAL_LOCK) as transaction:
            if "limits" in changes:
                had = (await transaction.execute(select(organisations.c.limits).where(this))).scalar_one()
                limits = had | changes["limits"]
                changes["limits"] = {name: value for name, value in limits.items() if value is not None}
            if changes:
                await transaction.execute(update(organisations).where(this), changes)
        self._on_limits_changed()
        await self._audit.add(organisation.id, caller.key_id, "organisation.changed", json.dumps(changes))
        return await self.organisation(caller, organisation.id)

    async def find(self, caller: Caller, reference: str) -> Project:
        """The project with this ID, name or `organisation/name`, if the caller may act in it."""
        query = _PROJECTS.where(
            (projects.c.id == reference)
            | (projects.c.name == reference)
            | (organisations.c.name + "/" + projects.c.name == reference)
        )
        if not caller.operator:
            query = query.where(projects.c.id == caller.project_id)
        found = await self._found(query.where(NOT_ERASED))
        if not found:
            raise no_such_project()
        if len(found) > 1:
            choices = ", ".join(f"{project.organisation}/{project.name}" for project in found)
            raise INVALID_REQUEST(f"Several projects have that name. Say which: {choices}.")
        return found[0]

    async def create_organisation(self, caller: Caller, name: str) -> Organisation:
        caller.require_operator()
        try:
            async with self._database.transaction(lock=GLOBAL_LOCK) as transaction:
                made = await add_organisation(transaction, name)
        except IntegrityError:
            raise CONFLICT(f"There is already an organisation named {name}.", param="name") from None
        await self._audit.add(made.id, caller.actor, "organisation.created", name)
        return made

    async def create(self, caller: Caller, name: str, organisation: str | None = None) -> Project:
        """Creates a project. `organisation` is a name or an ID, and is the caller's by default."""
        caller.require_operator()
        owner = await self.organisation(caller, organisation)
        return await self._add(owner, name, caller.key_id)

    async def create_as(self, member: Member, name: str) -> Project:
        member.require_owner()
        own = await self._found(
            _PROJECTS.where(projects.c.organisation_id == member.organisation_id, NOT_ERASED)
        )
        if len(own) >= MAX_MADE_BY_OWNERS:
            raise CONFLICT(
                f"Your organisation has {len(own)} projects. Erase one, or ask the server's operator."
            )
        (row,) = await self._database.rows(select(organisations).filter_by(id=member.organisation_id))
        return await self._add(Organisation(**row._asdict()), name, member.email)

    async def _add(self, owner: Organisation, name: str, actor: str) -> Project:
        with _unique(owner.name, name):
            async with self._database.transaction(lock=GLOBAL_LOCK) as transaction:
                made = await add_project(transaction, owner, name)
        await self._audit.add(owner.id, actor, "project.created", name, made.id)
        return made

    async def _found(self, query: Select[Any], **parameters: object) -> list[Project]:
        return [
            replace(Project(**row._asdict()), egress=row.egress and Rules.model_validate(row.egress))
            for row in await self._database.rows(query, **parameters)
        ]


@contextlib.contextmanager
def _unique(organisation: str, name: str) -> Iterator[None]:
    try:
        yield
    except IntegrityError:
        message = f"The organisation {organisation} already has a project named {name}."
        raise CONFLICT(message, param="name") from None


def no_such_project(param: str | None = None) -> TabyardError:
    return NOT_FOUND("There is no such project, or this key cannot act in it.", param=param)


async def add_organisation(transaction: AsyncConnection, name: str) -> Organisation:
    made = Organisation(new_id("org"), name, now())
    await transaction.execute(insert(organisations).values(vars(made)))
    return made


async def add_project(transaction: AsyncConnection, owner: Organisation, name: str) -> Project:
    made = Project(new_id("prj"), name, owner.id, owner.name, now())
    await transaction.execute(
        insert(projects).values(id=made.id, name=name, organisation_id=owner.id, created_at=made.created_at)
    )
    return made
