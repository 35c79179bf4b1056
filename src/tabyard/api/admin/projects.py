"""Routes that manage organisations and projects."""

import re
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import AfterValidator, BaseModel, Field, StringConstraints

from tabyard.accounts.projects import Organisation, Project
from tabyard.api.auth import Admin, AnyKey, Operator
from tabyard.api.bodies import Body, Changes
from tabyard.api.network import RulesBody, read_rules
from tabyard.api.services import Served

router = APIRouter(prefix="/v1/admin", tags=["Accounts"])


def _check_name(name: str) -> str:
    # Names travel in a header and on command lines.
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]*", name):
        raise ValueError("use ASCII letters, digits, '.', '_' and '-', starting with a letter or a digit")
    return name


Name = Annotated[str, StringConstraints(strip_whitespace=True, max_length=63), AfterValidator(_check_name)]


class NewOrganisation(Body):
    name: Name


class NewProject(Body):
    name: Name
    organisation: str | None = None
    """A name or an ID. By default, the organisation of the project that the request acts in."""


Limit = Annotated[int | None, Field(ge=0, lt=2**62)]


class Limits(Changes):
    """Null puts a limit back to the server's setting, or lifts a cap."""

    max_sessions: Limit = None
    rate_limit: int | None = Field(None, ge=1, le=10**7)
    instances: Limit = None
    vcpus: Limit = None
    memory_bytes: Limit = None


class OrganisationChanges(Body):
    limits: Limits | None = None
    managed_proxy: bool | None = None
    """Whether its sessions may ask for `useProxy`."""


class ProjectChanges(Changes):
    name: Name | None = None
    """Only an operator's key may change it."""
    egress: RulesBody | None = None
    """Rules for every session of the project, running ones included. Null removes them."""
    record: bool | None = None
    """Whether a new session is recorded when its request does not say. Null is false."""


class ErasedProject(BaseModel):
    id: str
    name: str
    complete: bool = Field(description="False while the last of its data is deleted in the background.")


class OrganisationList(BaseModel):
    data: list[Organisation]


class ProjectList(BaseModel):
    data: list[Project]


@router.get("/organisations")
async def list_organisations(caller: AnyKey, services: Served) -> OrganisationList:
    """An operator sees every organisation, and any other key its own."""
    return OrganisationList(data=await services.accounts.projects.organisations(caller))


@router.post("/organisations", status_code=201)
async def create_organisation(body: NewOrganisation, caller: Operator, services: Served) -> Organisation:
    return await services.accounts.projects.create_organisation(caller, body.name)


@router.patch("/organisations/{organisation}")
async def change_organisation(
    organisation: str, body: OrganisationChanges, caller: Operator, services: Served
) -> Organisation:
    changes = body.model_dump(exclude_unset=True)
    return await services.accounts.projects.change_organisation(caller, organisation, **changes)


@router.get("/projects")
async def list_projects(caller: AnyKey, services: Served) -> ProjectList:
    """An operator sees every project, and any other key its own."""
    return ProjectList(data=await services.accounts.projects.visible(caller))


@router.post("/projects", status_code=201)
async def create_project(body: NewProject, caller: Operator, services: Served) -> Project:
    return await services.accounts.projects.create(caller, body.name, body.organisation)


@router.patch("/projects/{project}")
async def change_project(project: str, body: ProjectChanges, caller: Admin, services: Served) -> Project:
    """Connections that the new rules forbid are ended before this answers."""
    rules = read_rules(body.egress)
    values = {"egress": rules and rules.model_dump(), "record": bool(body.record)}
    changes = {name: values[name] for name in body.model_fields_set - {"name"}}
    if body.name:
        renamed = await services.accounts.projects.rename(caller, project, body.name)
        if not changes:
            return renamed
        project = renamed.id
    changed = await services.accounts.projects.change(caller, project, **changes)
    await services.sessions.apply_project_rules(changed.id)
    return changed


@router.delete("/projects/{project}")
async def erase_project(
    project: str,
    caller: Operator,
    services: Served,
    release: Annotated[bool, Query(description="Release its sessions that have not ended.")] = False,
) -> ErasedProject:
    """Erase a project with everything in it, and revoke its keys. Usage totals and the audit log stay."""
    found = await services.accounts.projects.find(caller, project)
    complete = await services.eraser.project(caller, found.id, release=release)
    return ErasedProject(id=found.id, name=found.name, complete=complete)
