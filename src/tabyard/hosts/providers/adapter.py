"""The base class of provider adapters, and the check of which options a provider supports."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar
from urllib.parse import quote, urlencode

from pydantic import Field

from tabyard.core.errors import INVALID_REQUEST, NOT_AVAILABLE, TabyardError
from tabyard.core.providers import ProviderAccount, ProviderRequest
from tabyard.core.spec import Dimensions, Message, Proxy
from tabyard.core.states import EndReason
from tabyard.egress.proxies import parse_proxy
from tabyard.hosts.providers.api import Api

CREATE_SECONDS = 120
HOUR_MS = 3_600_000
LABEL = "tabyard"
_GRACE_MS = 60_000
Json = dict[str, Any]


@dataclass(frozen=True)
class Support:
    """What a provider takes. Refusals and the manual's table both come from this."""

    max_timeout_ms: int
    options: frozenset[str]
    """Steel's names."""
    every_option: bool = False
    regions: tuple[str, ...] = ()
    proxy_schemes: tuple[str, ...] = ("http", "https")
    proxy_places: tuple[str, ...] = ("country", "state", "city")
    max_extensions: int | None = None
    smallest: Dimensions | None = None
    largest: Dimensions | None = None
    fields: tuple[str, ...] = ()
    """What a key may carry, beside `base_url`."""


class Remote(Message):
    id: str
    connect_url: str = Field(repr=False)
    watch_url: str | None = Field(None, repr=False)
    control_url: str | None = Field(None, repr=False)
    dimensions: Dimensions | None = None
    proxy_id: str | None = None
    """A proxy that was stored in the account for this browser, and goes with it."""


class Asked:
    """The options that most providers have, read from Steel's spelling. None is left to the provider."""

    def __init__(self, request: ProviderRequest) -> None:
        options = self.options = request.options
        use_proxy = options.get("useProxy")
        choice = use_proxy if isinstance(use_proxy, dict) else {}
        url = options.get("proxyUrl") or choice.get("server")
        self.timeout_ms = request.timeout_ms
        self.proxy: Proxy | None = parse_proxy(url, "proxyUrl") if url else None
        self.use_proxy: bool | None = None if use_proxy is None or url else use_proxy is not False
        self.place: dict[str, str] = choice.get("geolocation", {})
        self.dimensions: Json | None = options.get("dimensions")
        self.block_ads: bool | None = options.get("blockAds")
        self.headless: bool | None = options.get("headless")
        self.region: str | None = options.get("region")
        self.solve_captcha: bool | None = options.get("solveCaptcha")
        self.extensions: list[str] | None = options.get("extensionIds") or None
        self.view_only = options.get("debugConfig", {}).get("interactive") is False

    @property
    def credentials(self) -> dict[str, str]:
        if self.proxy is None or self.proxy.username is None:
            return {}
        pair = {"username": self.proxy.username, "password": self.proxy.password}
        return {name: value.decode(errors="replace") for name, value in pair.items()}


