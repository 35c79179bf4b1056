"""The dashboard's pages for keys to hosted providers, and a project's choice among them."""

from typing import Literal

from fastapi import Response

from tabyard.api.bodies import Body
from tabyard.console.guard import project_router
from tabyard.console.requests import AdminInProject
from tabyard.core.errors import INVALID_REQUEST
from tabyard.core.providers import OWN_BROWSERS
from tabyard.hosts.providers.catalog import ADAPTERS

router = project_router()
_FIELDS = {"project_id", "region", "base_url"}


class NewProviderKey(Body):
    kind: str
    key: str
    name: str | None = None
    shared_with: Literal["all", "some"] = "all"
    projects: list[str]
    project_id: str | None = None
    region: str | None = None
    base_url: str | None = None


class ProviderChoice(Body):
    provider: str


@router.get("/providers")
async def list_provider_keys(request: AdminInProject) -> Response:
    providers = request.services.providers
    return await request.page(
        "providers.html",
        "providers",
        keys=await providers.keys(request.caller),
        choice=await providers.choice(request.caller.project_id),
        adapters=ADAPTERS,
    )


@router.post("/providers")
async def add_provider_key(request: AdminInProject) -> Response:
    asked = request.dashboard.read(NewProviderKey, projects=request.dashboard.form.getlist("projects"))
    if asked.shared_with == "some" and not asked.projects:  # An empty list would mean all of them.
        raise INVALID_REQUEST("Choose at least one project.", param="projects")
    fields = asked.model_dump(include=_FIELDS, exclude_none=True)
    name = asked.name and asked.name.strip()
    made = await request.services.providers.add(
        request.caller, asked.kind, asked.key, name, asked.projects, fields
    )
    return request.go("providers", f"{made.name} is added. A project can choose it on its Browsers page.")


@router.post("/providers/{name}/test")
async def test_provider_key(name: str, request: AdminInProject) -> Response:
    verdict, message = await request.services.providers.test(request.caller, name)
    return await request.dashboard.render(
        "provider_test.html", request=request, name=name, verdict=verdict, message=message
    )


@router.post("/providers/{name}/remove")
async def remove_provider_key(name: str, request: AdminInProject) -> Response:
    await request.services.providers.remove(request.caller, name)
    return request.go("providers", f"{name} is removed.")


@router.post("/provider")
async def choose_provider(request: AdminInProject) -> Response:
    choice = await request.services.providers.choose(
        request.caller, request.dashboard.read(ProviderChoice).provider
    )
    where = "Tabyard's own browsers" if choice.provider in OWN_BROWSERS else choice.provider
    return request.go("browsers", f"New sessions run on {where}.")
