"""Reads the bodies that make and change a browser."""

from typing import Annotated, Any, Literal

from pydantic import Field

from tabyard.accounts.callers import Caller
from tabyard.api.bodies import Body, Changes
from tabyard.api.network import ProxyUrl, RulesBody, read_rules
from tabyard.api.services import Services
from tabyard.api.steel.session_request import DimensionsBody
from tabyard.core.entries import ProfileMode
from tabyard.core.fields import KindName, Locale, Metadata, Timezone, UserAgent
from tabyard.core.logins import CredentialIds
from tabyard.core.settings import DAY
from tabyard.egress.proxies import parse_proxy
from tabyard.sessions.model import Api, Idle, Options, Session, SessionRequest
from tabyard.sessions.requests import checked_name

Seconds = Annotated[int | None, Field(ge=1, le=3650 * DAY)]


class ProxyBody(Body):
    url: ProxyUrl
    ports: Literal["web", "all"] = "web"
    """`web` is ports 80 and 443, and the others go direct."""


class RuleChanges(Changes):
    egress: RulesBody | None = None
    """Replaced whole. Null removes the rules."""

    async def spec_changes(self, caller: Caller, services: Services) -> dict[str, Any]:
        return {"egress": read_rules(self.egress)} if "egress" in self.model_fields_set else {}


class BrowserChanges(RuleChanges):
    sleep_after_seconds: Seconds = None
    """How long it stays awake with no connection. Null is the server's default."""
    connection_idle_seconds: Seconds = None
    """How long a connection may carry nothing before it is closed. Null is the server's default."""
    delete_after_idle_seconds: Seconds = None
    """How long it is kept unused. Null keeps it for good."""
    metadata: Metadata = Field(default_factory=dict)
    """Replaced whole."""
    proxy: ProxyBody | None = None
    """Null removes it."""

    def idle_changes(self, defaults: Idle) -> dict[str, int | None]:
        for_null = defaults.model_dump() | {"delete_after_idle_seconds": None}
        sent = self.model_dump(include=set(Idle.model_fields), exclude_unset=True)
        return {name: seconds or for_null[name] for name, seconds in sent.items()}

    async def spec_changes(self, caller: Caller, services: Services) -> dict[str, Any]:
        changes = await super().spec_changes(caller, services)
        if "proxy" in self.model_fields_set:
            changes["proxy"] = self.proxy and parse_proxy(self.proxy.url, "proxy.url", self.proxy.ports)
            await services.sessions.routing.check_proxy(caller, changes["proxy"], "proxy.url")
        return changes


class NewBrowser(BrowserChanges):
    name: str | None = None
    """If the project has a browser of this name, that one is answered, with the options that it has."""
    kind: KindName | None = None
    """By default `headless`, or whatever the browser of this name is."""
    region: str | None = None
    profile_id: str | None = Field(None, min_length=1, max_length=64)
    profile_mode: ProfileMode = "default"
    """`shared` keeps the profile's cookies and localStorage in step among all the sessions that share it."""
    credential_ids: CredentialIds = Field(default_factory=list)
    """Those that a `type` action's placeholders may name. A browser that exists gains them."""
    dimensions: DimensionsBody | None = None
    locale: Locale | None = None
    timezone: Timezone | None = None
    user_agent: UserAgent | None = None
    on_crash: Literal["end", "recover"] = "recover"
    record: bool | None = None
    """Keep a recording of the browser. By default, as the project has chosen."""
    timeline: bool | None = None
    """False keeps no timeline of the browser."""
    timeline_bodies: bool = False
    """Keep the bodies of requests and responses in the timeline too."""
    video: bool = False
    """Keep a video of what the browser shows."""
    provider: Literal["tabyard", "kuiper"] | None = None
    """Needed in a project whose sessions run at a provider, where browsers cannot sleep."""


async def get_or_create_browser(body: NewBrowser, caller: Caller, services: Services) -> tuple[Session, bool]:
    """The browser that `body` asks for, and whether it was made now."""
    sessions = services.sessions
    name = None if body.name is None else checked_name(body.name)
    sessions.limits.check_region(body.region)
    spec = await sessions.build_spec(
        caller,
        body.profile_id,
        kind=body.kind,
        dimensions=body.dimensions.read() if body.dimensions else None,
        user_agent=body.user_agent,
        locale=body.locale,
        timezone=body.timezone,
        record=body.record,
        timeline=body.timeline,
        timeline_bodies=body.timeline_bodies,
        video=body.video,
        credential_ids=body.credential_ids,
        **await body.spec_changes(caller, services),
    )
    defaults = sessions.limits.idle
    options = Options(
        on_crash=body.on_crash,
        idle=defaults.model_copy(update=body.idle_changes(defaults)),
        profile_mode=body.profile_mode,
    )
    request = SessionRequest(
        Api.BROWSERS,
        spec,
        options,
        metadata=body.metadata,
        name=name,
        profile_id=body.profile_id,
        own_browser=body.provider is not None,
    )
    return await sessions.get_or_create(caller, request, any_kind=body.kind is None)
