"""Routes that manage keys to hosted providers, and choose where a project's sessions run."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from tabyard.accounts.providers import Choice, ProviderKey, Verdict
from tabyard.api.auth import Admin, Reader
from tabyard.api.bodies import Body
from tabyard.api.services import Served

router = APIRouter(prefix="/v1/admin", tags=["Providers"])


class NewProviderKey(Body):
    kind: str
    """steel, browserbase, kernel, hyperbrowser, anchor or browser-use."""
    key: str = Field(repr=False)
    """Write-only."""
    name: str | None = None
    """By default, the kind."""
    projects: list[str] | None = Field(None, max_length=1000)
    """Names or IDs. By default, every project that the caller governs."""
    fields: dict[str, str] = Field({}, max_length=8)


class ProviderKeyList(BaseModel):
    data: list[ProviderKey]


class Tested(BaseModel):
    status: Verdict
    message: str | None


class NewChoice(Body):
    provider: str
    """A key's name, or `tabyard`."""


@router.get("/providers")
async def list_provider_keys(caller: Reader, services: Served, usable: bool = False) -> ProviderKeyList:
    """An operator sees all of the organisation's, unless it asks for those that the project can use."""
    return ProviderKeyList(data=await services.providers.keys(caller, usable=usable))


@router.post("/providers", status_code=201)
async def add_provider_key(body: NewProviderKey, caller: Admin, services: Served) -> ProviderKey:
    return await services.providers.add(caller, body.kind, body.key, body.name, body.projects, body.fields)


@router.delete("/providers/{name}")
async def remove_provider_key(name: str, caller: Admin, services: Served) -> ProviderKey:
    return await services.providers.remove(caller, name)


@router.post("/providers/{name}/test")
async def test_provider_key(name: str, caller: Admin, services: Served) -> Tested:
    """Make one cheap call with the key."""
    status, message = await services.providers.test(caller, name)
    return Tested(status=status, message=message)


@router.get("/provider")
async def get_provider_choice(caller: Reader, services: Served) -> Choice:
    """Where the project's new sessions run."""
    return await services.providers.choice(caller.project_id)


@router.put("/provider")
async def choose_provider(body: NewChoice, caller: Admin, services: Served) -> Choice:
    return await services.providers.choose(caller, body.provider)
