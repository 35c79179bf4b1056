"""Parses the network options that several APIs take, such as rules and blocking."""

import hashlib
import secrets
from typing import Annotated, Any

from pydantic import AfterValidator, Field, StringConstraints

from tabyard.accounts.callers import Caller
from tabyard.api.bodies import Body, CamelBody
from tabyard.api.services import Services
from tabyard.core.errors import INVALID_REQUEST, NOT_AVAILABLE
from tabyard.core.spec import Blocking, ManagedProxy, Proxy, Rules
from tabyard.egress.proxies import as_url, parse_proxy
from tabyard.egress.rules import MAX_RULES, host_name, parse_rule

_Short = Annotated[str, StringConstraints(min_length=1, max_length=512)]
_Rule = Annotated[_Short, AfterValidator(lambda text: str(parse_rule(text)))]
_Host = Annotated[_Short, AfterValidator(lambda text: host_name(text.strip().removeprefix("*.")))]
ProxyUrl = Annotated[
    str,
    AfterValidator(as_url),
    Field(description="Like http://user:password@host:port, or host:port:user:password."),
]


class RulesBody(Body):
    """A rule is a host name, `*.suffix` or a CIDR, with an optional `:port`. Deny wins."""

    allow: list[_Rule] = Field([], max_length=MAX_RULES)
    """If it has any rule, everything else is closed."""
    deny: list[_Rule] = Field([], max_length=MAX_RULES)


def read_rules(body: RulesBody | None) -> Rules | None:
    return (
        Rules(allow=tuple(body.allow), deny=tuple(body.deny)) if body and (body.allow or body.deny) else None
    )


class Bandwidth(CamelBody):
    block_images: bool = False
    block_media: bool = False
    block_stylesheets: bool = False
    block_hosts: list[_Host] = Field([], max_length=MAX_RULES)
    """Each with the names under it."""
    block_url_patterns: list[_Short] = Field([], max_length=100)
    """Text to find anywhere in a URL. `*` stands for any characters."""


def read_blocking(ads: bool | None, bandwidth: bool | Bandwidth | None) -> Blocking:
    if not isinstance(bandwidth, Bandwidth):
        return Blocking(
            ads=bool(ads), images=bool(bandwidth), media=bool(bandwidth), stylesheets=bool(bandwidth)
        )
    return Blocking(
        ads=bool(ads),
        images=bandwidth.block_images,
        media=bandwidth.block_media,
        stylesheets=bandwidth.block_stylesheets,
        hosts=tuple(bandwidth.block_hosts),
        url_patterns=tuple(bandwidth.block_url_patterns),
    )


def shown_bandwidth(blocking: Blocking) -> dict[str, Any]:
    shown = {
        "blockImages": blocking.images,
        "blockMedia": blocking.media,
        "blockStylesheets": blocking.stylesheets,
        "blockHosts": blocking.hosts,
        "blockUrlPatterns": blocking.url_patterns,
    }
    return {name: value for name, value in shown.items() if value}


class Geolocation(CamelBody):
    country: Annotated[str, StringConstraints(pattern="^[A-Za-z]{2}$", to_upper=True)]
    state: str | None = Field(None, max_length=64)
    city: str | None = Field(None, max_length=64)


class UseProxy(CamelBody):
    geolocation: Geolocation | None = None
    server: ProxyUrl | None = None
    type: str | None = Field(None, max_length=64)
    id: str | None = Field(None, max_length=128)


class ProxyOptions(CamelBody):
    proxy_url: ProxyUrl | None = None
    use_proxy: bool | UseProxy | None = None
    """The operator's managed proxy."""

    def check_one_proxy(self) -> None:
        if self.proxy_url and self.use_proxy:
            raise INVALID_REQUEST("proxyUrl and useProxy each choose a proxy. Send one.", param="useProxy")

    async def read_proxy(
        self, caller: Caller, services: Services, session_id: object = None
    ) -> Proxy | ManagedProxy | None:
        self.check_one_proxy()
        choice = self.use_proxy if isinstance(self.use_proxy, UseProxy) else UseProxy()
        place = choice.geolocation
        lacking = {
            "useProxy.type": choice.type or choice.id,
            "useProxy.geolocation.state": place and place.state,
            "useProxy.geolocation.city": place and place.city,
        }
        if option := next((name for name, asked in lacking.items() if asked), None):
            raise NOT_AVAILABLE(f"{option} is not available on this Tabyard.", param=option)
        if choice.server and place:
            raise INVALID_REQUEST("useProxy takes a server or a geolocation, not both.", param="useProxy")
        param = "useProxy.server" if choice.server else "proxyUrl"
        proxy: Proxy | ManagedProxy | None = None
        if url := choice.server or self.proxy_url:
            proxy = parse_proxy(url, param)
        elif self.use_proxy:
            # A repeated create with a chosen ID must ask for the same browser.
            seed = f"{caller.project_id}/{session_id or secrets.token_hex()}"
            token = hashlib.sha256(seed.encode()).hexdigest()[:16]
            proxy = ManagedProxy(country=place.country if place else None, session=token)
        await services.sessions.routing.check_proxy(caller, proxy, param)
        return proxy