class Adapter(ABC):
    kind: ClassVar[str]
    title: ClassVar[str]
    base_url: ClassVar[str]
    key_header: ClassVar[str]
    support: ClassVar[Support]

    def __init__(self, api: Api, account: ProviderAccount) -> None:
        self.api = api
        self.account = account

    @classmethod
    def address(cls, account: ProviderAccount) -> str:
        return account.fields.get("base_url", cls.base_url)

    @classmethod
    def headers(cls, account: ProviderAccount) -> dict[str, str]:
        return {cls.key_header: account.key}

    @abstractmethod
    async def create(self, asked: Asked, label: str) -> Remote:
        """Creates a browser at the provider.

        `label` is a UUID by which `find` finds the browser if this call's answer is lost.
        """

    @abstractmethod
    async def ending(self, remote_id: str) -> EndReason | None:
        """Why the browser has ended, if it has."""

    @abstractmethod
    async def release(self, remote_id: str) -> None: ...

    @abstractmethod
    async def first_page(self) -> object:
        """The start of the account's list of browsers, as the provider gave it."""

    async def test(self) -> None:
        """Checks, with one cheap call, that this is the provider's API and that it takes the key."""
        if not isinstance(await self.first_page(), list):
            raise self.api.failure("gave an answer that could not be read")

    async def find(self, label: str) -> list[str]:
        """The running browsers with this label."""
        return []

    async def tidy(self, label: str, proxy_id: str | None) -> None:  # noqa: B027
        """Remove whatever else a create stored in the account."""

    async def socket_url(self, remote: Remote) -> str:
        return remote.connect_url

    def lifetime(self, asked: Asked, unit_ms: int) -> int:
        """A little past ours, so that ours decides, and a dead server still leaves nothing running."""
        return math.ceil(min(asked.timeout_ms + _GRACE_MS, self.support.max_timeout_ms) / unit_ms)

    def links(self, link: object, *, enforced: bool) -> Json:
        return {"watch_url" if enforced else "control_url": self.api.without_key(link)}

    @classmethod
    def lacks(cls, option: str, param: str | None = None, advice: str = "") -> TabyardError:
        return NOT_AVAILABLE(
            f"{option} isn't available with {cls.title} keys. {advice}".strip(), param=param or option
        )

    @classmethod
    def check(cls, request: ProviderRequest) -> None:
        support, asked = cls.support, Asked(request)
        if request.timeout_ms > (most := support.max_timeout_ms):
            message = f"timeout is at most {most} ms ({most / HOUR_MS:g} hours) with {cls.title} keys."
            raise INVALID_REQUEST(message, param="timeout")
        if asked.proxy and asked.place:
            raise INVALID_REQUEST("useProxy takes a server or a geolocation, not both.", param="useProxy")
        if asked.region and support.regions and asked.region not in support.regions:
            message = f"region must be one of {cls.title}'s: {', '.join(support.regions)}."
            raise INVALID_REQUEST(message, param="region")
        if support.every_option:
            return
        for option, value in request.options.items():
            if option not in support.options and _asks_for_something(option, value):
                raise cls.lacks(option)
        if isinstance(choice := request.options.get("useProxy"), dict) and choice.keys() & {"type", "id"}:
            raise cls.lacks("useProxy.type")
        if part := next((part for part in asked.place if part not in support.proxy_places), None):
            raise cls.lacks(f"useProxy.geolocation.{part}")
        if asked.proxy and asked.proxy.scheme not in support.proxy_schemes:
            raise cls.lacks(f"A proxyUrl over {asked.proxy.scheme}", "proxyUrl")
        if support.max_extensions and len(asked.extensions or ()) > support.max_extensions:
            message = f"extensionIds takes at most {support.max_extensions} with {cls.title} keys."
            raise INVALID_REQUEST(message, param="extensionIds")
        if (size := asked.dimensions) and (least := support.smallest) and (largest := support.largest):  # noqa: SIM102
            if not (
                least.width <= size["width"] <= largest.width
                and least.height <= size["height"] <= largest.height
            ):
                limits = f"{least.width} to {largest.width} by {least.height} to {largest.height}"
                raise INVALID_REQUEST(
                    f"dimensions must be {limits} with {cls.title} keys.", param="dimensions"
                )


def _asks_for_something(option: str, value: Any) -> bool:
    if option == "debugConfig":  # Withholding the interactive link needs nothing of the provider.
        return bool(value.get("systemCursor"))
    if option == "deviceConfig":
        return bool(value.get("device") == "mobile")
    if option == "concurrency":
        return bool(value != 1)
    if option in ("stealthConfig", "optimizeBandwidth") and isinstance(value, dict):
        return any(value.values())
    return bool(value) or option in ("headless", "credentials")


def given(values: Mapping[str, Any]) -> Json:
    """Without what was left to the provider."""
    return {name: value for name, value in values.items() if value is not None and value != {}}


def segment(identifier: str) -> str:
    return quote(identifier, safe="")


def with_query(url: str, **query: str) -> str:
    return f"{url}{'&' if '?' in url else '?'}{urlencode(query)}"


def spaced(city: str | None) -> str | None:
    """Steel writes NEW_YORK."""
    return city and city.replace("_", " ")
