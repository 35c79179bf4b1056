"""A request to the dashboard: who makes it, its form, the sidebar around its page, and the ways to answer."""

import asyncio
import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, TypeVar
from urllib.parse import quote, unquote, urlencode, urlsplit

from fastapi import Depends, Request, Response
from pydantic import BaseModel, ValidationError
from starlette.datastructures import QueryParams
from starlette.responses import HTMLResponse

from tabyard.accounts.callers import Caller
from tabyard.accounts.roles import Member
from tabyard.api.services import Services
from tabyard.api.urls import PublicUrls
from tabyard.console import assets
from tabyard.console.budgets import budget_parts
from tabyard.console.formats import FILTERS
from tabyard.console.wording import reworded
from tabyard.core.validation import explain
from tabyard.timelines.causes import began, is_action

M = TypeVar("M", bound=BaseModel)
COOKIE = "tabyard_sign_in"
FORM_TOKEN = "form_token"
_NOTICE = "tabyard_notice"


@dataclass(frozen=True)
class Tab:
    """A page within a section of the sidebar. Its path is relative to a project."""

    label: str
    path: str
    admins_only: bool = False


@dataclass(frozen=True)
class Section:
    label: str
    icon: str
    tabs: tuple[Tab, ...]

    def has(self, path: str) -> bool:
        return any(tab.path == path for tab in self.tabs)

    def tabs_for(self, member: Member) -> list[Tab]:
        return [tab for tab in self.tabs if member.is_admin or not tab.admins_only]


SECTIONS = (
    Section("Browsers", "window", (Tab("Browsers", "browsers"),)),
    Section("Runs", "steps", (Tab("Runs", "runs"),)),
    Section("Profiles", "badge", (Tab("Profiles", "profiles"),)),
    Section("Credentials", "lock", (Tab("Credentials", "credentials"),)),
    Section("Extensions", "puzzle", (Tab("Extensions", "extensions"),)),
    Section("Usage", "chart", (Tab("Usage", "usage"),)),
    Section(
        "Access",
        "key",
        (
            Tab("Keys", "keys", admins_only=True),
            Tab("Providers", "providers", admins_only=True),
            Tab("Members", "members"),
            Tab("Audit log", "audit", admins_only=True),
        ),
    ),
    Section("Settings", "sliders", (Tab("Settings", "settings", admins_only=True),)),
)


class SignInNeeded(Exception):
    pass


@dataclass
class DashboardRequest:
    request: Request
    services: Services
    urls: PublicUrls
    token: str
    """The cookie's value. A stranger has one too, which ties the sign-in form to their browser."""
    form: QueryParams = field(default_factory=QueryParams)
    files: dict[str, bytes] = field(default_factory=dict)
    """The contents of a multipart form's files, by field."""

    @property
    def by_htmx(self) -> bool:
        return "hx-request" in self.request.headers

    def public(self, path: str) -> str:
        """One of the server's paths, as a browser must ask for it."""
        return urlsplit(self.urls.base).path + path

    def url(self, path: str = "", /, **query: object) -> str:
        asked = urlencode({name: value for name, value in query.items() if value})
        return self.public(f"/dashboard/{path}".removesuffix("/")) + (asked and f"?{asked}")

    def read(self, model: type[M], **more: object) -> M:
        """The form's fields, checked. An empty one counts as left out."""
        fields = {name: value for name, value in self.form.items() if value and name != FORM_TOKEN} | more
        try:
            return model.model_validate(fields)
        except ValidationError as error:
            located = [{**each, "loc": ("body", *each["loc"])} for each in error.errors()]
            raise explain(located, fields) from None

    async def member(self) -> Member:
        if member := await self.services.members.sign_ins.member(self.token):
            return member
        raise SignInNeeded

    async def render(self, template: str, status: int = 200, /, **context: object) -> Response:
        notice = "" if self.by_htmx else self.request.cookies.get(_NOTICE, "")
        context |= {
            "dashboard": self,
            "form_token": self.services.members.sign_ins.form_token(self.token),
            "currency": self.services.settings.currency,
            "notice": unquote(notice),
        }
        response = HTMLResponse(await asyncio.to_thread(_render, template, context), status)
        if notice:
            self.set_cookie(response, _NOTICE, "", 0)
        return response

    def go(self, url: str, notice: str | None = None) -> Response:
        """Send the browser on, with a sentence for the next page to show."""
        response = (
            Response(status_code=204, headers={"hx-redirect": url})
            if self.by_htmx
            else Response(status_code=303, headers={"location": url})
        )
        if notice:
            self.set_cookie(response, _NOTICE, quote(reworded(notice)[:300], safe="", errors="replace"), 60)
        return response

    def set_cookie(self, response: Response, name: str, value: str, seconds: int) -> None:
        secure = self.urls.base.startswith("https:")
        response.set_cookie(
            name, value, seconds, path=self.url(), secure=secure, httponly=True, samesite="lax"
        )


@dataclass(frozen=True)
class ProjectRequest:
    """A member's request to one project's pages."""

    dashboard: DashboardRequest
    member: Member
    caller: Caller

    @property
    def services(self) -> Services:
        return self.dashboard.services

    def url(self, path: str, /, **query: object) -> str:
        return self.dashboard.url(f"projects/{quote(self.caller.project_name, safe='')}/{path}", **query)

    def go(self, path: str, notice: str | None = None, **query: object) -> Response:
        return self.dashboard.go(self.url(path, **query), notice)

    async def record(self, action: str, subject: str) -> None:
        await self.services.accounts.audit.record(self.caller, action, subject)

    async def page(self, template: str, tab: str, /, **context: object) -> Response:
        """Renders a page inside the project's layout.

        `tab` is the path of the navigation's entry that the page belongs under.
        """
        return await self.dashboard.render(
            template,
            request=self,
            member=self.member,
            tab=tab,
            sections=SECTIONS,
            projects=await self.services.members.projects(self.member),
            **await budget_parts(self.services, self.caller),
            **context,
        )

    async def reveal(self, secret: str, *, label: str, advice: str, back: str) -> Response:
        """Takes the place of the form that made a secret, which is shown this once."""
        return await self.dashboard.render(
            "secret.html", secret=secret, label=label, advice=advice, back=self.url(back)
        )


async def _dashboard_request(request: Request) -> DashboardRequest:
    dashboard: DashboardRequest = request.state.dashboard
    return dashboard


OnDashboard = Annotated[DashboardRequest, Depends(_dashboard_request)]


async def _project_request(dashboard: OnDashboard, project: str) -> ProjectRequest:
    member = await dashboard.member()
    return ProjectRequest(dashboard, member, await dashboard.services.members.caller(member, project))


InProject = Annotated[ProjectRequest, Depends(_project_request)]


async def _admin_request(request: InProject) -> ProjectRequest:
    request.member.require_admin()
    return request


AdminInProject = Annotated[ProjectRequest, Depends(_admin_request)]


def _render(template: str, context: Mapping[str, object]) -> str:
    return str(_templates().get_template(template).render(context))


@functools.cache
def _templates() -> Any:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        # JSON and page titles can hold half of a character, which UTF-8 cannot.
        finalize=lambda value: value.encode(errors="replace").decode() if type(value) is str else value,
    )
    templates.filters.update(FILTERS, began=began)
    templates.tests["action"] = is_action
    templates.globals["assets_version"] = assets.version()
    return templates
