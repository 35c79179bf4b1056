"""Routes for Steel's quick actions: scrape, screenshot and PDF."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from pydantic import Field

from tabyard.accounts.callers import Caller
from tabyard.api.auth import Writer, check_project
from tabyard.api.bodies import CamelAnswer, CamelBody
from tabyard.api.hangup import unless_hung_up
from tabyard.api.network import ProxyOptions, RulesBody, read_rules
from tabyard.api.services import Served, Services
from tabyard.api.steel.session_request import one_extension
from tabyard.api.urls import PublicUrls, Urls
from tabyard.core.effects import Effects, guard_effects
from tabyard.core.fields import KindName, Locale, Timezone
from tabyard.core.ids import now
from tabyard.hosts.commands.capture import Capture, Captured
from tabyard.hosts.providers.catalog import ADAPTERS
from tabyard.page.content.models import Content, Format, Link, Metadata
from tabyard.page.navigation import web_address
from tabyard.sessions.quick import capture
from tabyard.sessions.requests import build_spec

router = APIRouter(prefix="/v1", tags=["Quick actions"])
_WARNINGS = "Why the answer is empty, cut short or perhaps incomplete. Absent if it is whole."


class QuickExtension(CamelBody):
    kind: KindName | None = None
    locale: Locale | None = None
    timezone: Timezone | None = None
    egress: RulesBody | None = None
    provider: str | None = Field(None, max_length=64)


class PageRequest(ProxyOptions):
    url: str
    delay: float = Field(0, ge=0, le=20_000, description="Milliseconds to wait after the page has loaded.")
    region: str | None = None
    project_id: str | None = None
    tabyard: QuickExtension | None = None
    kuiper: QuickExtension | None = Field(None, description="Another name for `tabyard`.")


class ScreenshotRequest(PageRequest):
    full_page: bool = False


class ScrapeRequest(PageRequest):
    format: list[Format] = Field([], max_length=16, description="By default, html.")
    screenshot: bool = False
    pdf: bool = False


class FileLink(CamelAnswer):
    url: str
    warnings: list[str] | None = Field(None, description=_WARNINGS)


class ScrapeMetadata(Metadata):
    status_code: int
    url_source: str
    timestamp: datetime
    loaded: bool = Field(description="False if the page was taken as it stood, before it finished loading.")


class Scraped(CamelAnswer):
    content: Content
    links: list[Link]
    metadata: ScrapeMetadata
    screenshot: FileLink | None = None
    pdf: FileLink | None = None
    warnings: list[str] | None = Field(None, description=_WARNINGS)


@dataclass(frozen=True)
class _QuickAction:
    request: Request
    caller: Caller
    services: Services
    urls: PublicUrls

    async def at_provider(self, action: str, body: PageRequest) -> Response | None:
        """The provider's own answer, or None if this is for our browsers."""
        check_project(self.caller, body.project_id)
        extension = one_extension(body.tabyard, body.kuiper) or QuickExtension()
        prefix = "kuiper" if body.kuiper else "tabyard"
        account = await self.services.providers.account_for(
            self.caller, extension.provider, f"{prefix}.provider"
        )
        if account is None:
            return None
        if ours_alone := extension.model_dump(exclude_none=True, exclude={"provider"}):
            raise ADAPTERS[account.kind].lacks(f"{prefix}.{next(iter(ours_alone))}")
        body.check_one_proxy()
        sent = body.model_dump(
            mode="json", by_alias=True, exclude_unset=True, exclude={"tabyard", "kuiper", "project_id"}
        )
        if body.region == self.services.settings.region:
            del sent["region"]
        answer = await unless_hung_up(
            self.request, self.services.provider_host.quick_action(account, action, sent)
        )
        return Response(json.dumps(answer), media_type="application/json")

    async def capture(self, body: PageRequest, **wanted: Any) -> Captured:
        sessions = self.services.sessions
        sessions.limits.check_region(body.region)
        extension = one_extension(body.tabyard, body.kuiper) or QuickExtension()
        spec = build_spec(
            kind=extension.kind or sessions.quick_kind(),
            locale=extension.locale,
            timezone=extension.timezone,
            proxy=await body.read_proxy(self.caller, self.services),
            egress=read_rules(extension.egress),
        )
        command = Capture(
            url=web_address(body.url),
            load_seconds=self.services.settings.page_load_seconds,
            delay_seconds=body.delay / 1000,
            **wanted,
        )
        return await unless_hung_up(
            self.request, capture(sessions, self.services.usage.ledger, self.caller, spec, command)
        )

    async def link(self, name: str, data: bytes, warnings: list[str] | None = None) -> FileLink:
        with guard_effects(Effects(begun=True)):  # The page has been loaded, and charged for.
            path = await self.services.files.publish(
                self.caller.project_id, self.caller.link_holder, name, data
            )
        return FileLink(url=self.urls.http(path), warnings=warnings or None)


async def _quick_action(request: Request, caller: Writer, services: Served, urls: Urls) -> _QuickAction:
    return _QuickAction(request, caller, services, urls)


QuickAction = Annotated[_QuickAction, Depends(_quick_action)]


@router.post("/scrape", response_model=Scraped, response_model_exclude_none=True)
async def scrape(body: ScrapeRequest, quick: QuickAction) -> Scraped | Response:
    """Load a page in a fresh browser context, and answer its content, links and metadata."""
    if answer := await quick.at_provider("scrape", body):
        return answer
    shot = "viewport" if body.screenshot else None
    taken = await quick.capture(body, formats=body.format or [Format.HTML], screenshot=shot, pdf=body.pdf)
    reading, arrival = taken.reading, taken.arrival
    assert reading
    return Scraped(
        content=reading.content,
        links=reading.links,
        metadata=ScrapeMetadata(
            **dict(reading.metadata),
            status_code=arrival.status,
            url_source=arrival.url,
            timestamp=now(),
            loaded=arrival.complete,
        ),
        screenshot=await quick.link("screenshot.png", taken.screenshot) if taken.screenshot else None,
        pdf=await quick.link("page.pdf", taken.pdf) if taken.pdf else None,
        warnings=taken.warnings + reading.warnings or None,
    )


@router.post("/screenshot", response_model=FileLink, response_model_exclude_none=True)
async def take_screenshot(body: ScreenshotRequest, quick: QuickAction) -> FileLink | Response:
    """Answer an expiring link to a PNG of the page."""
    if answer := await quick.at_provider("screenshot", body):
        return answer
    taken = await quick.capture(body, screenshot="page" if body.full_page else "viewport")
    assert taken.screenshot
    return await quick.link("screenshot.png", taken.screenshot, taken.warnings)


@router.post("/pdf", response_model=FileLink, response_model_exclude_none=True)
async def print_pdf(body: PageRequest, quick: QuickAction) -> FileLink | Response:
    """Answer an expiring link to the page as a PDF."""
    if answer := await quick.at_provider("pdf", body):
        return answer
    taken = await quick.capture(body, pdf=True)
    assert taken.pdf
    return await quick.link("page.pdf", taken.pdf, taken.warnings)
