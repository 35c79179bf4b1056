"""Keys to hosted providers, and a project's choice among them."""

from typing import Literal

from fastapi import Response

from tabyard.api.bodies import Body
from tabyard.console.guard import project_router
from tabyard.console.visits import AtAdminDesk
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
async def list_provider_keys(desk: AtAdminDesk) -> Response:
    providers = desk.services.providers
    return await desk.page(
        "providers.html",
        "providers",
        keys=await providers.keys(desk.caller),
        choice=await providers.choice(desk.caller.project_id),
        adapters=ADAPTERS,
    )


@router.post("/providers")
async def add_provider_key(desk: AtAdminDesk) -> Response:
    asked = desk.visit.read(NewProviderKey, projects=desk.visit.form.getlist("projects"))
    if asked.shared_with == "some" and not asked.projects:  # An empty list would mean all of them.
        raise INVALID_REQUEST("Choose at least one project.", param="projects")
    fields = asked.model_dump(include=_FIELDS, exclude_none=True)
    name = asked.name and asked.name.strip()
    made = await desk.services.providers.add(desk.caller, asked.kind, asked.key, name, asked.projects, fields)
    return desk.go("providers", f"{made.name} is added. A project can choose it on its Browsers page.")


@router.post("/providers/{name}/test")
async def test_provider_key(name: str, desk: AtAdminDesk) -> Response:
    verdict, message = await desk.services.providers.test(desk.caller, name)
    return await desk.visit.render(
        "provider_test.html", desk=desk, name=name, verdict=verdict, message=message
    )


@router.post("/providers/{name}/remove")
async def remove_provider_key(name: str, desk: AtAdminDesk) -> Response:
    await desk.services.providers.remove(desk.caller, name)
    return desk.go("providers", f"{name} is removed.")


@router.post("/provider")
async def choose_provider(desk: AtAdminDesk) -> Response:
    choice = await desk.services.providers.choose(desk.caller, desk.visit.read(ProviderChoice).provider)
    where = "Tabyard's own browsers" if choice.provider in OWN_BROWSERS else choice.provider
    return desk.go("browsers", f"New sessions run on {where}.")
